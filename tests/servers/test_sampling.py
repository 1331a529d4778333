"""Every back end samples by temperature alone, and the cache keeps other sampling apart."""

import shutil

import pytest
from transformers import GenerationConfig

from asking import ASK, client
from geo_env.hashing import fingerprint
from geo_env.models import Account, CallCache, ModelSettings, open_model
from geo_env.models.server_connection import ListedModel
from geo_env.models.server_sampling import changes_replies
from mock_server import listing

VLLM = {"top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1}


@pytest.mark.parametrize(
    ("owner", "settings", "sent"),
    [
        ("vllm", {}, VLLM),
        ("sglang", {}, VLLM),
        ("llamacpp", {}, {"top_p": 1, "top_k": 0, "min_p": 0, "repeat_penalty": 1}),
        ("system", {}, {"top_p": 1}),
        (None, {}, {"top_p": 1}),
        ("vllm", {"extra_body": {"top_k": 20}}, VLLM | {"top_k": 20}),
        ("vllm", {"sampling": "server"}, {}),
        ("vllm", {"sampling": "server", "extra_body": {"top_p": 1}}, {"top_p": 1}),
        ("system", {"omit": ["temperature"]}, {}),
    ],
)
def test_a_server_is_sent_the_fields_that_it_knows(server, owner, settings, sent):
    server.models = listing("mock", owned_by=owner)
    client(server, **settings).generate([ASK])
    usual = {"model", "messages", "max_tokens", "temperature", "seed"}
    assert {name: value for name, value in server.requests[0].items() if name not in usual} == sent


@pytest.mark.parametrize(
    ("owner", "settings", "shared"),
    [
        ("vllm", {}, False),
        ("google", {}, False),
        ("library", {}, True),
        ("vllm", {"sampling": "server"}, True),
        ("vllm", {"extra_body": VLLM}, True),
        ("system", {"omit": ["temperature"]}, True),
    ],
)
def test_the_releases_cache_is_used_only_where_sampling_is_the_same(
    server, owner, settings, shared
):
    server.models, cache = listing("mock", owned_by=owner), CallCache(False)
    usual = {"max_n": None, "max_tokens_field": "max_tokens", "omit": [], "reasoning_tokens": 0}
    shaping = usual | {"extra_body": {}} | {k: v for k, v in settings.items() if k != "sampling"}
    identity = "server/" + fingerprint(server.url, "mock", None, shaping)
    stored = {
        "replies": [{"text": "Old.", "cut_off": False}],
        "prompt_tokens": 1,
        "reply_tokens": 1,
    }
    cache.put(fingerprint(identity, vars(ASK)), stored)
    (completion,) = client(server, cache, **settings).generate([ASK])
    assert (completion.replies[0].text == "Old.") == shared


@pytest.mark.parametrize(
    ("host", "changes"),
    [
        ("api.openai.com", False),
        ("mine.openai.azure.com", False),
        ("api.anthropic.com", False),
        ("generativelanguage.googleapis.com", True),
        ("openrouter.ai", True),
    ],
)
def test_top_p_changes_nothing_where_it_is_the_default(host, changes):
    assert changes_replies({"top_p": 1}, f"https://{host}/v1", ListedModel(id="any")) == changes


def test_a_models_own_sampling_is_ignored_in_this_process(tiny_chat_model, tmp_path):
    narrow = shutil.copytree(tiny_chat_model, tmp_path / "narrow")
    own = GenerationConfig.from_pretrained(narrow)
    own.update(do_sample=True, top_k=1, top_p=0.1, repetition_penalty=2.0)
    own.save_pretrained(narrow)
    first, second = (
        list(
            open_model(ModelSettings(model=str(model), backend="transformers")).complete(
                [ASK], Account()
            )
        )
        for model in (tiny_chat_model, narrow)
    )
    assert first == second
