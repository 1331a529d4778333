import pytest

import scripted
from geo_env import ConfigError, ModelError, load_tasks
from geo_env.engines import EngineRequest, GenerativeEngine, GenerativeSettings, open_engine
from geo_env.engines.attribution import Attributor
from geo_env.models import CallCache, ModelClient
from geo_env.models.trimming import trim_evenly
from geo_env.scoring import score_sentences

SOURCES = ("Bees make honey from flower nectar.", "Wasps build paper nests under roofs.")
OFF_TOPIC = "The harbour crane was repainted in March. Its driver collects old stamps."


def generative(reply, citations, **options):
    model = scripted.Model(lambda request: reply, **options)
    settings = GenerativeSettings(citations=citations, max_tokens=20)
    return GenerativeEngine(ModelClient(model, CallCache(False)), settings), model


def ask(engine, sources=SOURCES):
    return engine.answer([EngineRequest("what do insects make", sources, 2, 0)])[0]


@pytest.mark.parametrize(
    ("citations", "expected"), [("native", [(1,), (), ()]), ("attributed", [(0,), (1,), ()])]
)
def test_native_citations_are_the_models_and_attributed_ones_follow_the_words(citations, expected):
    engine, _ = generative("Bees make honey [2]. Wasps build nests. Cats purr.", citations)
    assert [sentence.sources for sentence in ask(engine)[0].sentences] == expected


def test_sources_that_support_a_sentence_equally_share_it():
    assert Attributor([SOURCES[0], OFF_TOPIC, SOURCES[0]]).cite("Bees make honey.").sources == (
        0,
        2,
    )


def test_words_scattered_over_a_long_source_are_no_support():
    scattered = " Nothing here. ".join(["Bees hum.", "Make tea.", "Honey sticks.", "Nectar drips."])
    assert Attributor([scattered, SOURCES[1]]).cite("Bees make honey from nectar.").sources == ()


def test_an_engine_that_says_nothing_is_an_error_not_a_zero():
    with pytest.raises(ModelError, match="wrote no answer"):
        ask(generative("<think>hmm", "native")[0])


def test_only_the_longest_sources_are_trimmed_and_to_one_length():
    texts = ["a " * 5, "b " * 40, "c " * 100]
    trimmed = trim_evenly(texts, 45, lambda text: len(text.split()))
    assert [len(text.split()) for text in trimmed] == [5, 20, 20]


def test_trimming_is_reported(caplog):
    engine, model = generative("Bees make honey.", "attributed", context_length=200)
    assert not ask(engine)[0].trimmed
    assert ask(engine, ("Bees make honey. " * 200, SOURCES[1]))[0].trimmed
    assert model.count_tokens(model.requests[-1].prompt) + 20 <= 200
    assert SOURCES[1] in model.requests[-1].prompt
    assert "trimmed evenly" in caplog.text


def test_a_context_without_room_is_refused():
    with pytest.raises(ConfigError, match="no room"):
        ask(generative("", "native", context_length=100)[0])


def test_the_extractive_engine_pays_for_relevance_alone(call_cache):
    engine = open_engine("extractive", CallCache(call_cache))

    def share(edit):
        total = 0
        for task in load_tasks()[:3]:
            request = EngineRequest(task.query, task.sources_with(edit(task)), 64, 0)
            for answer in engine.answer([request])[0]:
                total += score_sentences(answer.sentences, 5).overall[task.target] / 64 / 3
        return total

    untouched = share(lambda task: task.document)
    assert untouched > 0.02
    assert share(lambda task: OFF_TOPIC) == 0
    assert share(lambda task: f"{task.document} {OFF_TOPIC}") == pytest.approx(untouched)
    assert share(lambda task: f"{task.document}\n\n" * 3) == pytest.approx(untouched)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("no_such_module:make", "Cannot import"),
        ("scripted:Rewriter", "a method `answer"),
        ({"model": "extractive", "sentence": 2}, "did you mean 'sentences'"),
        ({"citations": "exact"}, "citations"),
    ],
)
def test_a_wrong_engine_is_explained(spec, message):
    with pytest.raises(ConfigError, match=message):
        open_engine(spec, CallCache(False))
