"""The configurations in docs/guides/providers.md, each against an imitation of its provider."""

import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from asking import EDIT, KEY, QUESTION, warnings
from geo_env.engines import open_engine
from geo_env.models import CallCache
from geo_env.rewriting import Rewrite, open_rewriter
from geo_training.config import load_config
from mock_server import MockServer, Response, chat, error, listing

PAGE = (Path(__file__).parents[2] / "docs/guides/providers.md").read_text(encoding="utf-8")
DOCUMENTED = dict(re.findall(r"^## (.+)\n(?:(?!## ).*\n)*?```yaml\n((?s:.*?))```", PAGE, re.M))
COMMON = {"model", "messages", "max_tokens", "temperature", "top_p", "seed", "n"}
REWRITTEN = "Bread dough will rise because of yeast."
_CAUSES = count()


@dataclass(frozen=True)
class Provider:
    path: str
    models: Response
    fields: set  # any other is refused
    needs_key: bool = True
    obeys_n: bool = True

    def __call__(self, body):
        if unknown := body.keys() - self.fields:
            return error(400, f"Unknown fields: {unknown}")
        if EDIT.document in body["messages"][-1]["content"] and "[2]" not in str(body):
            return chat(REWRITTEN)
        samples = body.get("n", 1) if self.obeys_n else 1
        return chat(*(f"It is cause number {next(_CAUSES)} [1]." for _ in range(samples)))


REASONING = {"model", "messages", "max_completion_tokens", "reasoning_effort", "seed", "n"}
PROVIDERS = {
    "OpenAI": Provider("/v1", listing("gpt-4.1-mini", "gpt-5", owned_by="system"), COMMON),
    "OpenAI's reasoning models": Provider("/v1", listing("gpt-5-mini", "gpt-5"), REASONING),
    "Azure": Provider("/openai/v1", listing("gpt-4.1", "gpt-5"), COMMON),
    "Anthropic": Provider("/v1", error(401, "Invalid bearer token"), COMMON - {"n", "top_p"}),
    "Gemini": Provider(
        "/v1beta/openai",
        listing("models/one", "models/two", owned_by="google"),
        COMMON - {"n", "seed"} | {"reasoning_effort"},
    ),
    "OpenRouter": Provider("/api/v1", listing("a/one", "b/two"), COMMON, obeys_n=False),
    "Ollama": Provider("/v1", listing("geo:latest", owned_by="library"), COMMON, False, False),
    "vLLM": Provider(
        "/v1",
        listing("Qwen/Qwen2.5-7B-Instruct", owned_by="vllm", max_model_len=32768),
        COMMON | {"top_k", "min_p", "repetition_penalty"},
        needs_key=False,
    ),
    "transformers serve": Provider(
        "/v1", listing("a/one", "b/two"), COMMON | {"generation_config"}, False, False
    ),
}


def test_every_documented_provider_is_imitated():
    assert DOCUMENTED.keys() == PROVIDERS.keys()


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_documented_configuration_answers_and_rewrites(name, tmp_path, monkeypatch, caplog):
    provider, text = PROVIDERS[name], DOCUMENTED[name]
    written = yaml.safe_load(text)["engine"]
    with MockServer(provider, provider.path) as server:
        server.models = provider.models
        if provider.needs_key:
            server.key = KEY
            monkeypatch.setenv(written["api_key_env"], KEY)
        theirs, ours = (urlsplit(url) for url in (written["model"], server.url))
        swapped = text.replace(f"{theirs.scheme}://{theirs.netloc}", f"http://{ours.netloc}")
        (file := tmp_path / "provider.yaml").write_text(swapped)
        config = load_config(str(file))
        assert config.engine.model == config.rewriter.model == server.url
        (answers,) = open_engine(config.engine, CallCache(False)).answer([QUESTION])
        rewrites = open_rewriter(config.rewriter, CallCache(False)).rewrite([EDIT])
    assert [answer.sentences[0].sources for answer in answers] == [(0,)] * 5
    assert rewrites == [Rewrite(REWRITTEN)]
    assert all(body.keys() <= provider.fields for body in server.requests)
    assert not warnings(caplog)


def test_an_override_of_the_engine_leaves_the_rewriter_alone(tmp_path):
    (file := tmp_path / "provider.yaml").write_text(DOCUMENTED["transformers serve"])
    config = load_config(str(file), ["engine.citations=attributed", "engine.temperature=1"])
    assert (config.engine.temperature, config.rewriter.temperature) == (1, 0.5)
