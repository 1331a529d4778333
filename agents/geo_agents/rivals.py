"""One owner's view of `geo_env.parallel_env()`, for libraries that train a single agent."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from geo_agents.interface import Agent
from geo_env import ConfigError
from geo_env.envs.interface import Flags, Info

if TYPE_CHECKING:
    from geo_env.envs.parallel import ParallelEditEnv


class AmongRivals(gym.Env[Any, Any]):
    """A Gymnasium environment for the owner of each task's target, whose rivals edit too.

    `adopters` rivals, drawn for each episode, follow the agent `rival`. The others leave their
    pages alone. By default all follow it. The step on which the owner stops pays for all that
    the rivals still do.
    """

    def __init__(self, env: "ParallelEditEnv", rival: Agent, adopters: int | None = None) -> None:
        if adopters is not None and adopters < 0:
            raise ConfigError(f"adopters is {adopters}. Give a number of rivals, from 0.")
        self.env, self._rival, self._count = env, rival, adopters
        self.observation_space = env.observation_space(env.possible_agents[0])
        self.action_space = env.action_space(env.possible_agents[0])

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Begin an episode, and draw the rivals that will edit in it."""
        super().reset(seed=seed)
        self._observations, self._infos = self.env.reset(seed, options)
        self._owner = self.env.agents[self.env.task.target]
        others = [agent for agent in self.env.agents if agent != self._owner]
        self._adopters = self.np_random.permutation(others)[: self._count].tolist()
        return self._observations[self._owner], self._infos[self._owner]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """Take the owner's action together with those of the rivals."""
        reward = self._advance(action)
        while self.env.agents and not action:
            reward += self._advance(0)
        ended = not self.env.agents
        return self._observations[self._owner], reward, ended, False, self._infos[self._owner]

    def action_masks(self) -> Flags:
        """Return a flag for each action, which is true if the action is allowed."""
        return np.array(self._infos[self._owner]["action_mask"], bool)

    def close(self) -> None:
        """Close the multi-agent environment."""
        self.env.close()

    def _advance(self, action: Any) -> float:
        actions = dict.fromkeys(self.env.agents, 0) | {self._owner: action}
        for agent in self._adopters:
            if self._infos[agent]["action_mask"][1:].any():
                actions[agent] = self._rival.act(self._observations[agent], self._infos[agent])
        self._observations, rewards, _, _, self._infos = self.env.step(actions)
        return rewards[self._owner]
