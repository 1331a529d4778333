"""What is read from a server's reply, and what is asked for again."""

from dataclasses import replace

import pytest

from asking import ASK, EDIT, QUESTION, ask, engine, warnings
from geo_env import ModelError
from geo_env.models import (
    CallCache,
    Reply,
)
from geo_env.rewriting import Rewrite, open_rewriter
from mock_server import (
    chat,
    choice,
)


@pytest.mark.parametrize(
    ("sent", "reply"),
    [
        (choice("<think>Use [2].</think>Yes [1]."), Reply("Yes [1].", False)),
        (choice("Yes [1].", reasoning="Use [2]."), Reply("Yes [1].", False)),
        (choice([{"type": "thinking"}, {"type": "text", "text": "Yes"}]), Reply("Yes", False)),
        (choice("Yes, and", "length"), Reply("Yes, and", True)),
        (choice("Yes yes yes", "repetition"), Reply("Yes yes yes", True)),
    ],
)
def test_the_answer_is_read_without_reasoning(server, sent, reply):
    server.default = chat(sent)
    assert ask(server).replies == (reply,)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (chat(), "no choices"),
        (chat(choice(None)), "null content"),
        (chat(choice(None, reasoning="Use [2].")), "reasoning_tokens"),
        (chat(choice("<think>Use [2]", "length")), "reasoning_tokens"),
        (chat(choice("", "length")), "reasoning_tokens"),
        (chat(choice("Half an", "abort")), "abort"),
        (chat(choice("Half an", "error")), "finish_reason 'error'"),
    ],
)
def test_an_unusable_reply_is_asked_for_again_and_never_cached(server, fault, said):
    server.script.extend([fault] * 4)
    opened = engine(server)
    with pytest.raises(ModelError, match=said):
        opened.answer([QUESTION])
    assert len(server.requests) == 3
    (answers,) = opened.answer([QUESTION])
    assert [answer.sentences[0].sources for answer in answers] == [(0,)] * 5


def test_samples_that_never_come_are_left_out_with_a_warning(server, caplog):
    server.script.append(chat("One [1].", "Two [2]."))
    server.default = chat(choice(None))
    assert len(engine(server).answer([QUESTION])[0]) == 2
    assert "left empty" in warnings(caplog)[0]


def test_an_answer_cut_off_before_any_citation_is_not_scored(server):
    cited, uncited = choice("Yeast does [1]. And", "length"), choice("Yeast", "length")
    server.script.append(chat(cited, uncited, "Salt [2].", "Gas [1].", "Heat [1]."))
    (answers,) = engine(server).answer([QUESTION])
    assert [answer.cut_off for answer in answers] == [True, False, False, False]
    server.default = chat(uncited)
    with pytest.raises(ModelError, match="max_tokens, or set citations: attributed"):
        engine(server).answer([QUESTION])


def test_a_cut_off_rewrite_keeps_the_document(server):
    server.default = chat(choice("Yeast makes bread", "length"))
    rewrites = open_rewriter(server.url, CallCache(False)).rewrite([EDIT])
    assert rewrites == [Rewrite(EDIT.document, "cut_off")]


@pytest.mark.parametrize(("citations", "count"), [("native", 1), ("attributed", 0)])
def test_an_engine_that_mostly_does_not_cite_warns_once(server, caplog, citations, count):
    server.default = chat("Yeast does [1].", *(f"It takes {n} hours." for n in range(4)))
    opened = engine(server, citations=citations)
    for seed in range(3):
        opened.answer([replace(QUESTION, seed=seed)])
    assert ["citations: attributed" in text for text in warnings(caplog)] == [True] * count


@pytest.mark.parametrize("prompt", ["word " * 3000, "面包" * 3000], ids=["spaced", "unspaced"])
def test_a_silently_cut_prompt_is_an_error(server, prompt):
    server.default = chat("Fine [1].", prompt_tokens=512)
    with pytest.raises(ModelError, match="the server cut it"):
        ask(server, replace(ASK, prompt=prompt))
    assert ask(server, replace(ASK, prompt=prompt), detect_cut_prompts=False).replies
