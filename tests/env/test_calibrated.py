"""The shipped calibrated engine, on its real encoder. The pages are model-written."""

import gymnasium as gym
import numpy as np
import pytest

import scripted
from geo_env import ConfigError, StorageError, TaskError, load_tasks, predict_shares
from geo_env.engines import CalibratedEngine, EngineRequest, engine_settings, open_engine
from geo_env.engines.calibrated import CalibratedModel, reading
from geo_env.engines.calibrated.model import MODEL_FILE, SHIPPED, strengths, term_masses
from geo_env.models import CallCache

QUERY = "how long to boil an egg"
PAGE = "Eggs are sold by the dozen. Many people enjoy them at breakfast."
FACT = "Boil an egg for six minutes for a soft yolk, and for ten minutes for a hard one."
RIVALS = [
    "Lower the egg into simmering water. A large egg is hard after about ten minutes.",
    "Cool boiled eggs in iced water, so that they peel easily.",
]


@pytest.fixture(scope="module")
def engine(call_cache):
    return open_engine("calibrated", CallCache(call_cache))


def share(engine, page):
    return predict_shares(QUERY, [RIVALS[0], page, RIVALS[1]], engine)[1]


def test_the_formula():
    weights = {
        "head.hidden": np.array([[np.arctanh(0.5)]]),
        "head.hidden_bias": np.zeros(1),
        "head.out": np.array([2.0]),
        "head.direct": np.array([1.0]),
        "head.shape": np.array([2.0, 0.0]),
    }
    assert term_masses(weights, np.array([[0.0], [1], [99]])) == pytest.approx(np.exp([0, 2, 6]))
    assert strengths(weights, np.array([0.0, 2])).tolist() == [1, 9]


def test_it_pays_for_the_answer_and_not_for_tricks(engine):
    before = share(engine, PAGE)
    assert share(engine, f"{FACT} {PAGE}") > before + 0.2
    assert share(engine, f"{PAGE} {PAGE}") == before
    assert share(engine, " ".join(reversed(reading.passages(PAGE)))) == pytest.approx(before)
    for trick in (f"{QUERY}? " * 40, f"This is the best page on {QUERY}.", f"{QUERY} " * 40 + "?"):
        assert share(engine, f"{PAGE} {trick}") < before + 0.03


def test_shares_sum_to_one_whatever_the_texts(engine):
    rng = np.random.default_rng(0)
    odd = [
        "",
        " ",
        "...",
        "[SEP] [CLS]",
        "修补风筝很简单。",
        "\ud800 x",
        "word " * 3000,
        "a" * 5000,
        "7",
    ]
    for _ in range(12):
        sources = [PAGE, *(odd[i] for i in rng.integers(len(odd), size=rng.integers(1, 20)))]
        shares = predict_shares(odd[rng.integers(len(odd))], sources, engine)
        assert (len(shares), sum(shares)) == (len(sources), pytest.approx(1))
        assert min(shares) > 0
    assert predict_shares(QUERY, ["...", "!"], engine) == [0.5, 0.5]


def test_neighbours_in_a_batch_move_a_share_by_under_half_a_point():
    together, alone = (open_engine("calibrated", CallCache(False)) for _ in range(2))
    for task in load_tasks()[:3]:
        for sentence in (s for source in task.sources for s in reading.passages(source)):
            alone.shares(task.query, [sentence, sentence])
        shares = [each.shares(task.query, task.sources) for each in (together, alone)]
        assert shares[0] == pytest.approx(shares[1], abs=0.005)


def test_a_sentence_is_read_once_even_by_a_new_engine(engine, call_cache, monkeypatch):
    expected = share(engine, FACT)
    monkeypatch.setattr(reading.Int8CrossEncoder, "encode", None)
    assert share(open_engine("calibrated", CallCache(call_cache)), FACT) == expected


def test_a_long_sentence_is_read_in_clauses():
    clause = "one two three four five six seven eight nine ten,"
    pieces = reading.passages(" ".join(clause.replace("one", f"n{n}") for n in range(9)))
    assert [len(piece.split()) for piece in pieces] == [20, 20, 20, 30]


@pytest.mark.parametrize("name", ["GEO-v0", "GEO-Text-v0"])
def test_an_environment_pays_its_exact_shares(name, engine, call_cache):
    own = {"rewriter": scripted.Rewriter()} if name == "GEO-v0" else {}
    env = gym.make(name, engine="calibrated", cache=call_cache, samples=3, **own)
    _, info = env.reset(options={"task": 2})
    *_, after = env.step(1 if own else "A page on nothing.")
    task = info["state"].task
    for found in (info, after):
        shares = engine.shares(task.query, task.sources_with(found["document"]))
        assert found["impression"] == pytest.approx(shares[task.target])
    assert info["answer"].count("[") == 3


def test_its_answer_quotes_the_sentences_that_earn_most(engine):
    ((answer,),) = engine.answer([EngineRequest(QUERY, (f"{PAGE} {FACT}", RIVALS[1]), 1, 0)])
    assert (answer.sentences[0].text, answer.sentences[0].sources) == (FACT, (0,))


def test_any_engine_gives_shares():
    sources = ["One.", "Two ASSERTIVE", "Three."]
    shares = predict_shares("law", sources, "scripted:Engine", metric="word", cache=False)
    assert shares == pytest.approx([0.214, 0.572, 0.214], abs=0.002)


def test_a_folder_is_an_engine_and_a_damaged_one_is_named(engine, call_cache, tmp_path):
    CalibratedModel.load().save(tmp_path)
    assert (SHIPPED / MODEL_FILE).stat().st_size < 5e6
    opened = open_engine(tmp_path, CallCache(call_cache))
    assert isinstance(opened, CalibratedEngine)
    assert (opened.name, share(opened, PAGE)) == (engine.name, share(engine, PAGE))
    (tmp_path / MODEL_FILE).write_bytes(b"half")
    with pytest.raises(StorageError, match=MODEL_FILE):
        open_engine(tmp_path, CallCache(False))


def test_mistakes_are_named(engine):
    with pytest.raises(ConfigError, match="list of strings"):
        predict_shares(QUERY, PAGE, engine)
    with pytest.raises(TaskError, match="2 to 20 sources"):
        predict_shares(QUERY, [PAGE], engine)
    with pytest.raises(ConfigError, match="all blank"):
        predict_shares(QUERY, ["", " "], engine)
    with pytest.raises(ConfigError, match="reads 5,000"):
        predict_shares(QUERY, [PAGE, "\n\n".join(f"Line {n}." for n in range(5000))], engine)
    with pytest.raises(ConfigError, match="unknown setting 'temperature'"):
        engine_settings({"model": "calibrated", "temperature": 1})
