"""The best that can be done where an environment lists every sequence of strategies."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from geo_agents.baselines.base import Baseline
from geo_agents.interface import AnyEnv, strategy_env
from geo_env import ConfigError, EditEnv, State, Strategy
from geo_env.envs.tabled import TableRules
from geo_env.settings import Settings
from geo_env.surrogate.tables import ShareTable


class BestSequence(Baseline[Settings]):
    """An agent that plays the one sequence of strategies that is best on its training tasks.

    It ends early on a task where the next step was not recorded. On GEO-Edit-v0 it is a sequence of
    the pool's rules, chosen on as many tasks as the budget allows.
    """

    kind, settings_type = "best_sequence", Settings
    envs, reads = ("sim", "replay", "edit"), "none"

    def _prepare(self, env: AnyEnv) -> None:
        table, tasks = _table(env), np.arange(len(strategy_env(env).tasks))
        if isinstance(single := strategy_env(env), EditEnv):
            self._search_rules(single)
            return
        table.fill(tasks)
        tree, totals = table.tree, np.zeros(len(table.tree.chains))
        for node, chain in enumerate(tree.chains[1:], start=1):
            known, parent = tasks[table.reachable(tasks, node)], tree.node[chain[:-1]]
            step = table.share(known, node) - table.share(known, parent)
            totals[node] = totals[parent] + step.sum()
            self.engine_calls += len(known)
        self.engine_calls += len(tasks)
        self.actions = [1 + position for position in tree.chains[int(totals.argmax())]]

    def _search_rules(self, env: EditEnv) -> None:
        core, lengths = env.evaluator, range(env.settings.max_rewrites + 1)
        sequences = [each for n in lengths for each in product(range(len(env.pool)), repeat=n)]
        totals = np.zeros(len(sequences))
        core.restart(self._seed)
        for position in self._rng.permutation(len(env.tasks)):
            ends = _ends(core.untouched(env.tasks[position]), sequences, env.pool)
            pages = {frozenset(end.steps): end for end in ends}
            if len(pages) > core.calls_left:
                break
            shares = dict(zip(pages, core.measure(list(pages.values())), strict=True))
            totals += [shares[frozenset(end.steps)].share for end in ends]
            self.engine_calls += len(pages)
        self.actions = [1 + position for position in sequences[int(totals.argmax())]]

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        if self.layout.fact_slots:
            return self._follow_rules(info)
        action = next(iter(self.actions[len(info["applied"]) :]), 0)
        return action if info["action_mask"][action] else 0

    def _follow_rules(self, info: Mapping[str, Any]) -> int:
        """A rule that finds no edit is passed over."""
        state, made = info["state"].beginning(), len(info["applied"])
        for action in self.actions:
            state = state.edited(state.page.choose(info["pool"][action - 1].genotype.edit))
        return next((1 + slot for slot in state.page.edits[made:]), 0)

    def _save_learned(self, folder: Path) -> list[int]:
        return self.actions

    def _restore_learned(self, folder: Path, learned: Any, device: str) -> None:
        self.actions = list(map(int, learned))


class Optimal(Baseline[Settings]):
    """An agent that looks up each task's best sequence, and so shows the most one can gain."""

    kind, settings_type = "optimal", Settings
    _known: ShareTable | None = None
    _looks_ahead = True

    def look_into(self, env: AnyEnv) -> None:
        """Look up the rewards of this environment from now on. `evaluate` calls this."""
        self._known = _table(env)
        self._rows = {start.task.id: row for row, start in enumerate(self._known.starts)}

    def _prepare(self, env: AnyEnv) -> None:
        self.look_into(env)

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        if not (table := self._known) or info["task_id"] not in self._rows:
            raise ConfigError("The optimal agent does not know this task. Call look_into(env).")
        state = info["state"]
        chain = tuple(
            sorted(state.page.edits) if state.page else map(info["pool"].index, state.applied)
        )
        task, nodes = self._rows[info["task_id"]], table.tree.child[table.tree.node[chain]]
        steps_left = (len(table.tree.ends) - 2 - len(chain)) * (np.arange(len(nodes)) > 0)
        best = table.best_share(task, nodes, steps_left * self._looks_ahead)
        return int(np.where(info["action_mask"], best, -np.inf).argmax())


class Greedy(Optimal):
    """An agent that looks up the best next step, and stops when none gains.

    Like `Optimal`, it sees the rewards in advance, and so is a ceiling rather than a rival.
    """

    kind, _looks_ahead = "greedy", False


def _ends(
    start: State, sequences: Sequence[tuple[int, ...]], pool: Sequence[Strategy]
) -> list[State]:
    """Where each sequence leads. Each must come after its own beginning."""
    reached: dict[tuple[int, ...], State] = {(): start}
    by_edits: dict[tuple[int, ...], State] = {}
    for sequence in sequences[1:]:
        state = reached[sequence[:-1]]
        if (page := state.page) and (
            slot := page.choose(pool[sequence[-1]].genotype.edit)
        ) is not None:
            edits = (*page.edits, slot)
            state = by_edits[edits] = by_edits.get(edits) or state.edited(slot)
        reached[sequence] = state
    return list(reached.values())


def _table(env: AnyEnv) -> ShareTable:
    if not isinstance(rules := strategy_env(env).rules, TableRules):
        raise ConfigError(
            "This agent needs every sequence's share. Use the replay, the simulator or "
            "GEO-Edit-v0 on a calibrated engine, with so few steps that they can be listed."
        )
    return rules.table
