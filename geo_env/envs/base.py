"""What all the environments share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from geo_env.core import Layout, State
from geo_env.core.filtering import all_refused, refused
from geo_env.core.retrieval import Retriever, RetrieverSettings
from geo_env.envs.interface import Episode, EpisodeSettings, Flags, Info, Rules, Survey
from geo_env.errors import ConfigError
from geo_env.models import CallCache
from geo_env.strategies import Strategy
from geo_env.tasks import Task, load_tasks
from geo_env.tasks.facts import with_facts

Dataset = str | os.PathLike[str] | Sequence[Task]


class TaskEnv(gym.Env[Any, Any], ABC):
    """The base of all the Gymnasium environments, in which an episode plays one task."""

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(self, tasks: Sequence[Task], rules: Rules, settings: EpisodeSettings) -> None:
        self.tasks, self.rules, self.settings = tasks, rules, settings
        self.render_mode = settings.render_mode
        self._episode: Episode | None = None
        self._filtered: set[int] = set()

    @abstractmethod
    def check_action(self, action: Any) -> None:
        """Raise `ConfigError` unless this environment has such an action."""

    @property
    def episode(self) -> Episode:
        """The current episode."""
        if self._episode is None:
            raise ConfigError("No episode has begun. Call reset() first.")
        return self._episode

    @property
    def state(self) -> State:
        """The current episode's `State`."""
        return self.episode.state

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Begin an episode on a random task, or on the one at position `options["task"]`."""
        task = self.chosen_task(options)
        super().reset(seed=seed)
        if seed is not None:
            self.restart(seed)
        episode = self.begin(self.np_random, task)
        return episode.observation(), episode.info()

    def restart(self, seed: int) -> None:
        """Start all draws afresh, as if no task had been tried."""
        self.rules.restart(seed)
        self._filtered.clear()

    def begin(self, rng: np.random.Generator, task: int | None = None) -> Episode:
        """Begin an episode on this task, or on one that `rng` draws and the engine accepts."""
        while True:
            position = int(self.draw(rng)) if task is None else task
            # Only a content filter ends an episode before its first step.
            if not (episode := self.rules.begin(position, self.np_random)).ended:
                self._episode = episode
                return episode
            self.leave_out([position], asked_for=task is not None)

    def draw(self, rng: np.random.Generator, count: int | None = None) -> Any:
        """Return the position of a task that is not left out, or an array of `count` such."""
        if not self._filtered:
            return rng.integers(len(self.tasks), size=count)
        if not (left := [i for i in range(len(self.tasks)) if i not in self._filtered]):
            raise all_refused("tasks")
        return rng.choice(left, count)

    def leave_out(self, positions: Sequence[int], asked_for: bool) -> None:
        """Stop drawing these tasks, which a content filter has refused.

        If the user asked for one of them by its position, this raises `FilteredError`.
        """
        self._filtered.update(positions)
        if asked_for:
            raise refused(self.tasks[positions[0]].query)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """Take an action, and return Gymnasium's five values. An error changes nothing."""
        if self.episode.ended:
            raise ConfigError("The episode has ended. Call reset() to begin another.")
        self.check_action(action)
        episode = self.episode.advance(action, self.np_random)
        observation, info = episode.observation(), episode.info()
        self._episode = episode
        truncated = info.get("filtered", False)
        return observation, episode.reward, episode.ended and not truncated, truncated, info

    def render(self) -> Any:
        """Return a description of the current state as text."""
        return self.episode.render()

    def check_actions(self, actions: Any) -> None:
        """Raise `ConfigError` unless this environment has all of these actions."""
        for action in actions:
            self.check_action(action)

    def chosen_task(self, options: Info | None) -> int | None:
        """Check the options of `reset`, and return the position of the task they name."""
        if not options:
            return None
        position = options.get("task")
        known = position is None or is_position(position, len(self.tasks))
        if set(options) != {"task"} or not known:
            raise ConfigError(
                f'reset takes options={{"task": N}}, with N from 0 to {len(self.tasks) - 1}; '
                f"got {options!r}."
            )
        return None if position is None else int(position)


class StrategyEnv(TaskEnv):
    """The base of the environments whose observations and actions are numbers."""

    pool: tuple[Strategy, ...]
    layout: Layout

    def _set_spaces(self, task_features: int, document_features: int = 0) -> None:
        self.task_features = task_features
        width = task_features + len(self.pool) + 2 + document_features
        self.observation_space = gym.spaces.Box(-1, 1, (width,), np.float32)
        self.action_space = gym.spaces.Discrete(len(self.pool) + 1)

    @property
    def last_action(self) -> int:
        """The number of the highest action."""
        return len(self.pool)

    @abstractmethod
    def _probe(self, strategies: Sequence[Strategy]) -> Sequence[float]: ...

    def probe(self, strategies: Sequence[Strategy]) -> NDArray[np.float64]:
        """Return the gain of each strategy from the current state, without taking a step."""
        if not all(isinstance(strategy, Strategy) for strategy in strategies):
            raise ConfigError("probe takes a list of Strategy objects, such as seed_strategies().")
        return np.array(self._probe(strategies), dtype=float)

    def survey(self, tasks: int | None = None, seed: int = 0) -> Survey:
        """Measure every strategy's gain on the first `tasks` tasks, or on all.

        It restarts the random draws with `seed`.
        """
        self.rules.restart(seed)
        return self.rules.survey(np.arange(len(self.tasks))[:tasks])

    def action_masks(self) -> Flags:
        """Return a flag for each action, which is true if the action is allowed."""
        return self.episode.mask()

    def check_action(self, action: Any) -> None:
        if not is_position(action, self.last_action + 1):
            raise ConfigError(
                f"Action {action!r} is not a whole number from 0 to {self.last_action}."
            )

    def check_actions(self, actions: Any) -> None:
        array = np.asarray(actions)
        whole = array.ndim == 1 and array.dtype.kind in "iu"
        if not (whole and 0 <= array.min() <= array.max() <= self.last_action):
            super().check_actions(actions)


def is_position(value: Any, count: int) -> bool:
    if isinstance(value, np.ndarray) and not value.shape:
        value = value[()]
    return isinstance(value, int | np.integer) and bool(0 <= value < count)


def open_tasks(dataset: Dataset, split: str, withhold: int = 0) -> Sequence[Task]:
    if isinstance(dataset, str | os.PathLike):
        return load_tasks(dataset, split, withhold)
    listed = isinstance(dataset, Collection) and len(dataset) > 0
    if not listed or split != "all" or not all(isinstance(task, Task) for task in dataset):
        raise ConfigError(
            "dataset must be a name, a file, or a list of Task objects with no split."
        )
    return with_facts(dataset, withhold)


def open_retriever(
    settings: RetrieverSettings | None, dataset: Dataset, withhold: int, cache: CallCache
) -> Retriever | None:
    """It searches the sources of all the dataset's splits."""
    return Retriever(settings, open_tasks(dataset, "all", withhold), cache) if settings else None
