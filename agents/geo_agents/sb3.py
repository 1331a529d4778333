"""A vector environment of `gym.make_vec` as Stable-Baselines3 wants it."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from geo_agents.interface import strategy_env
from geo_agents.wrapping import SameStep
from geo_env import ConfigError
from geo_env.envs.vector import native_vector_env


class SB3VecEnv(VecEnv):
    """Adapts what `gym.make_vec` returns to Stable-Baselines3.

    It keeps the batching, which `DummyVecEnv` would undo. It makes `envs` reset in the same step.
    """

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self.envs, self._native, self._single = envs, native_vector_env(envs), strategy_env(envs)
        self._stepping = SameStep(envs)
        self.episodes_ended = 0
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        """Begin all episodes anew, and return their observations."""
        observations, infos = self.envs.reset(seed=self._seeds[0], options=self._options[0])
        self.reset_infos = self._by_episode(infos)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Any) -> None:
        """Note the actions for the next `step_wait`."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Take the noted actions, and return the observations, rewards, ends and infos."""
        observations, rewards, terminated, truncated, infos = self._stepping.step(self._actions)
        ended, rows = terminated | truncated, self._by_episode(infos.get("final_info", infos))
        for i in np.flatnonzero(ended):
            rows[i]["terminal_observation"] = infos["final_obs"][i]
            rows[i]["TimeLimit.truncated"] = bool(truncated[i])  # SB3 then bootstraps
            if "episode" in infos:  # from RecordEpisodeStatistics, for SB3's own log
                rows[i]["episode"] = {key: each[i] for key, each in infos["episode"].items()}
        self.episodes_ended += int(ended.sum())
        return observations, rewards.astype(np.float32), ended, rows

    def close(self) -> None:
        """Close the vector environment."""
        self.envs.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return an attribute of the shared environment, once for each episode."""
        return [getattr(self._single, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Raise `ConfigError`, since the episodes share one environment."""
        raise ConfigError("The episodes share one environment. Pass settings to gym.make_vec.")

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        """Call a method that gives a result for each episode: `action_masks` or `render`."""
        results = getattr(self._native, method_name)(*method_args, **keywords)
        return [results[i] for i in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        """Return false for each episode, since none has a wrapper of its own."""
        return [False for _ in self._get_indices(indices)]

    def _by_episode(self, infos: dict[str, Any]) -> list[dict[str, Any]]:
        keys = [key for key in infos if not key.startswith("_")]
        return [
            dict(zip(keys, row, strict=True)) for row in zip(*map(infos.get, keys), strict=True)
        ]
