"""Opening a server: its URL, its list of models, and what names its replies in the cache."""

import pytest

from asking import EDIT, KEY, QUESTION, ask, client, engine, warnings
from geo_env import ConfigError, ModelError
from geo_env.engines import engine_settings, open_engine
from geo_env.models import (
    CallCache,
)
from geo_env.rewriting import Rewrite, open_rewriter, rewriter_settings
from mock_server import (
    DROP,
    MockServer,
    Response,
    chat,
    error,
    listing,
)


def test_a_url_is_enough_for_engine_and_rewriter(server, caplog):
    (answers,) = open_engine(server.url, CallCache(False)).answer([QUESTION])
    assert [answer.sentences[0].sources for answer in answers] == [(0,)] * 5
    server.default = chat("Sure! Bread dough will rise because of yeast.")
    rewrites = open_rewriter(server.url, CallCache(False)).rewrite([EDIT])
    assert rewrites == [Rewrite("Bread dough will rise because of yeast.")]
    assert [body["model"] for body in server.requests] == ["mock", "mock"]
    assert not warnings(caplog)


def test_citations_are_native_by_default_only_on_a_server(server):
    assert engine_settings(server.url).citations == "native"
    assert engine_settings("some/model").citations == "attributed"
    assert "attributed" in engine(server, citations="attributed").name


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1 \n"])
def test_a_bare_host_or_a_final_slash_is_the_same_server(server, ending):
    other = client(server, model=server.url.removesuffix("/v1") + ending)
    assert other.model.identity == client(server).model.identity


def test_several_models_are_listed_in_the_error(server):
    server.models = listing("small", "large")
    with pytest.raises(ConfigError, match="served_model to one of: small, large"):
        client(server)
    assert client(server, served_model="large").model.name == "large"


@pytest.mark.parametrize(
    "models", [error(404), error(403), error(500), Response("<html>"), listing()]
)
def test_a_name_makes_up_for_a_useless_model_list(server, models):
    server.models = models
    with pytest.raises(ConfigError, match="served_model"):
        client(server)
    assert ask(server, served_model="hidden").replies


def test_a_busy_model_list_is_asked_again(server):
    server.models_script.extend([error(503), DROP])
    assert client(server, served_model="mock").model.context_length == 8192


def test_the_context_is_the_lower_of_setting_and_server_or_a_default(server, caplog):
    assert client(server, context_length=1000).model.context_length == 1000
    assert client(server, context_length=10**6).model.context_length == 8192
    assert client(server, reasoning_tokens=192).model.context_length == 8000
    with pytest.raises(ConfigError, match="reasoning_tokens"):
        client(server, reasoning_tokens=8192)
    server.models = listing("mock")
    assert client(server).model.context_length == 4096
    assert "context_length" in warnings(caplog)[0]


def test_identity_holds_what_affects_a_reply_and_nothing_else(server):
    def identity(**settings):
        return client(server, **settings).model.identity

    assert identity() == identity(concurrency=1, timeout=9, retries=0, served_model="mock")
    seen = [
        identity(),
        identity(served_model="other"),
        identity(max_n=1),
        identity(omit=["temperature"]),
        identity(reasoning_tokens=100),
        identity(extra_body={"top_p": 0.9}),
    ]
    with MockServer() as elsewhere:
        seen.append(client(elsewhere).model.identity)
    server.models = listing("mock", root="other/weights")
    seen.append(identity())
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "ftp://127.0.0.1/v1"},
        {"model": "http://127.0.0.1:port/v1"},
        {"model": "http:///v1"},
        {"model": "http://127.0.0.1/v 1"},
        {"model": "some/model", "served_model": "mock"},
        {"extra_body": {"stream": True}},
    ],
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(ConfigError):
        engine_settings(settings)


def test_a_list_that_refuses_a_good_key_is_not_needed_with_a_name(server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    server.models = error(401, "Invalid bearer token", type="authentication_error")
    assert ask(server, served_model="claude", api_key_env="TEST_KEY").replies[0].text
    with pytest.raises(ModelError, match="If the key is good, set served_model"):
        client(server, api_key_env="TEST_KEY")
    with pytest.raises(ModelError, match="api_key_env"):
        client(server, served_model="claude")


def test_a_wrong_key_is_still_found_with_a_name(server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    settings = {"served_model": "mock", "api_key_env": "TEST_KEY"}
    server.models = Response({"error": "Unauthorized"}, 401)  # vLLM's, whose list sets the context
    with pytest.raises(ModelError, match="Check the key in TEST_KEY"):
        client(server, **settings)
    server.key = "another"
    with pytest.raises(ModelError, match="Check the key in TEST_KEY"):
        ask(server, **settings)


@pytest.mark.parametrize("parse", [engine_settings, rewriter_settings])
@pytest.mark.parametrize(
    "address",
    [
        "localhost:8000/v1",
        " LOCALHOST:8000",
        "localhost/v1",
        "127.0.0.1",
        "[::1]:8000/v1",
        "gpu-node:8000/v1",
        "api.example.com/v1",
        "example.com/v1beta/openai/",
        "//localhost:8000/v1",
        "http:/localhost:8000/v1",
        "http//localhost:8000/v1",
        f"me:{KEY}@localhost:8000/v1",
        f"api.example.com/v1?key={KEY}",
    ],
)
def test_an_address_without_its_scheme_gets_advice(parse, address):
    with pytest.raises(ConfigError, match="write http:// before it") as caught:
        parse(address)
    assert KEY not in str(caught.value)


def test_names_and_folders_are_not_taken_for_addresses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tuned.best/v1").mkdir(parents=True)
    for name in ("Qwen/Qwen2.5-7B", "me/v1", "localhost-ai/model", "runs/0.1/v2", "tuned.best/v1"):
        assert engine_settings(name).model == name
