import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

from geo_agents import AmongRivals, RandomAgent, Swap
from geo_env import ConfigError, Task, load_tasks, parallel_env, predict_shares
from geo_env.engines.calibrated.model import CalibratedModel
from geo_env.surrogate.readings import PackagedEngine, sentences_of


def random_actions(infos, rng):
    return {agent: rng.choice(np.flatnonzero(info["action_mask"])) for agent, info in infos.items()}


@pytest.mark.filterwarnings("error")
def test_it_passes_pettingzoos_own_tests():
    parallel_api_test(parallel_env())
    parallel_seed_test(parallel_env)


def test_by_default_it_needs_no_model(tmp_path):
    script = """if True:
        import sys, geo_env
        env = geo_env.parallel_env()
        infos = env.reset(seed=0)[1]
        env.step({agent: info["action_mask"].nonzero()[0][-1] for agent, info in infos.items()})
        assert not {"torch", "ctranslate2", "transformers"} & set(sys.modules)
    """
    bare = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1", "GEO_CACHE": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | bare, check=True)
    assert not list(tmp_path.iterdir())


def test_the_packaged_readings_are_whole_and_those_of_the_shipped_engine():
    """If this fails, run benchmarks/package_readings.py."""
    engine = PackagedEngine()
    assert engine.probe_digest == CalibratedModel.load().digest("probe")
    for task in load_tasks("builtin-facts"):
        sentences = sentences_of(task)
        assert len(engine.readings(task.query, sentences)) == len(sentences)


def test_all_are_paid_their_change_of_share_in_one_answer(call_cache):
    env, rng = parallel_env(), np.random.default_rng(0)
    _, infos = env.reset(seed=0, options={"task": 5})
    dealt = [info["state"].task.facts for info in infos.values()]
    assert sorted(fact for facts in dealt for fact in facts) == sorted(env.task.facts)
    assert sorted(map(len, dealt)) == [1, 1, 2, 2, 2]
    totals, steps = np.zeros(5), 0
    while env.agents:
        _, rewards, _, _, infos = env.step(random_actions(infos, rng))
        totals, steps = totals + list(rewards.values()), steps + 1
    before = predict_shares(env.task.query, env.task.sources, cache=call_cache)
    pages = [info["document"] for info in infos.values()]
    after = predict_shares(env.task.query, pages, cache=call_cache)
    assert totals == pytest.approx(np.subtract(after, before), abs=0.01)
    assert (totals.sum(), abs(totals).max() > 0.02) == (pytest.approx(0, abs=1e-6), True)
    assert env.evaluator.tally.engine_calls <= 1 + steps


@pytest.mark.parametrize("reward", ["step", "final"])
def test_an_owner_who_has_stopped_still_loses_to_a_rivals_edit(reward, call_cache):
    task = Task("t", "tides", ("Tides rise daily.", "Tides fall daily."), 0, ("A b.", "C d."))
    wide = Task("u", "moon", ("One.", "Two.", "Three."), 0, ("Four.",))

    class LongestWins:
        name = "longest wins"

        def answer(self, requests):
            winners = (np.argmax(list(map(len, request.sources))) for request in requests)
            return [[f"The tide comes twice [{n + 1}]."] for n in winners]

    env = parallel_env([task, wide], engine=LongestWins(), cache=call_cache, reward=reward)
    env.reset(seed=0, options={"task": 0})
    assert (env.agents, len(env.possible_agents)) == (["source_1", "source_2"], 3)
    _, first, ended, _, infos = env.step({"source_1": 0, "source_2": 1})
    assert not any(ended.values())
    assert infos["source_1"]["action_mask"].sum() == 1
    _, second, ended, _, _ = env.step({"source_1": 1, "source_2": 0})
    paid, unpaid = (first, second) if reward == "step" else (second, first)
    assert (paid, unpaid) == ({"source_1": -1, "source_2": 1}, {"source_1": 0, "source_2": 0})
    assert all(ended.values())
    assert not env.agents


def test_mistakes_are_named_and_change_nothing():
    env = parallel_env(render_mode="ansi")
    with pytest.raises(ConfigError, match="reset"):
        env.step({})
    env.reset(seed=0)
    before, stop = env.render(), dict.fromkeys(env.agents, 0)
    for wrong in ({"source_1": 0}, stop | {"source_9": 0}, stop | {"source_2": 17}, [0] * 5):
        with pytest.raises(ConfigError, match="source_"):
            env.step(wrong)
    assert env.render() == before
    with pytest.raises(ConfigError, match="from 0 to 191"):
        env.reset(options={"task": 192})


def test_one_owner_gains_alone_and_less_among_rivals():
    swap = Swap(gym.make("GEO-Edit-v0"))

    def gain(adopters):
        env, total = AmongRivals(parallel_env(), swap, adopters), 0
        for task in range(30):
            (observation, info), ended, paid = (
                env.reset(seed=task, options={"task": task}),
                False,
                0,
            )
            while not ended:
                observation, reward, ended, _, info = env.step(swap.act(observation, info))
                paid += reward
            assert paid == pytest.approx(info["impression"] - info["baseline"])
            total += paid
        return total / 30

    assert gain(0) > 0.02 + gain(4)
    check_env(AmongRivals(parallel_env(), swap), skip_render_check=True)
    noisy = AmongRivals(parallel_env(), RandomAgent(gym.make("GEO-Edit-v0")))
    noisy.reset(seed=0)
    assert noisy.step(0)[2]
