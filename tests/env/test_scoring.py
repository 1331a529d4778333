"""Sentences, citation markers and the impression scores."""

import json
import math
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geo_env.errors import ConfigError
from geo_env.scoring import (
    CitedSentence,
    count_words,
    format_answer,
    impressions,
    neutralise_citations,
    parse_answer,
    score_sentences,
    split_sentences,
    strip_reasoning,
)

METRICS = ("word", "pos", "overall")
QUICK = settings(max_examples=200, derandomize=True, deadline=None, database=None)
FRAGMENTS = [
    *"[]()【】［］{}12３0^,-†\\. \n\"'。",
    *["[1]", "[2]", "[[", "]]", "(Source ", "Source 1", " and ", "(https://a.b)", "Yeast rises"],
    *["<think>", "</think>", "\n\n", "\nSources:\n", "- "],
    *["`", "\n```", "~~~", "](", "https://a.b/", "<", ">", "am 5. ", "[THINK]", "[/THINK]", "◁"],
    *["<|channel|>", "analysis", "final", "<|message|>", "<|end|>", "◁/think▷", "<answer>"],
]
tricky_text = st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join)


def sources_by_sentence(answer: str, n_sources: int = 5) -> list[tuple[int, ...]]:
    return [sentence.sources for sentence in parse_answer(answer, n_sources)]


def read_rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def test_shares_follow_the_equations() -> None:
    # 4, 2 and 6 words, at weights 1, exp(-1/2) and exp(-1). The second sentence is uncited.
    scores = impressions(
        "Yeast makes dough rise [1]. It is quite slow. Warm water and sugar speed growth [1][3].", 3
    )
    last = math.exp(-1)
    assert scores.cited
    assert scores.word == pytest.approx((0.7, 0, 0.3))
    assert scores.pos == pytest.approx([x / (1 + last) for x in (1 + last / 2, 0, last / 2)])
    assert scores.overall == pytest.approx(
        [x / (4 + 6 * last) for x in (4 + 3 * last, 0, 3 * last)]
    )


def test_an_uncited_sentence_takes_up_a_position() -> None:
    scores = impressions("Yeast rises [1]. Salt slows [2]. Bake well.", 2)
    assert scores.pos[1] / scores.pos[0] == pytest.approx(math.exp(-1 / 2))


def test_repeating_a_citation_earns_nothing() -> None:
    assert impressions("Yeast [1] makes dough [1] rise [2].", 2).overall == (0.5, 0.5)
    assert score_sentences([CitedSentence("Yeast rises.", (0, 0, 1))], 2).overall == (0.5, 0.5)


def test_a_cited_answer_of_short_words_still_gives_its_source_a_share() -> None:
    assert impressions("No [2].", 2).overall == (0.0, 1.0)


@pytest.mark.parametrize("answer", ["", "  \n", "[1]", "Nobody knows.", "Nobody knows [9]."])
def test_an_uncited_answer_gives_zeros_or_an_even_split(answer: str) -> None:
    zero, uniform = impressions(answer, 4), impressions(answer, 4, uncited="uniform")
    assert not zero.cited
    assert not uniform.cited
    assert zero.word == zero.pos == zero.overall == (0.0,) * 4
    assert uniform.word == uniform.pos == uniform.overall == (0.25,) * 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *[(("Yes [1].", n), "n_sources") for n in (0, -1, 1000, 2.0, "5", True)],
        (("Yes [1].", 2, "even"), "'zero' or 'uniform'"),
        ((None, 2), "str"),
    ],
)
def test_bad_arguments_are_explained(arguments: tuple[Any, ...], cause: str) -> None:
    with pytest.raises(ConfigError, match=cause):
        impressions(*arguments)


@pytest.mark.parametrize("source", [-1, 2])
def test_a_sentence_may_not_cite_an_unknown_source(source: int) -> None:
    with pytest.raises(ConfigError, match="Number the sources from 0"):
        score_sentences([CitedSentence("Yeast rises.", (source,))], 2)


FORMS = {
    "[2]": (1,),
    "[3][1]": (2, 0),
    "[1], [4]": (0, 3),
    "[1,2; 5]": (0, 1, 4),
    "[1, 2, and 4]": (0, 1, 3),
    "[1–3, 5]": (0, 1, 2, 4),
    "[4-9]": (3, 4),
    "[2, 77]": (1,),
    "[^3]": (2,),
    "[^3^]": (2,),
    "[[3]]": (2,),
    r"\[3\]": (2,),
    "[3](https://example.org/a.b)": (2,),
    "[source 1, Source 5]": (0, 4),
    "[Doc 2]": (1,),
    "(Sources 1 and 3)": (0, 2),
    "(source: 3)": (2,),
    "【1、4】": (0, 3),
    "【4†source】": (3,),
    "［２］": (1,),
}


@pytest.mark.parametrize(("marker", "sources"), FORMS.items())
def test_citation_forms_are_read_and_can_be_neutralised(
    marker: str, sources: tuple[int, ...]
) -> None:
    answer = f"Yeast makes dough rise {marker}."
    assert parse_answer(answer, 5) == [CitedSentence("Yeast makes dough rise.", sources)]
    assert not impressions(neutralise_citations(answer), 5).cited


@pytest.mark.parametrize(
    "text", ["[0]", "[0, 1]", "[1,000]", "[1987]", "[3 sylls.]", "(2)", "[1.5]", "[4-2]", "[sic]"]
)
def test_other_brackets_are_ordinary_text(text: str) -> None:
    answer = f"Yeast {text} makes dough rise."
    assert parse_answer(answer, 5) == [CitedSentence(answer, ())]
    assert neutralise_citations(answer) == answer


@pytest.mark.parametrize(
    "answer",
    [
        "Yeast rises. [1] Salt slows it. [2]",
        "Yeast rises.[1]Salt slows it.[2]",
        "Yeast rises. [1]. Salt slows it. [2].",
        'They say "yeast rises." [1] Salt slows it [2].',
        "Yeast rises.\n[1]\n\nSalt slows it.\n[2]",
        "[1] Yeast rises.\n[2] Salt slows it.",
        "**Yeast rises.** [1] Salt slows it [2].",
        "- yeast rises [1]\n- salt slows it [2]",
        "Yeast rises [1]\nSalt slows it [2]",
        'Use a 9" tin [1]. A 12" tin is too wide [2].',
        "Ito et al. [1] grew yeast in the U.S. for years. Salt slows it [2].",
        "酵母让面团发起来。[1]盐会减慢发酵。[2]",
    ],
)
def test_each_marker_goes_to_its_own_sentence(answer: str) -> None:
    assert sources_by_sentence(answer) == [(0,), (1,)]


@pytest.mark.parametrize(
    "closing",
    [
        "\n\n**References:**\n\n- [1] Baking\n- [2] Milling",
        "\n## Sources\n1. Baking [1]\n2. Milling [2]",
        "\nSources: [1] Baking, [2] Milling",
        "\n\n[1] Baking\n[2] Milling\n",
        "\n\n[^1]: Baking\n\n[^2]: Milling",
    ],
)
def test_a_closing_source_list_is_not_part_of_the_answer(closing: str) -> None:
    assert sources_by_sentence("Yeast rises [1]." + closing) == [(0,)]


def test_prose_about_sources_is_kept() -> None:
    assert sources_by_sentence("Sources:\n- Lentils [1]\n- Kale [2]") == [(), (0,), (1,)]
    assert sources_by_sentence("Iron helps [1].\nSources: lentils and kale [2].") == [(0,), (1,)]
    assert sources_by_sentence("Eat kale [1].\nSources:\n[2] Diets\n\nOr beans [3].") == [
        (0,),
        (2,),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Bake.",
        "<think>a\nb</think>\nBake.",
        "Bake.<think>cut off",
        "opened by the template</think> Bake.",
        "<think>a<think>b</think>c</think>Ba<THINK>d</THINK>ke.",
    ],
)
def test_reasoning_is_dropped(text: str) -> None:
    assert strip_reasoning(text) == "Bake."


def test_neutralising_changes_only_the_brackets() -> None:
    text = "Rye [[1]2] (Source 3) </think> [4](https://a.b)"
    assert neutralise_citations(text) == "Rye [{1}2] {Source 3} {/think} {4}(https://a.b)"


def test_a_formatted_answer_parses_back() -> None:
    sentences = [
        CitedSentence("Yeast rises.", (0, 2)),
        CitedSentence("No full stop", (1,)),
        CitedSentence("Why?", ()),
    ]
    answer = format_answer(sentences)
    assert answer == "Yeast rises [1][3]. No full stop [2]\n\nWhy?"
    assert parse_answer(answer, 3) == sentences


def test_formatting_lets_no_sentence_add_a_citation() -> None:
    assert sources_by_sentence(format_answer([CitedSentence("Rye [2] rises.", (0,))])) == [(0,)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Ito paid $3.50 for it.", "She uses ASP.NET daily!"],
        ["The '90s were good.", "The bakers' ovens were hot."],
        ["A wrapped\nline goes on.", "It ends."],
        ["# Bread\n", "Mix these:\n", "- flour\n", "- water\n\n", "Bake"],
        ["面团发起来了。", "可以烤了。"],
        ["आटा तैयार है।", "रोटी बनाओ।"],
        ["A lone \ud800 surrogate.", "It passes."],
        [f"Loaf number {n} is ready." for n in range(1000)],
        [],
    ],
)
def test_text_splits_into_its_sentences(sentences: list[str]) -> None:
    text = "".join(part if part.endswith("\n") else part + " " for part in sentences)
    assert split_sentences(text) == [part.strip() for part in sentences]


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        ("It is up to us.", 0),
        ("**Well-made** bread, (at 1,200 m) keeps.", 4),
        ("It's stale, so don't buy it.", 3),
        ("Хлеб на столе.", 2),
        ("面团发起来了。", 3),
        ("好", 1),
        ("ขนมปังอร่อย", 3),
    ],
)
def test_words_are_counted(sentence: str, words: int) -> None:
    assert count_words(sentence) == words


@QUICK
@given(tricky_text | st.text())
def test_neutralised_text_cites_nothing_and_is_settled(text: str) -> None:
    safe = neutralise_citations(text)
    assert not impressions(f"Quoted {safe}", 999).cited
    assert not impressions(f"Quoted {' '.join(safe.split())}", 999).cited
    assert neutralise_citations(safe) == safe
    assert all(old == new or new in "{}" for old, new in zip(text, safe, strict=True))


@QUICK
@given(tricky_text | st.text(), st.integers(1, 6))
def test_shares_sum_to_one_or_are_all_zero(answer: str, n_sources: int) -> None:
    scores = impressions(answer, n_sources)
    for shares in (scores.word, scores.pos, scores.overall):
        assert len(shares) == n_sources
        assert min(shares) >= 0
        assert sum(shares) == pytest.approx(float(scores.cited))


@QUICK
@given(st.lists(tricky_text, min_size=1, max_size=4))
def test_no_quoted_text_hides_or_adds_a_citation(texts: list[str]) -> None:
    quoted = [CitedSentence(f"Rye\n{text} rises.", (n,)) for n, text in enumerate(texts)]
    cited = [source for each in sources_by_sentence(format_answer(quoted)) for source in each]
    assert cited == list(range(len(texts)))


@QUICK
@given(tricky_text | st.text())
def test_splitting_loses_only_white_space(text: str) -> None:
    sentences = split_sentences(text)
    assert all(sentence and sentence == sentence.strip() for sentence in sentences)
    assert "".join("".join(sentences).split()) == "".join(text.split())


def test_shares_agree_with_the_published_scorer(shared_data: Path) -> None:
    rows = read_rows(shared_data / "cited_answers.jsonl")
    agreed = 0
    for row in rows:
        ours = impressions(row["answer"], row["n_sources"], uncited="uniform")
        agreed += all(getattr(ours, m) == pytest.approx(row[m], abs=0.01) for m in METRICS)
    assert agreed / len(rows) >= 0.95


def test_exactly_the_cited_sources_get_a_share(shared_data: Path) -> None:
    for row in read_rows(shared_data / "citation_cases.jsonl"):
        ours = impressions(row["answer"], row["n_sources"])
        for metric in METRICS:
            cited = [n for n, share in enumerate(getattr(ours, metric), start=1) if share > 0]
            assert cited == row["cited"], row["case"]
