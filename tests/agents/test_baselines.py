"""One contract for all agents, and that the learners learn."""

import gymnasium as gym
import numpy as np
import pytest

import geo_agents
from geo_agents import DQN, PPO, BestFixed, Fixed, LinUCB, MaskablePPO
from geo_env import ConfigError
from runs import BASELINES


@pytest.fixture
def sim(recording):
    return {"id": "GEO-Sim-v0", "recording": recording, "critic": "scripted:Critic"}


def trained(kind, envs, episodes=40):
    agent = BASELINES[kind](envs, seed=1, **{"strategy": "fluency"} if kind == "fixed" else {})
    geo_agents.train(agent, envs, episodes)
    return agent


@pytest.mark.parametrize("kind", BASELINES)
def test_an_agent_trains_reloads_and_moves_between_environments(
    kind, sim, recording, make_env, tmp_path
):
    agent = trained(kind, gym.make_vec(num_envs=4, **sim))
    again = trained(kind, gym.make_vec(num_envs=4, **sim))
    agent.save(tmp_path)
    loaded = geo_agents.load(tmp_path)
    assert type(loaded) is type(agent)
    for env in (gym.make(**sim), gym.make("GEO-Replay-v0", recording=recording), make_env()):
        first, *others = (geo_agents.evaluate(a, env).tolist() for a in (agent, loaded, again))
        assert others == [first, first]
    with pytest.raises(ConfigError, match="made with the pool"):
        loaded.act(*make_env(strategies=make_env().pool[::-1]).reset())
    with pytest.raises(ConfigError, match="made with the observe_document"):
        loaded.act(*make_env(observe_document=True).reset())
    with pytest.raises(ConfigError, match="explorashun"):
        geo_agents.train(type(agent)(make_env(), explorashun=1), gym.make_vec(**sim), 1)


def test_fixed_agents_apply_their_strategy_once(sim):
    env = gym.make(**sim)
    gains = geo_agents.evaluate(Fixed(env, strategy="easy_to_understand"), env)
    assert gains[:2] == pytest.approx([-0.1, 0.2])
    best = BestFixed(env)  # of the 19 tasks, 10 are on law
    assert (best.action, best.engine_calls) == (4, 190)
    with pytest.raises(ConfigError, match="Choose from keyword_stuffing"):
        Fixed(env, strategy="shouting")


@pytest.mark.parametrize("kind", ["random", "linucb", "thompson", "maskable_ppo"])
def test_agents_that_know_the_mask_keep_to_it(kind, sim):
    agent, env = trained(kind, gym.make_vec(num_envs=4, **sim)), gym.make(**sim)
    observation, info = env.reset(seed=0)
    info["action_mask"] = np.isin(np.arange(10), [0, 7])
    assert {agent.act(observation, info) for _ in range(20)} <= {0, 7}


def test_linucb_is_ridge_regression(sim):
    env = gym.make(**sim)
    agent, (observation, _) = LinUCB(env, ridge=2.0, dimensions=0), env.reset(seed=0)
    for reward in (0.1, 0.3):
        agent.update(observation, 2, reward, observation, False)
    context = np.append(observation[-19:], 1)
    length = context @ context
    assert agent._weights[1] @ context == pytest.approx(0.4 * length / (2 + 2 * length))


def test_mistakes_are_named(sim, tmp_path):
    with pytest.raises(ConfigError, match="untrained"):
        PPO(gym.make(**sim)).save(tmp_path)
    with pytest.raises(ConfigError, match="make_vec"):
        geo_agents.train(DQN(gym.make(**sim)), gym.make(**sim), 1)
    with pytest.raises(ConfigError, match='reward="step"'):
        LinUCB(gym.make(**sim, reward="final"))
    agent = MaskablePPO(gym.make(**sim))
    geo_agents.train(agent, gym.make_vec(num_envs=2, **sim), 4)
    with pytest.raises(ConfigError, match="num_envs=2"):
        geo_agents.train(agent, gym.make_vec(num_envs=3, **sim), 4)
