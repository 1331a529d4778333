"""Episodes that are looked up in a table. The same arithmetic steps one, or an array of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geo_env.core import Layout, State
from geo_env.envs.interface import EpisodeSettings, Flags, Info, Observation, Positions, Survey
from geo_env.envs.rendering import render_state
from geo_env.strategies import Strategy
from geo_env.surrogate.tables import ShareTable
from geo_env.surrogate.tables.table import Index


class Cursor(NamedTuple):
    task: Index
    node: Index
    paid_node: Index  # the one last measured
    steps_left: Index
    baseline: Index
    share: Index
    engine_calls: Index
    reward: Index
    regret: Index
    moved: Index
    masked: Index
    path: Index  # the actions that moved it, as the digits of a number


class TableRules:
    def __init__(
        self, table: ShareTable, settings: EpisodeSettings, pool: Sequence[Strategy], layout: Layout
    ) -> None:
        self.table, self.pool, self.layout = table, pool, layout
        self.task_ids = np.array([start.task.id for start in table.starts], dtype=object)
        self._max_rewrites, self._pay_each_step = settings.max_rewrites, settings.reward == "step"
        features = np.array([start.features for start in table.starts], np.float32)
        self._blank_observations = np.pad(features, ((0, 0), (0, len(pool) + 2)))

    def restart(self, seed: int) -> None:
        """All chance comes from the environment's own generator."""

    def survey(self, tasks: Positions) -> Survey:
        table, rows, nodes = self.table, tasks[:, None], self.table.tree.child[:1, 1:]
        table.fill(tasks)
        known = table.reachable(rows, nodes)
        gains = np.where(known, table.share(rows, nodes) - table.share(rows, 0), np.nan)
        changed = known & (table.text_id(rows, nodes) != table.text_id(rows, 0))
        return Survey(gains, len(tasks) + int(changed.sum()))

    def episode(self, at: Cursor) -> "TableEpisode":
        return TableEpisode(self, at)

    def more_infos(self, episodes: "TableEpisodes") -> Info:
        """What a subclass adds to the batched info."""
        return {}

    def begin(self, task: int, rng: np.random.Generator) -> "TableEpisode":
        return self.episode(self.start(task, rng))

    def begin_many(self, tasks: Positions, rng: np.random.Generator) -> "TableEpisodes":
        return TableEpisodes(self, self.start(tasks, rng))

    def start(self, task: Index, rng: np.random.Generator) -> Cursor:
        self.table.fill(task)
        root, none, no = task * 0, task * 0.0, task < 0
        share, steps = self.table.draw(task, root, rng), root + self._max_rewrites
        return Cursor(task, root, root, steps, share, share, root + 1, none, none, no, no, root)

    def move(self, at: Cursor, action: Index, rng: np.random.Generator) -> Cursor:
        table, task = self.table, at.task
        wanted = table.tree.child[at.node, action]
        node = _choose(table.reachable(task, wanted), wanted, at.node)
        steps_left = (at.steps_left - 1) * (action > 0)
        changed = table.text_id(task, node) != table.text_id(task, at.paid_node)
        due = changed & ((steps_left == 0) | self._pay_each_step)
        share = _choose(due, table.draw(task, node, rng), at.share)
        best_before = table.best_share(task, at.node, at.steps_left)
        return Cursor(
            task=task,
            node=node,
            paid_node=_choose(due, node, at.paid_node),
            steps_left=steps_left,
            baseline=at.baseline,
            share=share,
            engine_calls=at.engine_calls + due,
            reward=share - at.share,
            regret=best_before - table.best_share(task, node, steps_left),
            moved=node != at.node,
            masked=(node == at.node) & (action > 0),
            path=_choose(node != at.node, at.path * table.tree.child.shape[1] + action, at.path),
        )

    def observe(self, at: Cursor) -> Observation:
        observation = np.asarray(self._blank_observations.take(at.task, axis=0))
        observation[..., -2 - len(self.pool) : -2] = ~self.table.tree.unused[at.node, 1:]
        observation[..., -2] = at.steps_left / self._max_rewrites
        observation[..., -1] = at.share
        return observation

    def mask(self, at: Cursor) -> Flags:
        tree = self.table.tree
        reachable = self.table.reachable(at.task, tree.child[at.node].T).T
        return np.asarray(tree.unused[at.node] & reachable)


def _choose(condition: Index, if_true: Index, if_false: Index) -> Index:
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


@dataclass(frozen=True)
class TableEpisode:
    rules: TableRules
    at: Cursor

    @property
    def state(self) -> State:
        table, at = self.rules.table, self.at
        start = table.starts[at.task]
        return State(
            task=start.task,
            text=table.text(at.task, at.node),
            features=start.features,
            applied=table.applied[at.node],
            baseline=float(at.baseline),
            share=float(at.share),
        )

    @property
    def reward(self) -> float:
        return float(self.at.reward)

    @property
    def ended(self) -> bool:
        return not self.at.steps_left

    def advance(self, action: Any, rng: np.random.Generator) -> "TableEpisode":
        return self.rules.episode(self.rules.move(self.at, int(action), rng))

    def observation(self) -> Observation:
        return self.rules.observe(self.at)

    def mask(self) -> Flags:
        return self.rules.mask(self.at)

    def render(self) -> str:
        return render_state(self.state)

    def fair_gain(self) -> float:
        return float(TableEpisodes(self.rules, self.at).fair_gains())

    def regrets(self) -> NDArray[np.float64]:
        """The regret of each action from here."""
        table, at = self.rules.table, self.at
        if self.ended:
            return np.zeros(len(self.mask()))
        nodes = np.where(self.mask(), table.tree.child[at.node], at.node)
        steps_left = (at.steps_left - 1) * (np.arange(len(nodes)) > 0)
        best = table.best_share(at.task, nodes, steps_left)
        return np.asarray(best.max() - best)

    def info(self) -> Info:
        rules, at, state = self.rules, self.at, self.state
        return {
            "task_id": state.task.id,
            "query": state.task.query,
            "document": state.text,
            "applied": state.steps,
            "baseline": state.baseline,
            "impression": state.share,
            "engine_calls": int(at.engine_calls),
            "regret": float(at.regret),
            "rewrite_failure": rules.table.failure(at.task, at.node) if at.moved else None,
            "action_mask": self.mask(),
            "masked_action": bool(at.masked),
            "state": state,
            "fidelity": None,
            "pool": rules.pool,
            "layout": rules.layout,
        }


@dataclass(frozen=True)
class TableEpisodes:
    rules: TableRules
    at: Cursor

    @property
    def rewards(self) -> NDArray[np.float64]:
        return np.array(self.at.reward)

    @property
    def ended(self) -> Flags:
        return np.asarray(self.at.steps_left == 0)

    @property
    def filtered(self) -> Flags:
        return np.zeros(np.shape(self.at.task), bool)

    def __getitem__(self, position: int) -> TableEpisode:
        return self.rules.episode(Cursor(*(field.item(position) for field in self.at)))

    def advance(self, actions: Sequence[Any], rng: np.random.Generator) -> "TableEpisodes":
        taken = np.where(self.ended, 0, np.asarray(actions, int))
        return TableEpisodes(self.rules, self.rules.move(self.at, taken, rng))

    def renew(self, where: Flags, tasks: Positions, rng: np.random.Generator) -> "TableEpisodes":
        fields = [field.copy() for field in self.at]
        for field, new in zip(fields, self.rules.start(tasks, rng), strict=True):
            field[where] = new
        return TableEpisodes(self.rules, Cursor(*fields))

    def observations(self) -> Observation:
        return self.rules.observe(self.at)

    def masks(self) -> Flags:
        return self.rules.mask(self.at)

    def infos(self) -> Info:
        at = self.at
        return {
            "task_id": self.rules.task_ids[at.task],
            "baseline": at.baseline.copy(),
            "impression": at.share.copy(),
            "engine_calls": at.engine_calls.copy(),
            "regret": at.regret.copy(),
            "action_mask": self.masks(),
            "masked_action": at.masked.copy(),
        } | self.rules.more_infos(self)

    def fair_gains(self) -> NDArray[np.float64]:
        table, at = self.rules.table, self.at
        return np.asarray(table.share(at.task, at.node) - table.share(at.task, 0))
