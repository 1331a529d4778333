"""Faults that may pass are retried, within bounds."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from asking import ASK, ask, client
from geo_env import ModelError
from geo_env.models.server_connection import ListedModel, ServerConnection
from mock_server import (
    CUT,
    DROP,
    HANG,
    MockServer,
    Response,
    error,
)


@pytest.mark.parametrize(
    "fault",
    [
        error(429, retry_after="soon"),
        error(500),
        error(503),
        CUT,
        Response('{"choices": [{"mess'),
        Response({"choices": "none"}),
        error(200),
    ],
)
def test_retries_are_bounded(server, fault):
    server.script.extend([fault] * 5)
    with pytest.raises(ModelError, match="attempt 3 of 3"):
        ask(server, retries=2)
    assert len(server.requests) == 3
    assert ask(server, retries=2).replies[0].text
    assert server.requests == [server.requests[0]] * 6


def test_a_connection_dropped_without_a_byte_is_retried(server):
    server.script.extend([DROP] * 4)
    with pytest.raises(ModelError, match="attempt 2 of 2"):
        ask(server, retries=1, concurrency=1)
    assert len(server.requests) == 3  # libcurl first reopens a connection that it had kept
    assert ask(server, retries=1).replies[0].text


def test_a_proxy_is_not_used_for_this_machine(server, monkeypatch):
    with MockServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert ask(server).replies
        assert not proxy.headers


def test_time_outs_are_retried_and_then_reported(server):
    server.default = HANG
    with pytest.raises(ModelError, match=r"attempt 2 of 2: .*timed out.*raise timeout"):
        ask(server, timeout=0.5, retries=1)


def test_retry_after_sets_the_wait(server, caplog):
    caplog.set_level(logging.INFO)
    server.script.append(error(429, retry_after="1"))
    assert ask(server).replies
    assert "Trying again in 1.0 s" in caplog.text


def test_requests_that_fail_together_are_reported_once(server, caplog):
    caplog.set_level(logging.INFO)
    connection = ServerConnection(server.url, None, 8, 30, retries=1)
    server.default = error(503)

    def fails(_):
        with pytest.raises(ModelError, match="attempt 2 of 2"):
            connection.post("chat/completions", {}, ListedModel, threading.Event())

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(fails, range(8)))
    # Two threads can pass the test of the time together.
    assert 1 <= caplog.text.count("Trying again") < 8


@pytest.mark.parametrize("until", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_very_long_retry_after_is_an_error(server, until):
    server.default = error(429, retry_after=until)
    with pytest.raises(ModelError, match="quota"):
        ask(server)
    assert len(server.requests) == 1


def test_a_dead_server_is_retried_only_if_it_once_answered(server):
    with MockServer() as dying:
        opened = client(dying, retries=2)
    with pytest.raises(ModelError, match="attempt 3 of 3"):
        opened.generate([ASK])
    with pytest.raises(ModelError, match=r"Cannot reach.*Check the URL"):
        client(dying)
