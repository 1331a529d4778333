"""The rules of an episode, over many at once, for the single and the vector environment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from geo_env.core import Evaluator, State
from geo_env.envs.rendering import typical_answer
from geo_env.errors import ConfigError
from geo_env.models.encoders import DEFAULT_ENCODER
from geo_env.rewriting import Failure
from geo_env.scoring import Metric, Uncited
from geo_env.settings import Settings
from geo_env.strategies import Strategy
from geo_env.tasks import Task

Observation = NDArray[np.float32]
Info = dict[str, Any]


class EnvSettings(Settings):
    samples: PositiveInt | None = None
    max_rewrites: PositiveInt = 3
    metric: Metric = "overall"
    reward: Literal["step", "final"] = "step"
    uncited: Uncited = "zero"
    pool_size: PositiveInt | None = None
    budget: PositiveInt | None = None
    encoder: str = DEFAULT_ENCODER
    observe_document: bool = False
    render_mode: Literal["ansi"] | None = None


@dataclass(frozen=True)
class Episode:
    """Where an episode stands, and what its last step did."""

    state: State
    steps_left: int
    reward: float = 0.0
    failure: Failure | None = None
    masked: bool = False

    @property
    def ended(self) -> bool:
        return not self.steps_left


class EpisodeRules:
    """Returns new episodes and changes none, so a step that failed can be tried again."""

    def __init__(
        self,
        evaluator: Evaluator,
        tasks: Sequence[Task],
        pool: Sequence[Strategy],
        settings: EnvSettings,
    ) -> None:
        self._evaluator, self._tasks, self._pool, self._settings = evaluator, tasks, pool, settings
        self._actions = gym.spaces.Discrete(len(pool) + 1)

    def begin(
        self, count: int, rng: np.random.Generator, seed: int | None, options: Info | None
    ) -> list[Episode]:
        position = (options or {}).get("task")
        known = position is None or gym.spaces.Discrete(len(self._tasks)).contains(position)
        if set(options or ()) - {"task"} or not known:
            raise ConfigError(
                f'reset takes options={{"task": N}}, with N from 0 to {len(self._tasks) - 1}; '
                f"got {options!r}."
            )
        if seed is not None:
            self._evaluator.restart(seed)
        drawn = (
            rng.integers(len(self._tasks), size=count) if position is None else [position] * count
        )
        states = self._evaluator.start([self._tasks[int(i)] for i in drawn])
        return [Episode(state, self._settings.max_rewrites) for state in states]

    def advance(self, episodes: Sequence[Episode], actions: Sequence[Any]) -> list[Episode]:
        after, moves = [], {}
        for i, (episode, action) in enumerate(zip(episodes, actions, strict=True)):
            self._check(episode, action)
            masked = not self.mask(episode)[int(action)]
            after.append(
                Episode(episode.state, episode.steps_left - 1 if action else 0, masked=masked)
            )
            if action and not masked:
                moves[i] = (episode.state, self._pool[int(action) - 1])
        for i, outcome in zip(moves, self._evaluator.rewrite(list(moves.values())), strict=True):
            after[i] = replace(after[i], state=outcome.state, failure=outcome.failure)
        due = [
            i
            for i, episode in enumerate(after)
            if episode.state.evaluation is None
            and (episode.ended or self._settings.reward == "step")
        ]
        for i, state in zip(
            due, self._evaluator.measure([after[i].state for i in due]), strict=True
        ):
            after[i] = replace(after[i], state=state, reward=state.share - episodes[i].state.share)
        return after

    def mask(self, episode: Episode) -> NDArray[np.bool_]:
        return np.array([True, *(strategy not in episode.state.applied for strategy in self._pool)])

    def observe(self, episode: Episode) -> Observation:
        state = episode.state
        progress = [episode.steps_left / self._settings.max_rewrites, state.share]
        parts: list[Any] = [state.features, ~self.mask(episode)[1:], progress]
        if self._settings.observe_document:
            parts.append(self._evaluator.features.encoder.encode([state.text or ""])[0])
        return np.concatenate(parts, dtype=np.float32).clip(-1, 1)

    def info(self, episode: Episode) -> Info:
        state, evaluation = episode.state, episode.state.evaluation
        return {
            "task_id": state.task.id,
            "query": state.task.query,
            "document": state.text,
            "applied": tuple(strategy.name for strategy in state.applied),
            "baseline": state.baseline,
            "impression": state.share,
            "answer": typical_answer(state, self._settings.metric),
            "uncited_rate": evaluation.uncited / len(evaluation.answers) if evaluation else 0.0,
            "trimmed": bool(evaluation and evaluation.trimmed),
            "rewrite_failure": episode.failure,
            "action_mask": self.mask(episode),
            "masked_action": episode.masked,
            "state": state,
            "pool": self._pool,
        }

    def _check(self, episode: Episode, action: Any) -> None:
        if episode.ended:
            raise ConfigError("The episode has ended. Call reset() to begin another.")
        if not self._actions.contains(action):
            raise ConfigError(
                f"Action {action!r} is not a whole number from 0 to {len(self._pool)}."
            )
