"""What a run lends an agent to learn with."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from geo_agents import loops
from geo_agents.checkpoint import Checkpoint
from geo_agents.method import Player, Terms
from geo_env import (
    BudgetExceededError,
    EditEnv,
    GainModel,
    GEOEnv,
    Recording,
    SpendingLimitError,
    Strategy,
    Task,
)
from geo_env.envs import StrategyEnv, TaskVectorEnv
from geo_env.envs.tabled import TableRules
from geo_env.models import CallCache, ModelClient, ModelSettings
from geo_env.progress import Display
from geo_env.rewriting.rewriter import AnyRewriterSettings
from geo_env.wrappers import RegretCurves, VectorRegretLogger

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(kw_only=True)
class Training:
    terms: Terms
    seed: int
    episodes: int
    envs: TaskVectorEnv[StrategyEnv]
    # The arguments of `gym.make_vec` that make `envs` again, as JSON.
    recipe: dict[str, Any]
    # The run's strategies, which are the environment's unless they are only for playing.
    pool: Sequence[Strategy]
    # The environment can label these, and never draws them.
    validation: Sequence[Task]
    # It has labels of the live environment's tasks.
    recording: Recording | None
    simulators_critic: Callable[[], GainModel]
    open_model: Callable[[ModelSettings], ModelClient]
    rewriter: AnyRewriterSettings
    open_cache: Callable[[], CallCache]
    log_held_out: Callable[[Player], None]
    evaluations: int
    folder: Path
    checkpoint: Checkpoint
    display: Display
    tasks_per_batch: int
    # In a benchmark, an agent that does not learn plays no training episode.
    in_benchmark: bool

    # Open from `train` on. Its `engine_calls` are what the agent is said to have learned from.
    curves: RegretCurves = field(init=False)
    # An agent may set the best fixed strategy, if it has found that itself.
    best_fixed: Strategy | None = None
    # Fingerprints of what it reads beside tasks and models, which must not change on resuming.
    inputs: dict[str, str] = field(default_factory=dict)
    # For the summary. A list of numbers has one for each task, and becomes an estimate.
    notes: dict[str, Any] = field(default_factory=dict)
    _evaluated: int = 0

    @property
    def env(self) -> StrategyEnv:
        return self.envs.single

    def batches(self, items: Sequence[T], title: str) -> Iterator[Sequence[T]]:
        return self.display.batches(items, self.tasks_per_batch, title)

    def log(self, prefix: str, rows: Sequence[Mapping[str, float]]) -> None:
        """The mean of each column goes to TensorBoard, at the current episode."""
        for name in rows[0] if rows else ():
            value = fmean(row[name] for row in rows)
            self.curves.events.log(prefix + name, value, self.curves.episodes)

    def comparator(self) -> Strategy:
        """The best fixed strategy on the training tasks. Finding it is outside the budget."""
        if not self.best_fixed:
            env = self.env
            live = env.evaluator if isinstance(env, GEOEnv | EditEnv) else None
            with live.outside_budget() if live else nullcontext():
                free = not live or isinstance(env.rules, TableRules)
                survey = env.survey(None if free else self.terms.comparator_tasks, self.seed)
            self.best_fixed = env.pool[survey.best]
        return self.best_fixed

    def play(self, player: Player) -> None:
        """The run's episodes, with the curves of gain and regret. A budget may end them early."""
        learns = hasattr(player.agent, "update") or hasattr(player.agent, "learn")
        if self.in_benchmark and not learns:
            return
        options: dict[str, Any] = {"probe_every": self.terms.regret_every}
        if not isinstance(self.env, EditEnv):  # its regret is exact, or has no comparator
            options["comparator"] = self.comparator().name
        # For an agent with a loop of its own, which may never pass a seed.
        self.envs.np_random = np.random.default_rng(self.seed)
        self.env.restart(self.seed)
        with self.display.counting("Training", self.episodes) as count:

            def on_step(curves: RegretCurves) -> None:
                count(curves.episodes)
                if learns:
                    self.watch(lambda: player, curves.episodes / self.episodes)

            envs = VectorRegretLogger(self.envs, self.curves, on_step, **options)
            try:
                loops.train(player.agent, envs, self.episodes, self.seed)
            except SpendingLimitError:
                raise
            except BudgetExceededError:
                log.info("The budget ended the training after %d episodes.", self.curves.episodes)
            if learns:  # the budget or a content filter may have left the episodes short
                self.watch(lambda: player, 1)

    def watch(self, player: Callable[[], Player], progress: float) -> None:
        """Log the held-out gain, if that is due. No agent ever sees it."""
        progress = max(progress, self.curves.engine_calls / (self.terms.budget or np.inf))
        if (due := int(min(1, progress) * self.evaluations)) > self._evaluated:
            self._evaluated = due
            self.log_held_out(player())
