"""A deep copy or a pickle goes on as its original would, on every engine and back end."""

import copy
import pickle
import subprocess
import sys
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import geo_env
import scripted
from geo_agents import LMCritic
from geo_env import ConfigError, SpendingLimitError, TextReward, load_tasks
from geo_env.models import Account, CallCache
from geo_env.models.ledger import Ledger
from geo_training.config import load_config
from geo_training.world import World
from mock_server import MockServer, engine_and_rewriter

KEY = "sk-only-in-the-environment"
ENCODER = "geo_env.synthetic.noisy:WordEncoder"
TASKS = scripted.make_tasks()[:3]


def unpickled(original):
    return pickle.loads(pickle.dumps(original))


both_ways = pytest.mark.parametrize("copied", [copy.deepcopy, unpickled])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("MOCK_KEY", KEY)
    with MockServer(engine_and_rewriter) as running:
        running.key, running.settings = KEY, {"model": running.url, "api_key_env": "MOCK_KEY"}
        yield running


@pytest.fixture
def vllm(monkeypatch):
    """A stand-in, whose reply depends on the seed."""
    vllm = MagicMock(__spec__=ModuleSpec("vllm", None), VLLMError=RuntimeError)
    for module in ("vllm", "vllm.exceptions", "vllm.sampling_params", "vllm.lora.request"):
        monkeypatch.setitem(sys.modules, module, vllm)
    vllm.SamplingParams, engine = dict, vllm.LLM.return_value.llm_engine

    def step():
        name, _, sampling = engine.add_request.call_args_list.pop()[0]
        sample = MagicMock(token_ids=[300 + sampling["seed"] % 100], finish_reason="stop")
        return [MagicMock(request_id=name, outputs=[sample])]

    engine.step = step
    return vllm


@pytest.fixture(
    params=["extractive", "calibrated", "server", "ctranslate2", "transformers", "vllm"]
)
def engine(request, tiny_chat_model):
    if request.param in ("extractive", "calibrated"):
        return request.param
    if request.param == "server":
        return request.getfixturevalue("server").settings
    if request.param == "vllm":
        request.getfixturevalue("vllm")
    return {"model": tiny_chat_model, "backend": request.param, "max_tokens": 6}


def text_env(engine, cache=False):
    return gym.make("GEO-Text-v0", dataset=TASKS, engine=engine, samples=2, cache=cache)


def carry_on(env):
    """The rewards and answers of a further step, and of a new episode."""
    _, reward, *_, info = env.step("Bread rises since yeast makes gas.")
    following = env.reset()[1]
    return reward, info["answer"], following["task_id"], following["baseline"], following["answer"]


@both_ways
def test_an_episode_goes_on_with_every_engine(engine, copied):
    env, untouched = text_env(engine), text_env(engine)
    for each in (env, untouched):
        each.reset(seed=1)
    assert carry_on(copied(env)) == carry_on(env) == carry_on(untouched)


@both_ways
def test_a_text_reward_goes_on_with_every_engine(engine, copied):
    reward = TextReward(dataset=TASKS, engine=engine, samples=2, cache=False)
    asked = {"completions": ["Yeast makes gas.", "Flour is fine."], "task_id": [TASKS[0].id] * 2}
    reward(**asked)
    other = copied(reward)
    assert (other(**asked), other.__name__) == (reward(**asked), "geo_gain")


@both_ways
@pytest.mark.parametrize(
    "changes",
    [
        {"fidelity": "reject", "observe_document": True, "competition": 1},
        {"retriever": "bm25"},
        {"retriever": ENCODER},
        {"rewriter": "editor", "dataset": "builtin-facts", "engine": "calibrated"},
    ],
)
def test_the_live_environments_options_go_along(changes, copied, server, call_cache):
    models = {"engine": server.settings, "rewriter": server.settings, "encoder": ENCODER}
    env = gym.make("GEO-v0", **{"dataset": TASKS, "cache": call_cache} | models | changes)
    env.reset(seed=0)
    env.step(1)
    ours, theirs = (each.step(2) for each in (copied(env), env))
    assert data_equivalence(ours[:4], theirs[:4], exact=True)
    assert ours[4]["document"] == theirs[4]["document"]


@both_ways
@pytest.mark.parametrize("packaged", [True, False])
def test_rivals_go_on(packaged, copied, call_cache):
    texts = {} if packaged else {"dataset": load_tasks("builtin-facts")[:2], "cache": call_cache}
    env = geo_env.parallel_env(**texts)
    _, infos = env.reset(seed=0)
    env.step({agent: np.flatnonzero(info["action_mask"])[-1] for agent, info in infos.items()})
    actions = dict.fromkeys(env.agents, 1)
    ours, theirs = ((*each.step(actions)[:4], each.reset()[0]) for each in (copied(env), env))
    assert data_equivalence(ours, theirs, exact=True)


@both_ways
def test_a_language_model_as_the_simulators_critic(copied, tiny_model):
    critic = LMCritic(tiny_model, seed=3, head_width=4)
    env = gym.make("GEO-Sim-v0", dataset=TASKS, critic=critic, encoder=ENCODER, cache=False)
    env.reset(seed=0)
    for task in range(2):
        other = copied(env)
        for each in (other, env):
            each.reset(options={"task": task})
        assert other.step(2)[1] == env.step(2)[1] != 0
    assert critic.backbone.lm.lm_head.weight.detach().numpy()[0].tobytes() not in pickle.dumps(env)


@both_ways
@pytest.mark.parametrize("backend", ["ctranslate2", "transformers"])
def test_a_loaded_model_is_shared_and_not_copied(backend, copied, tiny_chat_model):
    env = text_env({"model": tiny_chat_model, "backend": backend, "max_tokens": 6})
    env.reset(seed=0)
    assert copied(env).unwrapped.evaluator.engine.model is env.unwrapped.evaluator.engine.model
    assert len(pickle.dumps(env)) < 20_000


def test_another_process_loads_the_weights_when_it_needs_them(tiny_chat_model):
    env = text_env({"model": tiny_chat_model, "backend": "transformers", "max_tokens": 6})
    env.reset(seed=0)
    program = (
        "import pickle, sys; env = pickle.load(sys.stdin.buffer); "
        "assert '_network' not in vars(env.unwrapped.evaluator.engine.model); "
        "pickle.dump(env.step('Yeast makes gas.')[4]['answer'], sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(env), capture_output=True, check=True
    )
    assert pickle.loads(done.stdout) == env.step("Yeast makes gas.")[4]["answer"]


def test_the_key_stays_out_of_a_pickle_and_is_read_again(server, monkeypatch):
    env = text_env(server.settings)
    env.reset(seed=0)
    stored = pickle.dumps(env)
    assert KEY.encode() not in stored
    monkeypatch.delenv("MOCK_KEY")
    with pytest.raises(ConfigError, match="MOCK_KEY, which is not set"):
        pickle.loads(stored)


@both_ways
@pytest.mark.parametrize("on_disk", [True, False])
def test_neither_pays_again_even_if_the_copy_is_closed(on_disk, copied, server, tmp_path):
    env = text_env(server.settings, on_disk and tmp_path)
    env.reset(seed=0)
    for each in (copied(env), env):
        each.reset(seed=0)
        each.close()
    assert len(server.requests) == 1


def test_a_pickled_cache_stays_in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (cache := CallCache("calls")).put("key", 1)
    stored = pickle.dumps(cache)
    monkeypatch.chdir(tmp_path / "calls")
    assert pickle.loads(stored).get("key") == 1


@pytest.mark.parametrize("workers", [None, 2])
def test_copies_together_keep_a_runs_limit(workers, server, task_file, tmp_path):
    changes = [f"dataset={task_file}", f"engine={server.url}", "engine.api_key_env=MOCK_KEY"]
    world = World(
        load_config("default", [*changes, "cache=false", "max_paid_calls=2"]), None, workers
    )
    with world.journaled(tmp_path / "resume"):
        env = text_env(world.engine(), world.cache)
        env.reset(seed=0)
        for far in (unpickled(env), unpickled(unpickled(env))):
            far.reset(seed=0)
            with pytest.raises(SpendingLimitError, match=r"Use copy\.deepcopy"):
                far.reset(seed=1)
        copy.deepcopy(env).reset(seed=1)
        with pytest.raises(SpendingLimitError, match="Raise max_paid_calls"):
            env.reset(seed=2)
    assert len(server.requests) == 2


@pytest.mark.parametrize("limits", [{"max_tokens": 99}, {"within": Ledger(max_calls=9)}])
def test_no_kind_of_limit_is_doubled_by_a_pickle(limits):
    with pytest.raises(SpendingLimitError, match="from a pickle"):
        unpickled(Account("mine", Ledger(**limits))).charge()
