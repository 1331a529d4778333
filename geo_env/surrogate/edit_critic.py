"""The fast critic of edit rules, which rates the edit that a rule would make."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geo_env.core import Labelled, State
from geo_env.errors import ConfigError
from geo_env.rewriting import Page
from geo_env.scoring import Metric
from geo_env.storage import read_arrays, write_arrays
from geo_env.strategies import Strategy
from geo_env.strategies.edit_rule import FEATURES
from geo_env.surrogate.basis import Array
from geo_env.surrogate.fast_critic import FitError

EDIT_CRITIC_FILE = "edit_critic.npz"
_FORMAT = ("geo-edit-critic", 1)
_RIDGE = 0.03
# A task's edits share much of their error, so their differences weigh more than their level.
_SHARED_LUCK = 0.7
_PAIRS = np.triu_indices(len(FEATURES) + 2)
EDIT_INPUTS = 2 * len(_PAIRS[0])


def edit_inputs(rows: Any, fact_slots: int, share: float) -> Array:
    """For each slot, its features and the share with all their products. Adds and drops each
    have half of the columns."""
    ones = np.ones((len(rows), 1))
    base = np.hstack([ones, rows[:, : len(FEATURES)], share * ones])
    products, adds = base[:, _PAIRS[0]] * base[:, _PAIRS[1]], np.arange(len(rows)) < fact_slots
    return np.hstack([products * adds[:, None], products * ~adds[:, None]])


@dataclass(eq=False)
class EditCritic:
    """A critic of edit rules, which needs no model and no text.

    It is a ridge regression on the features of the edit that a rule makes.
    """

    metric: Metric
    gram: Array
    cross: Array

    @classmethod
    def fit_labels(cls, labels: Sequence[Labelled], metric: Metric = "overall") -> "EditCritic":
        """Return a critic that is fitted to measured gains."""
        critic = EditCritic(metric, _RIDGE * np.eye(EDIT_INPUTS), np.zeros(EDIT_INPUTS))
        critic.learn(labels)
        return critic

    def predict(self, states: Sequence[State], strategies: Sequence[Strategy]) -> Array:
        """Return the expected gains, with a row for each state and a column for each rule.

        A rule that makes no edit gains 0.
        """
        weights = np.linalg.solve(self.gram, self.cross)
        gains = [_inputs(state, strategies) @ weights for state in states]
        return np.reshape(gains, (len(states), len(strategies)))

    def describe(self, states: Sequence[State]) -> Array:
        """Return a row for each state, with a 1 and its share scaled to about unit spread."""
        return np.array([[1, 8 * (state.share - 0.2)] for state in states])

    def learn(self, batch: Sequence[Labelled]) -> FitError:
        """Take in more measured gains, and return the error that it made on them before."""
        weights, squared = np.linalg.solve(self.gram, self.cross), []
        for labelled in batch:
            inputs, gains = _inputs(labelled.state, labelled.strategies), np.array(labelled.gains)
            squared.append(np.square(inputs @ weights - gains).mean())
            for half in np.split(np.arange(EDIT_INPUTS), 2):
                self._add(inputs[inputs[:, half[0]] > 0], gains[inputs[:, half[0]] > 0])
        return FitError(float(np.mean(squared)))

    def _add(self, inputs: Array, gains: Array) -> None:
        """Adds or drops of one task. Rules that make the same edit count as one label."""
        if len(gains):
            weights = 1 / (inputs[:, None] == inputs).all(axis=-1).sum(axis=1)
            rows = np.column_stack([inputs, gains])
            rows -= _SHARED_LUCK * np.average(rows, axis=0, weights=weights)
            moments = (rows[:, :-1].T * weights) @ rows
            self.gram, self.cross = self.gram + moments[:, :-1], self.cross + moments[:, -1]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the critic to a folder."""
        path, arrays = Path(folder).expanduser(), {"gram": self.gram, "cross": self.cross}
        write_arrays(path / EDIT_CRITIC_FILE, *_FORMAT, {"metric": self.metric}, arrays)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "EditCritic":
        """Read a critic from the folder that `save` wrote."""
        with read_arrays(Path(folder).expanduser() / EDIT_CRITIC_FILE, *_FORMAT) as saved:
            return EditCritic(saved["metric"], saved["gram"], saved["cross"])


def chosen_inputs(page: Page, slots: Sequence[int | None], share: float) -> Array:
    """The `edit_inputs` of these slots, and zeros for None."""
    inputs = edit_inputs(page.rows, page.slots.limits.fact_slots, share)
    padded = np.vstack([inputs, np.zeros(EDIT_INPUTS)])
    return np.asarray(padded[[-1 if slot is None else slot for slot in slots]])


def _inputs(state: State, strategies: Sequence[Strategy]) -> Array:
    if not (page := state.page):
        raise ConfigError('This critic rates edits. Use GEO-Edit-v0, or rewriter="editor".')
    return chosen_inputs(page, [page.choose(s.genotype.edit) for s in strategies], state.share)
