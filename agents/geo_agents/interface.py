"""The one interface of all agents."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

import gymnasium as gym
from gymnasium.vector import VectorEnv

from geo_env import ConfigError, Strategy
from geo_env.envs import StrategyEnv, TaskVectorEnv
from geo_env.plugins import check_methods

AGENT_FILE = "agent.json"
AGENT_FORMAT = ("geo-agent", 1)

EnvName = Literal["live", "sim", "replay", "edit"]
EVERYWHERE: tuple[EnvName, ...] = ("live", "sim", "replay", "edit")
# The shares that an agent reads while it plays. Only those are paid for on held-out tasks.
Reads = Literal["none", "baseline", "all"]
AnyEnv = gym.Env[Any, Any] | VectorEnv[Any, Any, Any]


class Agent(Protocol):
    """The interface of an agent, which needs only `act`.

    `geo_agents.train` also uses these methods, where an agent has them:

    - `explore(observation, info)` is called in place of `act`.
    - `update(observation, action, reward, next_observation, ended)` is called after every step.
    - `learn(envs, episodes)` takes the place of the whole loop.
    """

    def act(self, observation: Any, info: Mapping[str, Any]) -> Any:
        """Return the action to take."""


def check_agent(agent: Any, *methods: str) -> None:
    """Raise a ConfigError unless `act`, and those of `methods` that it has, can be called."""
    if not hasattr(agent, "act"):
        raise ConfigError(f"An agent has `act(observation, info)`, and {agent!r:.60} has not.")
    check_methods(agent, "act", *methods)


def strategy_env(env: AnyEnv) -> StrategyEnv:
    """The single environment inside any wrapper or vector form."""
    inner = getattr(env, "unwrapped", None)
    inner = inner.single if isinstance(inner, TaskVectorEnv) else inner
    if not isinstance(inner, StrategyEnv):
        raise ConfigError(
            "Give GEO-v0, GEO-Edit-v0, GEO-Sim-v0 or GEO-Replay-v0, from gym.make or from "
            "gym.make_vec in its default mode."
        )
    return inner


def observed_space(env: AnyEnv) -> gym.Space[Any]:
    """That of one episode, as it is outside any wrappers."""
    return env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space


def keeps_shape(env: AnyEnv) -> bool:
    """Whether each number of an observation can be taken to stand where the manual says."""
    return observed_space(env).shape == strategy_env(env).observation_space.shape


def action_of(strategy: Strategy, info: Mapping[str, Any]) -> int:
    """The action that applies a strategy of the pool. A rule that finds no edit stops."""
    if not info["layout"].fact_slots:
        return 1 + int(info["pool"].index(strategy))
    slot = info["state"].page.choose(strategy.genotype.edit)
    return 0 if slot is None else 1 + int(slot)
