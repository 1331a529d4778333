"""A request gets all of its samples, however many the server gives at once."""

from dataclasses import replace

from asking import ASK, ask, batch, client, warnings
from mock_server import (
    chat,
)


def test_a_server_that_ignores_n_is_asked_again_with_distant_seeds(server):
    server.default = lambda body: chat(str(body["seed"]), prompt_tokens=9, completion_tokens=2)
    completion = ask(server, replace(ASK, n=4))
    assert [body.get("n") for body in server.requests] == [4, 3, 2, None]
    assert len({int(reply.text) // 100 for reply in completion.replies}) == 4
    assert (completion.prompt_tokens, completion.reply_tokens) == (36, 8)
    assert ask(server, replace(ASK, n=4)) == completion


def test_max_n_splits_a_request(server):
    assert len(set(ask(server, replace(ASK, n=5), max_n=2).replies)) == 5
    assert [body.get("n") for body in server.requests] == [2, 2, None]


def test_greedy_samples_are_drawn_once(server, caplog):
    replies = ask(server, replace(ASK, n=3, temperature=0)).replies
    assert replies == (replies[0],) * 3
    assert len(server.requests) == 1
    assert not warnings(caplog)


def test_identical_samples_warn_once(server, caplog):
    server.default = chat("Same.", "Same.")
    client(server).generate([replace(request, n=2) for request in batch(4)])
    (warning,) = warnings(caplog)
    assert "identical" in warning


def test_samples_that_are_identical_by_chance_do_not_warn(server, caplog):
    model = client(server)
    for second in ["[1]", "[2]", "[1]", "[1]", "[1]", "[1]"]:
        server.default = chat("[1]", second)
        model.generate([replace(ASK, n=2, seed=len(server.requests))])
    assert len(server.requests) == 6
    assert not warnings(caplog)


def test_a_hosted_reasoning_model_gets_only_what_it_takes(server):
    ask(
        server,
        max_tokens_field="max_completion_tokens",
        omit=["temperature", "seed"],
        reasoning_tokens=1000,
        extra_body={"reasoning_effort": "low"},
    )
    sent = {"max_completion_tokens": 1020, "reasoning_effort": "low"}
    assert server.requests == [{"model": "mock", "messages": ASK.messages, **sent}]
