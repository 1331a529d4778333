"""The best that can be done where an environment lists every sequence of strategies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from geo_agents.baselines.base import Baseline
from geo_agents.interface import AnyEnv, strategy_env
from geo_env import ConfigError
from geo_env.envs.tabled import TableRules
from geo_env.settings import Settings
from geo_env.surrogate.tables import ShareTable


class BestSequence(Baseline[Settings]):
    """The one sequence with the best mean gain on the tasks that it is made for.

    It ends early on a task where the next step was not recorded.
    """

    kind, settings_type = "best_sequence", Settings
    envs, reads = ("sim", "replay"), "none"

    def _prepare(self, env: AnyEnv) -> None:
        table, tasks = _table(env), np.arange(len(strategy_env(env).tasks))
        table.fill(tasks)
        tree, totals = table.tree, np.zeros(len(table.tree.chains))
        for node, chain in enumerate(tree.chains[1:], start=1):
            known, parent = tasks[table.reachable(tasks, node)], tree.node[chain[:-1]]
            step = table.share(known, node) - table.share(known, parent)
            totals[node] = totals[parent] + step.sum()
            self.engine_calls += len(known)
        self.engine_calls += len(tasks)
        self.actions = [1 + position for position in tree.chains[int(totals.argmax())]]

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        action = next(iter(self.actions[len(info["applied"]) :]), 0)
        return action if info["action_mask"][action] else 0

    def _save_learned(self, folder: Path) -> list[int]:
        return self.actions

    def _restore_learned(self, folder: Path, learned: Any, device: str) -> None:
        self.actions = list(map(int, learned))


class Optimal(Baseline[Settings]):
    """It looks up the best sequence of each task, so it is a ceiling and no rival."""

    kind, settings_type = "optimal", Settings
    _known: ShareTable | None = None

    def look_into(self, env: AnyEnv) -> None:
        """Play this environment from now on. `geo_agents.evaluate` calls it."""
        self._known = _table(env)
        self._rows = {start.task.id: row for row, start in enumerate(self._known.starts)}

    def _prepare(self, env: AnyEnv) -> None:
        self.look_into(env)

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        if not (table := self._known) or info["task_id"] not in self._rows:
            raise ConfigError("The optimal agent does not know this task. Call look_into(env).")
        chain = tuple(map(info["pool"].index, info["state"].applied))
        task, nodes = self._rows[info["task_id"]], table.tree.child[table.tree.node[chain]]
        steps_left = (len(table.tree.ends) - 2 - len(chain)) * (np.arange(len(nodes)) > 0)
        best = table.best_share(task, nodes, steps_left)
        return int(np.where(info["action_mask"], best, -np.inf).argmax())


def _table(env: AnyEnv) -> ShareTable:
    if not isinstance(rules := strategy_env(env).rules, TableRules):
        raise ConfigError(
            "This agent needs every sequence's share. Use the replay or the simulator, with so "
            "few strategies and rewrites that they can be listed."
        )
    return rules.table
