"""Wrappers that give any training loop the curves."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from numpy.typing import NDArray

from geo_env import ConfigError
from geo_env.envs import TaskEnv
from geo_env.envs.interface import Flags, Info
from geo_env.envs.vector import native_vector_env
from geo_env.wrappers.comparator import open_estimator, prefixes
from geo_env.wrappers.curves import RegretCurves
from geo_env.wrappers.events import EventWriter

LogDir = str | os.PathLike[str]


class _Observer:
    def __init__(
        self,
        env: TaskEnv,
        logdir: LogDir | RegretCurves,
        *,
        comparator: str | None = None,
        comparator_tasks: int | None = 8,
        probe_every: int = 5,
        replace: bool = False,
    ) -> None:
        self._estimator = open_estimator(env, comparator, comparator_tasks, probe_every)
        if not isinstance(logdir, RegretCurves):
            logdir = RegretCurves(EventWriter(Path(logdir).expanduser(), replace), *prefixes(env))
        self.curves = logdir
        self._regrets = np.zeros(0)

    def begin(self, count: int, where: Flags | None = None) -> None:
        if where is None or len(self._regrets) != count:
            self._regrets = np.zeros(count)
        else:
            self._regrets[where] = 0

    def step(self, infos: Info, ended: Flags) -> None:
        """`infos` has a sequence for each key."""
        self._regrets += infos.get("regret", 0)
        if "filtered" in infos:  # such an episode has cost calls, and has no gain
            filtered = ended & np.asarray(infos["filtered"])
            self.curves.engine_calls += int(np.sum(infos["engine_calls"], where=filtered))
            ended = ended & ~filtered
        done = np.flatnonzero(ended).tolist()
        regrets = self._regrets[done].tolist() if "regret" in infos else [None] * len(done)
        self._regrets[done] = 0
        if self._estimator and done:
            regrets = self._estimator.regrets([infos["state"][i] for i in done])
        for i, regret in zip(done, regrets, strict=True):
            gain = float(infos["impression"][i] - infos["baseline"][i])
            self.curves.add(gain, int(infos["engine_calls"][i]), regret)

    def close(self) -> None:
        self.curves.close()


class RegretLogger(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A wrapper that logs each episode's gain and regret to TensorBoard.

    Two options matter where regret must be estimated, as on `GEO-v0`:

    - `comparator` names the strategy to compare with. By default it is the best on the first
      `comparator_tasks` (8) tasks, which are tried at once, outside the budget.
    - `probe_every` (5) is the number of episodes between two probes of that strategy.

    `GEO-Text-v0` has no strategy to compare with, so only its gain is logged.
    """

    def __init__(self, env: gym.Env[Any, Any], logdir: LogDir, **options: Any) -> None:
        if not isinstance(single := getattr(env, "unwrapped", None), TaskEnv):
            raise ConfigError("Give what gym.make returns. For make_vec, use VectorRegretLogger.")
        gym.utils.RecordConstructorArgs.__init__(self, logdir=logdir, **options)
        super().__init__(env)
        self._observer = _Observer(single, logdir, **options)
        self.curves = self._observer.curves

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Begin an episode in the wrapped environment."""
        result = self.env.reset(seed=seed, options=options)
        self._observer.begin(1)
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]:
        """Take a step, and log the episode if it ends."""
        *_, terminated, truncated, info = result = self.env.step(action)
        infos = {key: [value] for key, value in info.items()}
        self._observer.step(infos, np.array([terminated or truncated]))
        return result

    def close(self) -> None:
        """Write the last point, and close the environment."""
        self._observer.close()
        super().close()


class VectorRegretLogger(VectorWrapper):
    """The form of `RegretLogger` for what `gym.make_vec` returns.

    After every step, `on_step` is called with the curves.
    """

    def __init__(
        self,
        envs: VectorEnv[Any, Any, Any],
        logdir: LogDir | RegretCurves,
        on_step: Callable[[RegretCurves], None] | None = None,
        **options: Any,
    ) -> None:
        self._observer = _Observer(native_vector_env(envs).single, logdir, **options)
        super().__init__(envs)
        self.curves, self._on_step = self._observer.curves, on_step

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Begin episodes in the wrapped environment."""
        where = (options or {}).get("reset_mask")  # an inner wrapper may remove it
        result = self.env.reset(seed=seed, options=options)
        self._observer.begin(self.num_envs, where)
        return result

    def step(self, actions: Any) -> tuple[Any, Any, NDArray[Any], NDArray[Any], Info]:
        """Take a step in every episode, and log those that end."""
        *_, terminated, truncated, infos = result = self.env.step(actions)
        self._observer.step(infos.get("final_info", infos), terminated | truncated)
        if self._on_step:
            self._on_step(self.curves)
        return result

    def close(self, **kwargs: Any) -> None:
        """Write the last point, and close the environment."""
        self._observer.close()
        super().close(**kwargs)
