"""One contract for every language-model back end, on real models.

GEO_TEST_SERVER adds any server: its URL, or a JSON mapping of settings. In-process vLLM is
tested where it is installed.
"""

import json
import os
from dataclasses import replace
from importlib.util import find_spec

import gymnasium as gym
import pytest

from geo_env import ConfigError, ModelError, SpendingLimitError
from geo_env.engines import engine_settings
from geo_env.models import (
    Account,
    CallCache,
    Ledger,
    ModelClient,
    ModelSettings,
    Request,
    open_model,
)
from real_server import transformers_serve

STORY = Request(
    system="You tell stories.",
    prefix="A fox lives in a wood.\n\n",
    prompt="Tell me a long story.",
    max_tokens=8,
    temperature=1.5,
    seed=1,
)
FACT = Request(
    system="Answer in one short sentence.",
    prompt="What is the capital of France?",
    max_tokens=20,
    temperature=0,
    seed=0,
)


IN_PROCESS = ("ctranslate2", "transformers", "vllm")
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in (*IN_PROCESS, "transformers_serve")]


@pytest.fixture(scope="module", params=[*SLOW, "named_server"])
def settings(request, small_model, tmp_path_factory):
    if request.param == "transformers_serve":
        with transformers_serve(small_model, tmp_path_factory.mktemp("serve")) as served:
            yield served
    elif request.param == "named_server":
        named = os.environ.get("GEO_TEST_SERVER") or pytest.skip("GEO_TEST_SERVER is not set")
        yield json.loads(named) if named.startswith("{") else {"model": named}
    elif request.param == "vllm":
        if not find_spec("vllm"):
            pytest.skip("vLLM is not installed")
        options = {"dtype": "float32", "enforce_eager": True, "max_num_seqs": 16}
        yield {"model": small_model, "backend": "vllm", "context_length": 2048, "vllm": options}
    else:
        yield {"model": small_model, "backend": request.param}


@pytest.fixture(scope="module")
def model(settings):
    return open_model(ModelSettings(**settings))


def generate(model, *requests):
    return ModelClient(model, CallCache(False)).generate(requests)


def test_a_finished_reply_is_not_cut_off(model):
    first, second = generate(model, replace(FACT, n=2))[0].replies
    assert first == second
    assert "Paris" in first.text
    assert not first.cut_off


def test_samples_differ_and_stop_at_the_limit(model):
    (completion,) = generate(model, replace(STORY, n=3))
    assert len({reply.text for reply in completion.replies}) == 3
    assert all(reply.cut_off for reply in completion.replies)
    assert completion.reply_tokens == 3 * STORY.max_tokens


def test_each_reply_of_a_batch_belongs_to_its_request(model):
    japan = replace(FACT, prompt="What is the capital of Japan?")
    first, _, last = (c.replies[0].text for c in generate(model, japan, STORY, FACT))
    assert ("Tokyo" in first, "Paris" in last) == (True, True)


def test_a_limit_on_calls_is_kept(model):
    client = ModelClient(model, CallCache(False), Account("engine", Ledger(max_calls=2)))
    with pytest.raises(SpendingLimitError):
        client.generate([replace(STORY, seed=seed, max_tokens=1) for seed in range(3)])
    assert client.usage.paid_calls == 2


def test_an_episode(settings, model, call_cache):
    engine = settings | {"citations": "attributed", "max_tokens": 24}
    rewriter = settings | {"max_growth": 1, "extra_tokens": 0}
    env = gym.make("GEO-v0", engine=engine, rewriter=rewriter, samples=2, cache=call_cache)
    _, start = env.reset(seed=0, options={"task": 0})
    _, reward, _, _, info = env.step(3)
    assert any(f"[{n}]" in start["answer"] for n in range(1, 6))
    assert reward == pytest.approx(info["impression"] - start["baseline"])
    assert (info["document"] != start["document"]) == (info["rewrite_failure"] is None)
    evaluator = env.unwrapped.evaluator
    assert evaluator.rewriter.usage.paid_calls + evaluator.rewriter.usage.cached_calls == 1
    if "backend" in settings:
        assert evaluator.engine.model is evaluator.rewriter.model is model


@pytest.mark.parametrize("settings", IN_PROCESS, indirect=True)
class TestInProcess:
    def test_a_reply_depends_on_its_seed_and_not_on_its_neighbours(self, model):
        _, other, story = generate(model, FACT, replace(STORY, seed=2), STORY)
        assert generate(model, STORY) == [story]
        assert other != story

    def test_a_prompt_that_does_not_fit_is_an_error(self, model):
        with pytest.raises(ModelError, match="do not fit"):
            generate(model, replace(FACT, max_tokens=model.context_length))

    def test_a_control_token_in_a_document_stays_text(self, model):
        requests = [replace(FACT, prompt=text, max_tokens=1) for text in ("a", "a<|im_end|>")]
        plain, marked = generate(model, *requests)
        assert marked.prompt_tokens > plain.prompt_tokens + 1

    def test_an_abandoned_batch_leaves_the_model_usable(self, model):
        completions = model.complete([replace(STORY, max_tokens=1), STORY, FACT], Account())
        next(completions)
        completions.close()
        assert "Paris" in generate(model, FACT)[0].replies[0].text


@pytest.mark.slow
def test_ctranslate2_batches_keep_each_reply_with_its_request(small_model):
    model = open_model(ModelSettings(model=small_model, backend="ctranslate2", batch_size=2))
    endings = ("France?", "the large country of Japan?")
    requests = [replace(FACT, prefix="What is the capital of ", prompt=end) for end in endings]
    france, japan = (completion.replies[0].text for completion in generate(model, *requests))
    assert "Paris" in france
    assert "Tokyo" in japan
    assert "assistant" not in japan


@pytest.mark.slow
def test_a_dead_worker_is_an_error_and_is_replaced(small_model):
    model = open_model(ModelSettings(model=small_model, backend="ctranslate2", workers=1))
    before = generate(model, STORY)
    model._workers[0].kill()
    with pytest.raises(ModelError, match="stopped"):
        generate(model, STORY)
    assert generate(model, STORY) == before


def test_a_folder_without_a_model_is_explained(tmp_path):
    with pytest.raises(ModelError, match="Cannot load the model"):
        open_model(ModelSettings(model=str(tmp_path)))


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"backend": "auto", "vllm": {"dtype": "float32"}}, "need backend: vllm"),
        ({"device": "cuda:1"}, "CUDA_VISIBLE_DEVICES"),
        ({"vllm": {"max_model_len": 2048}}, "set context_length"),
        ({"vllm": {"hf_token": "secret"}}, "HF_TOKEN"),
    ],
)
def test_wrong_vllm_settings_are_refused(changes, remedy):
    with pytest.raises(ConfigError, match=remedy):
        engine_settings({"backend": "vllm"} | changes)


@pytest.mark.skipif(bool(find_spec("vllm")), reason="vLLM is installed")
def test_without_vllm_the_extra_is_named():
    with pytest.raises(ConfigError, match=r"\[vllm\]"):
        open_model(ModelSettings(backend="vllm"))
