import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import scripted
from geo_env import ConfigError
from mock_server import MockServer, engine_and_rewriter


@pytest.fixture
def make_vec(call_cache):
    def make(num_envs, **changes):
        world = {"engine": "scripted:Engine", "rewriter": "scripted:Rewriter", "metric": "word"}
        tasks = scripted.make_tasks()
        return gym.make_vec("GEO-v0", num_envs, dataset=tasks, cache=call_cache, **world | changes)

    return make


def test_one_episode_is_that_of_the_single_environment(make_vec, make_env):
    noisy = {"engine": "scripted:noisy_engine"}
    vector, single = make_vec(1, **noisy), make_env(**noisy)
    assert np.array_equal(vector.reset(seed=3)[0][0], single.reset(seed=3)[0])
    for action in (4, 4, 3):
        batched, plain = vector.step([action]), single.step(action)
        assert all(np.array_equal(a[0], b) for a, b in zip(batched[:4], plain[:4], strict=True))
        assert data_equivalence(batched[4]["state"][0], plain[4]["state"])


def test_an_ended_episode_begins_anew_on_the_next_step(make_vec):
    env = make_vec(2)
    env.reset(seed=0, options={"task": 0})
    _, rewards, ended, _, _ = env.step([0, 4])
    assert (rewards, ended.tolist()) == (pytest.approx([0, 0.2], abs=0.005), [True, False])
    observations, rewards, ended, _, info = env.step([4, 3])
    assert (rewards, ended.tolist()) == (pytest.approx([0, -0.1], abs=0.005), [False, False])
    assert [len(applied) for applied in info["applied"]] == [0, 2]
    assert env.action_masks().sum(axis=1).tolist() == [10, 8]
    assert observations in env.observation_space
    with pytest.raises(ConfigError, match="2 actions"):
        env.step([1])


def test_a_server_gets_the_requests_of_all_episodes_together(make_vec):
    everyone = threading.Barrier(8, timeout=30)

    def reply(body):
        everyone.wait()
        return engine_and_rewriter(body)

    with MockServer(reply) as server:
        model = {"model": server.url, "retries": 0}
        env = make_vec(8, engine=model, rewriter=model)
        env.reset(seed=0)
        env.step([1] * 8)
    assert (len(server.requests), server.most_at_once) == (24, 8)
