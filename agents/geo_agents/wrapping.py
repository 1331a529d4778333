"""Gymnasium's wrappers, as the training loops meet them."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorObservationWrapper, VectorWrapper
from gymnasium.vector.utils import iterate

from geo_env import ConfigError
from geo_env.envs.vector import native_vector_env


def wrappers_of(env: Any) -> list[Any]:
    """From the innermost outwards."""
    return [*wrappers_of(env.env), env] if isinstance(env, gym.Wrapper | VectorWrapper) else []


def is_transformed(env: gym.Env[Any, Any]) -> bool:
    """Whether an agent sees or acts otherwise than in the bare environment."""
    kinds = gym.ObservationWrapper | gym.ActionWrapper
    changed = env.observation_space != env.unwrapped.observation_space
    return changed or any(isinstance(wrapper, kinds) for wrapper in wrappers_of(env))


class SameStep(VectorWrapper):
    """Makes a native vector form, and the wrappers around it, reset in the same step."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self._native, wrappers = native_vector_env(envs), wrappers_of(envs)
        if any(isinstance(each, gym.wrappers.vector.DictInfoToList) for each in wrappers):
            raise ConfigError("Training reads the batched info. Leave DictInfoToList out.")
        super().__init__(envs)
        self._native.metadata["autoreset_mode"] = AutoresetMode.SAME_STEP
        self._observers = [each for each in wrappers if isinstance(each, VectorObservationWrapper)]
        # Wrappers note the mode when they are made, as RecordEpisodeStatistics does.
        for notes in (vars(each) for each in wrappers if each not in self._observers):
            stale = [name for name, value in notes.items() if isinstance(value, AutoresetMode)]
            notes |= dict.fromkeys(stale, AutoresetMode.SAME_STEP)

    def step(self, actions: Any) -> Any:
        *_, terminated, truncated, infos = result = self.env.step(actions)
        if self._observers and (ended := terminated | truncated).any():
            infos["final_obs"][ended] = self._observed(infos["final_obs"], ended)[ended]
        return result

    def _observed(self, last: Any, ended: Any) -> Any:
        """Observation wrappers take whole batches, and leave `final_obs` as it is."""
        native = self._native
        rows = list(iterate(native.observation_space, native.episodes.observations()))
        space = native.single_observation_space
        empty: Any = gym.vector.utils.create_empty_array(space, self.num_envs)
        rows = [last[i] if ended[i] else row for i, row in enumerate(rows)]
        batch = gym.vector.utils.concatenate(space, rows, empty)
        for wrapper in self._observers:
            batch = wrapper.observations(batch)
        return np.fromiter(iterate(self.observation_space, batch), dtype=object)
