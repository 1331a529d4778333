"""A key goes to its server, and nowhere else."""

import logging
import traceback

import pytest

from asking import KEY, ask, client
from geo_env import ConfigError, ModelError
from mock_server import (
    MockServer,
    Response,
    error,
)


def test_only_the_named_variable_is_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask(server)
    assert KEY not in str(server.headers)
    server.key = KEY
    assert ask(server, api_key_env="OPENAI_API_KEY").replies


def test_a_missing_or_wrong_key_fails_at_once(server, monkeypatch):
    server.key = "another"
    with pytest.raises(ModelError, match="api_key_env"):
        client(server)
    monkeypatch.delenv("TEST_KEY", raising=False)
    with pytest.raises(ConfigError, match="TEST_KEY, which is not set"):
        client(server, api_key_env="TEST_KEY")
    monkeypatch.setenv("TEST_KEY", KEY)
    with pytest.raises(ModelError, match="Check the key in TEST_KEY"):
        client(server, api_key_env="TEST_KEY")
    assert len(server.headers) == 2


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_a_key_that_the_server_echoes_is_not_shown(server, monkeypatch, caplog, status):
    monkeypatch.setenv("TEST_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    server.default = error(status, f"You sent {KEY}")
    with pytest.raises(ModelError) as caught:
        ask(server, api_key_env="TEST_KEY", retries=1)
    assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text


@pytest.mark.parametrize(
    "misplace",
    [
        lambda url: {"model": url.replace("//", f"//me:{KEY}@")},
        lambda url: {"model": f"{url}?api-key={KEY}"},
        lambda url: {"api_key_env": KEY},
        lambda url: {"api_key": KEY},
        lambda url: {"api_key_env": "BROKEN_KEY"},
    ],
)
def test_a_misplaced_key_is_refused_and_not_shown(server, monkeypatch, misplace):
    monkeypatch.setenv("BROKEN_KEY", f"{KEY}\nmore")
    with pytest.raises(ConfigError) as caught:
        client(server, **misplace(server.url))
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert not server.headers


def test_a_redirect_is_not_followed(server):
    with MockServer() as elsewhere:
        server.default = Response("", 307, {"Location": f"{elsewhere.url}/chat/completions"})
        with pytest.raises(ModelError, match="final URL"):
            ask(server)
        assert not elsewhere.headers
