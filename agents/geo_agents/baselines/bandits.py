"""Contextual bandits: a linear model of the next reward for each strategy, or for all edits."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from geo_agents.baselines.base import Baseline
from geo_agents.interface import AnyEnv, keeps_shape, observed_space, strategy_env
from geo_env import ConfigError
from geo_env.core.features import COMPARISONS
from geo_env.envs.edit_rules import slot_rows
from geo_env.settings import Settings
from geo_env.storage import read_arrays, write_arrays
from geo_env.surrogate.edit_critic import EDIT_INPUTS, edit_inputs

Array = NDArray[np.float64]

_FILE = "bandit.npz"
_FORMAT = ("geo-bandit", 1)
# A wrapper's observation of up to so many numbers is read whole, and a longer one is projected.
_MOST_KEPT = 160


class BanditSettings(Settings):
    """The settings of the two linear bandits."""

    exploration: NonNegativeFloat = 0.15
    """How much the bandit explores. It scales LinUCB's confidence bound and the spread of
    Thompson's samples, and should be about as large as the noise in a gain. In the edit world the
    default is 0.5.
    """
    ridge: PositiveFloat = 1.0
    """The strength of the ridge penalty on the linear model's weights. In the edit world, the
    default of `thompson` is 0.1.
    """
    dimensions: NonNegativeInt = 16
    """The embeddings in the observation are projected at random to this many numbers."""


class _LinearBandit(Baseline[BanditSettings]):
    """It looks one step ahead, and stops when no strategy promises more than 0."""

    settings_type = BanditSettings

    def explore(self, observation: Any, info: Mapping[str, Any]) -> int:
        """Return the action with the best predicted reward plus a bonus for uncertainty."""
        self.layout.require(info["layout"], f"This {self.kind} agent")
        contexts = self._contexts(observation)
        spread = np.sqrt(np.vecdot(np.matvec(self._covariances, contexts), contexts).clip(0))
        bonus = self.settings.exploration * self._bonus(spread)
        return _best(np.vecdot(self._weights, contexts) + bonus, info)

    def update(self, observation: Any, action: int, reward: float, after: Any, ended: bool) -> None:
        """Learn from one step's reward, by recursive least squares."""
        if action:
            contexts, model = self._contexts(observation), (action - 1) % len(self._weights)
            context = contexts[(action - 1) % len(contexts)]
            weights, covariance = self._weights[model], self._covariances[model]
            direction = covariance @ context
            step = direction / (1 + context @ direction)
            weights += step * (reward - weights @ context)
            covariance -= np.outer(step, direction)

    @abstractmethod
    def _bonus(self, spread: Array) -> Array: ...

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        return _best(np.vecdot(self._weights, self._contexts(observation)), info)

    def _contexts(self, observation: Any) -> Array:
        """Strategies have a model each and share a context. With edits it is the other way."""
        if not self._projection.size:
            return edit_inputs(slot_rows(observation), self.layout.fact_slots, observation[-1])
        return np.asarray(np.ravel(observation) @ self._projection + self._constant)[None]

    def _prepare(self, env: AnyEnv) -> None:
        single, reduced = strategy_env(env), self.settings.dimensions
        if single.settings.reward == "final" and single.settings.max_rewrites > 1:
            raise ConfigError(f'{self.kind} learns from each step\'s reward. Set reward="step".')
        if self.layout.fact_slots and keeps_shape(env):
            self._projection = self._constant = np.zeros(0)
            self._begin(1, EDIT_INPUTS)
            return
        if not isinstance(space := observed_space(env), gym.spaces.Box):
            raise ConfigError(f"{self.kind} reads an array of numbers. Add FlattenObservation.")
        width, arms = math.prod(space.shape), single.last_action
        if keeps_shape(env):
            kept = np.arange(single.task_features - COMPARISONS, single.task_features + arms + 2)
        else:
            kept = np.arange(width if width <= _MOST_KEPT else 0)
        size = reduced + len(kept) + 1
        self._projection = np.zeros((width, size))
        self._projection[:, :reduced] = self._rng.normal(size=(width, reduced)) / np.sqrt(
            reduced or 1
        )
        self._projection[kept] = np.eye(len(kept), size, reduced)
        self._constant = np.eye(size)[-1]
        self._begin(arms, size)

    def _begin(self, models: int, size: int) -> None:
        self._weights = np.zeros((models, size))
        self._covariances = np.tile(np.eye(size) / self.settings.ridge, (models, 1, 1))

    def _save_learned(self, folder: Path) -> None:
        arrays = {name: getattr(self, f"_{name}") for name in _ARRAYS}
        write_arrays(folder / _FILE, *_FORMAT, {}, arrays)

    def _restore_learned(self, folder: Path, learned: Any, device: str) -> None:
        with read_arrays(folder / _FILE, *_FORMAT) as saved:
            for name in _ARRAYS:
                setattr(self, f"_{name}", saved[name])


_ARRAYS = ("projection", "constant", "weights", "covariances")


class LinUCB(_LinearBandit):
    """A contextual bandit that explores by an upper confidence bound.

    It fits a linear model of each action's next reward, and stops when none promises a gain.
    """

    kind = "linucb"

    def _bonus(self, spread: Array) -> Array:
        return spread


class LinearThompson(_LinearBandit):
    """A contextual bandit that explores by sampling from its posterior.

    It fits a linear model of each action's next reward, and stops when none promises a gain.
    """

    kind = "thompson"

    def _bonus(self, spread: Array) -> Array:
        # A posterior sample of the weights matters only through its prediction.
        return spread * self._rng.normal(size=len(spread))


def _best(gains: Array, info: Mapping[str, Any]) -> int:
    return int(np.argmax(np.where(info["action_mask"], np.append(0, gains), -np.inf)))
