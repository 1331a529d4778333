"""Train any agent, and measure it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from geo_agents.interface import Agent, action_of, check_agent
from geo_agents.wrapping import SameStep, is_transformed
from geo_env import ConfigError, EditEnv, FilteredError, Strategy
from geo_env.core.filtering import all_refused
from geo_env.envs import TaskEnv
from geo_env.envs.interface import Episodes, Info
from geo_env.envs.vector import native_vector_env
from geo_env.plugins import check_methods


def train(agent: Agent, envs: VectorEnv[Any, Any, Any], episodes: int, seed: int = 0) -> None:
    """Train an agent for so many episodes on what `gym.make_vec` returned.

    The last step may end a few more. An agent with a `learn` of its own uses its own seed.
    """
    native = native_vector_env(envs)
    if hasattr(agent, "learn"):
        check_methods(agent, "learn")
        agent.learn(envs, episodes)
        return
    check_agent(agent, "explore", "update")
    envs = SameStep(envs)
    choose, update = getattr(agent, "explore", agent.act), getattr(agent, "update", None)
    observations = _rows(envs, envs.reset(seed=seed)[0])
    while episodes > 0:
        actions = [choose(o, native.episodes[i].info()) for i, o in enumerate(observations)]
        batched, rewards, ended, truncated, infos = envs.step(actions)
        following = _rows(envs, batched)
        if update:
            for i, action in enumerate(actions):
                if truncated[i]:  # a filtered step has no reward to learn from
                    continue
                after = infos["final_obs"][i] if ended[i] else following[i]
                update(observations[i], action, float(rewards[i]), after, bool(ended[i]))
        observations, episodes = following, episodes - int((ended | truncated).sum())


class Step(NamedTuple):
    action: Any
    observation: Any
    reward: Any
    terminated: bool
    truncated: bool
    info: Info


def prepare(agent: Agent, env: gym.Env[Any, Any]) -> TaskEnv:
    """Return the bare environment, after showing it to an agent that looks into its own."""
    if not isinstance(single := getattr(env, "unwrapped", None), TaskEnv):
        raise ConfigError('Give what gym.make returns, as for "GEO-v0".')
    check_agent(agent)
    if hasattr(agent, "look_into"):
        agent.look_into(single)
    return single


def steps(agent: Agent, env: gym.Env[Any, Any], observation: Any, info: Info) -> list[Step]:
    """Play on to the end of the episode, through any wrappers."""
    taken: list[Step] = []
    while not (taken and (taken[-1].terminated or taken[-1].truncated)):
        action = agent.act(observation, info)
        action = action_of(action, info) if isinstance(action, Strategy) else action
        taken.append(Step(action, *env.step(action)))
        observation, info = taken[-1].observation, taken[-1].info
    return taken


def play(agent: Agent, env: gym.Env[Any, Any], tasks: Sequence[int], seed: int = 0) -> Episodes:
    """Play one whole episode on each of the tasks at these positions, and return them.

    The episodes advance together, so that their model calls are batched.
    """
    single, rng = prepare(agent, env), np.random.default_rng(seed)
    single.rules.restart(seed)
    episodes = single.rules.begin_many(np.array(tasks), rng)
    while not episodes.ended.all():
        actions: list[Any] = [0] * len(tasks)
        for i in np.flatnonzero(~episodes.ended).tolist():
            actions[i] = agent.act(episodes[i].observation(), info := episodes[i].info())
            if isinstance(actions[i], Strategy) and isinstance(single, EditEnv):
                actions[i] = action_of(actions[i], info)
            if not isinstance(actions[i], Strategy):
                single.check_action(actions[i])
        episodes = episodes.advance(actions, rng)
    return episodes


def evaluate(agent: Agent, env: gym.Env[Any, Any], seed: int = 0) -> NDArray[np.float64]:
    """Play every task of an environment once, and return the agent's gain on each.

    A live engine scores the final texts on fresh samples. Elsewhere the gain is the expected one.
    With one seed, all agents meet the same baselines and rewrites. The gain is NaN where the
    engine's content filter refused a prompt.
    """
    tasks = range(len(getattr(env.unwrapped, "tasks", ())))
    if tasks and is_transformed(env):
        gains = _gains_through_wrappers(agent, env, seed)
    else:
        gains = play(agent, env, tasks, seed).fair_gains()
    if np.isnan(gains).all():
        raise all_refused("tasks")
    return gains


def _gains_through_wrappers(agent: Agent, env: gym.Env[Any, Any], seed: int) -> NDArray[np.float64]:
    """One episode at a time, since a wrapper may remember the steps before."""
    single, gains = prepare(agent, env), []
    for task in range(len(single.tasks)):
        try:
            observation, info = env.reset(seed=None if task else seed, options={"task": task})
        except FilteredError:
            gains.append(np.nan)
            continue
        steps(agent, env, observation, info)
        gains.append(single.episode.fair_gain())
    return np.array(gains)


def _rows(envs: VectorEnv[Any, Any, Any], observations: Any) -> list[Any]:
    return list(gym.vector.utils.iterate(envs.observation_space, observations))
