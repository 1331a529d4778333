"""Requests run together, and a failure loses none that was paid for."""

import asyncio
import threading
from dataclasses import replace

import pytest

from asking import QUESTION, SOURCES, batch, client, engine
from geo_env import ModelError
from geo_env.models import (
    Account,
)
from mock_server import (
    HANG,
    chat,
    cited_answers,
    error,
)


def test_requests_run_together_up_to_the_concurrency(server):
    together = threading.Barrier(8, timeout=30)

    def in_groups(body):
        together.wait()
        return chat(str(body["seed"]))

    server.default = in_groups
    completions = client(server, concurrency=8, retries=0).generate(batch(24))
    assert [int(c.replies[0].text) for c in completions] == list(range(24))
    assert server.most_at_once == 8


def test_a_completion_is_yielded_while_another_is_under_way(server):
    server.default = lambda body: chat("Quick.") if body["seed"] else HANG
    completions = client(server).model.complete(batch(2), Account())
    assert next(completions)[0] == 1
    completions.close()


def test_what_was_paid_for_is_cached_before_the_error(server):
    together = threading.Barrier(4, timeout=30)

    def one_fails(body):
        together.wait()
        if body["seed"] == 0:
            return error(400)
        threading.Event().wait(0.1)  # so that these finish after the failure
        return cited_answers(body)

    server.default = one_fails
    opened = client(server)
    with pytest.raises(ModelError, match="HTTP 400"):
        opened.generate(batch(4))
    server.default = cited_answers
    opened.generate(batch(4))
    assert sorted(body["seed"] for body in server.requests) == [0, 0, 1, 2, 3]


def test_a_failure_starts_no_request_and_ends_every_wait(server):
    server.script.extend([error(429, retry_after="100"), error(400)])
    with pytest.raises(ModelError, match="HTTP 400"):
        client(server, concurrency=2).generate(batch(20))
    assert len(server.requests) == 2


def test_it_works_inside_a_running_event_loop(server):
    async def cell():
        return client(server).generate(batch(3))

    assert len(asyncio.run(cell())) == 3


def test_long_sources_are_trimmed_without_asking_the_server(server):
    long = replace(QUESTION, sources=tuple(f"{source} " * 2000 for source in SOURCES))
    (answers,) = engine(server, context_length=2048).answer([long])
    assert answers[0].trimmed
    assert len(server.headers) == 2  # the model list and the answer
    assert 3000 < len(server.requests[0]["messages"][1]["content"]) < 3.5 * (2048 - 512)


def test_digits_and_other_scripts_count_for_more_than_prose(server):
    count = client(server).model.count_tokens
    assert [count(text) for text in ("", "a house", "1234567", "面包")] == [0, 2, 7, 3]
