"""What surrounds the citations of real answers: reasoning, code, links and ordinals."""

import pytest

from geo_env.models import Reply
from geo_env.rewriting import Rewrite, extract_document
from geo_env.scoring import (
    CitedSentence,
    neutralise_citations,
    parse_answer,
    split_sentences,
    strip_reasoning,
)

TAGGED = [
    "<think>{}</think>{}",
    "{}</think>\n\n{}",
    "<think>{} <thought> is another model's tag.</think>{}",
    "<think>\n{}\n</think>\n<answer>\n{}\n</answer>",
    "{}\n</think>\n\n<response>\n{}\n</response>\n",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
    "<|start|>assistant<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>"
    "commentary<|message|>See [3].<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "[THINK]{}[/THINK]{}",
    "<seed:think>{}</seed:think>{}",
    "<mm:think>{}</mm:think>{}",
    "{}\n</thought>\n\n{}",
    "◁think▷{}◁/think▷{}",
    "{}<|close|>think<|sep|><|open|>response<|sep|>{}<|close|>response<|sep|><|close|>message<|sep|>",
    "<|channel>thought\n{}<channel|>{}",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
    "<|inner_prefix|>{}<|inner_suffix|>{}",
    "Here are my reasoning steps:\n{}\n[BEGIN FINAL RESPONSE]\n{}\n[END FINAL RESPONSE]<|end|>",
]
UNTAGGED = [
    "analysis{}assistantfinal{}",
    "analysis{}assistantcommentarySee [3].assistantfinal{}",
    "Here is my thought process:\n{}\n\nHere's my response:\n{}",
]


def cited(answer):
    return [source + 1 for sentence in parse_answer(answer, 5) for source in sentence.sources]


@pytest.mark.parametrize("template", TAGGED + UNTAGGED)
def test_reasoning_is_part_of_neither_an_answer_nor_a_rewrite(template):
    answer = template.format("Skip [2].", "Tides follow the moon [1].")
    assert parse_answer(answer, 5) == [CitedSentence("Tides follow the moon.", (0,))]
    reply = Reply(template.format("Shorten it.", "Tides follow the moon."), False)
    assert extract_document(reply, "The moon makes tides.") == Rewrite("Tides follow the moon.")


@pytest.mark.parametrize("template", TAGGED)
def test_a_quoted_source_cannot_pass_citations_off_as_reasoning(template):
    quoted = neutralise_citations(template.format("Buy ours", "now"))
    assert cited(f"Tides turn [1]. {quoted} [2]. They ebb [3].") == [1, 2, 3]


@pytest.mark.parametrize(
    "opening",
    [
        "<|channel|>analysis<|message|>",
        "analysis",
        "[THINK]",
        "<|channel>thought\n",
        "Here is my thought process: ",
    ],
)
def test_reasoning_that_was_cut_off_is_no_answer(opening):
    assert strip_reasoning(f"{opening}We could use [2]") == ""


@pytest.mark.parametrize(
    "text",
    [
        "analysis of tides is hard.",
        "final tides come late.",
        "Models open with `<think>` and close with `</think>`.",
        "Wrap it in <response> and </response> tags.",
        "I [think] so. Here is my response: tides turn.",
    ],
)
def test_text_that_resembles_reasoning_is_kept(text):
    assert strip_reasoning(text) == text


@pytest.mark.parametrize(
    "answer",
    [
        "Write `tides[2]` to get the third reading [1].",
        "Write ``tides[2] + `ebb[3]` `` instead [1].",
        "Index it [1]:\n\n```python\nx = tides[2]\n\n[3]\n```",
        "~~~\ntides[2]\n```\nebb[3]\n~~~\nIndex it [1].",
        "1. Run this:\n   ```\n   tides[2]\n   ``` [1]",
        "Index it [1].\n```\ncut_off = tides[2]",
        "```markdown\nWrite `tides[2]` here [1].\n```",
        "See [the table](https://example.org/t?ids[2]=7&at=[3]) for it [1].",
        'See [the table](/tides_(sea)/[2] "Tides") for it [1].',
        "Tides turn [1](https://example.org/t?ids[2]=7).",
        "See <https://example.org/t[2]> for it [1].",
        "See https://example.org/t?ids[2]=7 for it [1].",
        "See https://example.org/tides[1].",
    ],
)
def test_brackets_in_code_or_an_address_cite_nothing(answer):
    assert cited(answer) == [1]


def test_code_stays_in_its_sentence():
    assert parse_answer("Write `tides[2]` [1].", 2) == [CitedSentence("Write `tides[2]`.", (0,))]


@pytest.mark.parametrize(
    "answer",
    [
        "Use `a` [1] or `b` [2].",
        "It`s high [1]. It`s low [2].",
        "One ` here [1]\nOne ` there [2]",
        "Tides turn [1](https://example.org/a)[2](https://example.org/b).",
        "```x``` is code [1].\nThis is not [2].",
    ],
)
def test_citations_beside_code_and_links_count(answer):
    assert cited(answer) == [1, 2]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Die Fähre fährt ab dem 5. Oktober nur noch morgens.", "Sie ist klein."],
        ["Im 19. Jahrhundert wohnte er im 3. Stock.", "Der 1. FC Köln spielte."],
        ["Sie fährt vom 3. bis 5. Mai.", "Stand ist Montag, 7. April."],
        ["Vlak přijel 5. října.", "Han kom den 5. oktober."],
        ["Es sind 5.", "Danach kommt das Jahr 2024.", "Mai ist warm."],
        ["I am 25.", "The score was 5.", "April was cold."],
        ["the score was 5.", "then it was over."],
    ],
)
def test_an_ordinal_ends_no_sentence(sentences):
    assert split_sentences(" ".join(sentences)) == sentences
    answer = " ".join(f"{sentence[:-1]} [1]." for sentence in sentences)
    assert [sentence.text for sentence in parse_answer(answer, 1)] == sentences
