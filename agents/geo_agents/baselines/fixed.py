"""Agents that do not look at the task."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveInt

from geo_agents.baselines.base import Baseline, Options
from geo_agents.interface import AnyEnv, action_of, strategy_env
from geo_env import ConfigError, Strategy
from geo_env.settings import Settings


class DoNothing(Baseline[Settings]):
    """An agent that stops at once, and leaves the document as it is."""

    kind, settings_type = "nothing", Settings
    reads = "none"

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        return 0


class RandomAgent(Baseline[Settings]):
    """An agent that takes any allowed action at random, including stopping."""

    kind, settings_type = "random", Settings
    reads = "none"

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        return int(self._rng.choice(np.flatnonzero(info["action_mask"])))


class _Once(Baseline[Options]):
    """Applies one strategy, and stops."""

    reads = "none"
    action: int

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        if self.layout.fact_slots:
            return 0 if info["applied"] else action_of(info["pool"][self.action - 1], info)
        return self.action if info["action_mask"][self.action] else 0

    def _save_learned(self, folder: Path) -> int:
        return self.action

    def _restore_learned(self, folder: Path, learned: Any, device: str) -> None:
        self.action = int(learned)


class FixedSettings(Settings):
    """The settings of the agent `fixed`."""

    strategy: str
    """The name of the strategy that the agent applies."""


class Fixed(_Once[FixedSettings]):
    """An agent that applies the strategy named by `strategy` once, and stops."""

    kind, settings_type = "fixed", FixedSettings

    def _prepare(self, env: AnyEnv) -> None:
        names = [strategy.name for strategy in strategy_env(env).pool]
        if self.settings.strategy not in names:
            raise ConfigError(
                f"There is no strategy {self.settings.strategy!r}. Choose from {', '.join(names)}."
            )
        self.action = 1 + names.index(self.settings.strategy)


class BestFixedSettings(Settings):
    """The settings of the agent `best_fixed`."""

    tasks: PositiveInt | None = None
    """The best strategy is chosen on the first so many training tasks, or on all if unset."""


class BestFixed(_Once[BestFixedSettings]):
    """An agent that applies the strategy with the best mean gain on its training tasks, once.

    Making it tries every strategy on every task, for `engine_calls` calls.
    """

    kind, settings_type = "best_fixed", BestFixedSettings

    def _prepare(self, env: AnyEnv) -> None:
        survey = strategy_env(env).survey(self.settings.tasks, self._seed)
        self.action, self.engine_calls = 1 + survey.best, survey.engine_calls


@dataclass(frozen=True)
class OwnStrategy:
    """Applies a strategy once, wherever it stands in the pool."""

    strategy: Strategy

    def act(self, observation: Any, info: Mapping[str, Any]) -> int:
        if self.strategy not in info["pool"]:
            raise ConfigError("The agent's strategy is missing. Pass strategies=<its run folder>.")
        return 0 if info["applied"] else action_of(self.strategy, info)
