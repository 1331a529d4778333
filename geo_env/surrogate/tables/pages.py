"""The table of an edit world, and an evaluation core that looks its shares up."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast, get_args

import numpy as np
from numpy.typing import NDArray

from geo_env.core import Evaluation, Evaluator, Outcome, State
from geo_env.core.interface import Pairs, Purpose
from geo_env.core.rewrites import apply_rules
from geo_env.engines import EngineRequest
from geo_env.errors import ConfigError
from geo_env.rewriting import Page
from geo_env.rewriting.page import EditLimits, Slots
from geo_env.scoring import Metric
from geo_env.strategies.edit_rule import FEATURES
from geo_env.surrogate.edit_world import EditWorld
from geo_env.surrogate.tables.table import Index, ShareTable
from geo_env.surrogate.tables.tree import ChainTree
from geo_env.tasks import Task

# With it, two draws at a typical share differ by 9 points, as two reference answers do.
_CONCENTRATION = 34.0


class PageTable(ShareTable):
    """A node is a set of edits. `noise` is a multiple of the reference model's."""

    def __init__(
        self, world: EditWorld, tasks: Sequence[Task], limits: EditLimits, edits: int, noise: float
    ) -> None:
        size = limits.fact_slots + limits.sentence_slots
        starts = [State(task=task, text=task.document or None) for task in tasks]
        super().__init__(starts, ChainTree(size, edits, ordered=False), ())
        self.name, self._world, self._limits, self._noise = world.engine_name, world, limits, noise
        self._slots: dict[int, Slots] = {}
        self._numbers = np.zeros((len(tasks), size, len(FEATURES) + size), np.float32)
        self._most_drops = np.zeros(len(tasks), int)

    @cached_property
    def rows(self) -> dict[Task, int]:
        return {start.task: row for row, start in enumerate(self.starts)}

    def slots(self, task: Index) -> Slots:
        """Of one task that is filled, or of an array of them."""
        if isinstance(task, np.ndarray):
            return Slots(self._limits, self._numbers[task], self._most_drops[task])
        return self._slots[task]

    def node(self, page: Page) -> int:
        if len(page.edits) >= len(self.tree.ends):
            raise ConfigError("This page has had all its edits. Raise max_rewrites.")
        return self.tree.node[tuple(sorted(page.edits))]

    def draw(self, task: Index, node: Index, rng: np.random.Generator) -> Index:
        share = self.share(task, node)
        if not self._noise:
            return share
        mean, weight = np.clip(share, 1e-6, 1 - 1e-6), _CONCENTRATION / self._noise**2
        return rng.beta(mean * weight, (1 - mean) * weight)

    def answer(self, requests: Sequence[EngineRequest]) -> list[list[str]]:
        raise ConfigError("A table knows only the pages that edits reach. Use GEO-v0 for others.")

    def _expected_shares(self, task: int) -> NDArray[np.float64]:
        known = self.starts[task].task
        self._slots[task] = slots = self._world.slots(known)
        self._numbers[task], self._most_drops[task] = slots.numbers, slots.most_drops
        shares = np.concatenate([self._world.shares(known, n) for n in range(len(self.tree.ends))])
        return np.where(shares < 0, -np.inf, shares)


class TableEvaluator(Evaluator):
    """It counts a lookup as an engine call. Shares for a report are the expected ones."""

    def __init__(self, table: PageTable, budget: int | None) -> None:
        super().__init__(table, samples=1, budget=budget)
        self.table = table

    def restart(self, seed: int) -> None:
        super().restart(seed)
        self._rng = np.random.default_rng(self._seed)

    def untouched(self, task: Task) -> State:
        self.table.fill(row := self.table.rows[task])
        return replace(self.table.starts[row], page=Page(self.table.slots(row)))

    def start(self, tasks: Sequence[Task], with_features: bool = False) -> list[State]:
        return super().start(tasks, with_features=False)

    def measure(self, states: Sequence[State], purpose: Purpose = "selection") -> list[State]:
        self.spend(len(states))
        table, measured = self.table, []
        for state in states:
            place = table.rows[state.task], table.node(cast(Page, state.page))
            exact = purpose == "report"
            share = float(table.share(*place) if exact else table.draw(*place, self._rng))
            evaluation = Evaluation((), dict.fromkeys(get_args(Metric), (share,)), 0)
            measured.append(replace(state, share=share, evaluation=evaluation))
        return measured

    def _rewrite(self, pairs: Pairs) -> list[Outcome]:
        return apply_rules(pairs)
