from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from geo_env.envs.episodes import Episode, Info, Observation
from geo_env.envs.live import GEOEnv
from geo_env.envs.rendering import render_state
from geo_env.errors import ConfigError


class GEOVectorEnv(VectorEnv[Observation, Any, Any]):
    """`gym.make_vec("GEO-v0", num_envs=N)`: episodes whose requests are sent together.

    It takes the arguments of `GEOEnv`. The episodes share one evaluator, so one seed and one
    budget. An episode that has ended begins anew on the next step, which ignores its action.
    """

    metadata = GEOEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, num_envs: int = 1, **arguments: Any) -> None:
        if num_envs < 1:
            raise ConfigError(f"num_envs is {num_envs}. Ask for at least 1.")
        self._env = GEOEnv(**arguments)
        self._rules, self.evaluator, self.pool = (
            self._env.rules,
            self._env.evaluator,
            self._env.pool,
        )
        self.num_envs, self.render_mode = num_envs, self._env.render_mode
        self.single_observation_space = self._env.observation_space
        self.single_action_space = self._env.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._episodes: list[Episode] = []

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        self._episodes = self._rules.begin(self.num_envs, self.np_random, seed, options)
        return self._observations(), self._infos()

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, Info]:
        if not self._episodes or np.shape(actions) != (self.num_envs,):
            raise ConfigError(f"Call reset() first, then step() with {self.num_envs} actions.")
        running = [i for i, episode in enumerate(self._episodes) if not episode.ended]
        episodes = [self._episodes[i] for i in running]
        advanced = iter(self._rules.advance(episodes, [actions[i] for i in running]))
        begun = iter(self._rules.begin(self.num_envs - len(running), self.np_random, None, None))
        self._episodes = [next(begun if e.ended else advanced) for e in self._episodes]
        rewards = np.array([episode.reward for episode in self._episodes])
        ended = np.array([episode.ended for episode in self._episodes])
        return self._observations(), rewards, ended, np.zeros_like(ended), self._infos()

    def action_masks(self) -> NDArray[np.bool_]:
        return np.array([self._rules.mask(episode) for episode in self._episodes])

    def render(self) -> Any:
        return tuple(render_state(e.state, self.evaluator.metric) for e in self._episodes)

    def close_extras(self, **kwargs: Any) -> None:
        self._env.close()

    def _observations(self) -> Observation:
        return np.stack([self._rules.observe(episode) for episode in self._episodes])

    def _infos(self) -> Info:
        infos: Info = {}
        for position, episode in enumerate(self._episodes):
            infos = self._add_info(infos, self._rules.info(episode), position)
        return infos
