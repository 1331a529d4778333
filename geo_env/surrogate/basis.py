"""The few numbers to which the fast critic reduces a state and a strategy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geo_env.core.features import COMPARISONS

Array = NDArray[np.float64]

_TASK_AXES = 16
_STRATEGY_AXES = 12


class Situations(NamedTuple):
    """A row for each state. States of one task may share a single row of `features`."""

    features: Array
    baseline: Array
    share: Array
    applied: Array  # how often each of the strategies was applied
    strategies: Array  # their embeddings

    def numbers(self) -> Array:
        # The ceiling and the floor of a share bend its effect on the gain.
        progress = [self.share, np.sqrt(self.share), self.share - self.baseline]
        comparisons = self.for_each_state(self.features[:, -COMPARISONS:])
        return np.column_stack([comparisons, *progress, self.applied.any(axis=1)])

    def for_each_state(self, rows: Array) -> Array:
        return np.broadcast_to(rows, (len(self.share), rows.shape[1]))


@dataclass(frozen=True)
class Basis:
    """Principal axes of the training tasks' and strategies' embeddings, and scales."""

    number_mean: Array
    number_scale: Array
    task_mean: Array
    task_axes: Array
    strategy_mean: Array
    strategy_axes: Array

    @classmethod
    def fit(cls, situations: Situations, strategies: Array) -> "Basis":
        numbers, tasks = situations.numbers(), situations.features[:, :-COMPARISONS]
        spread = numbers.std(axis=0)
        # What never varied in training must not count later.
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-3)
        return cls(
            numbers.mean(axis=0),
            scale,
            tasks.mean(axis=0),
            _principal_axes(tasks, _TASK_AXES, whiten=False),
            strategies.mean(axis=0),
            _principal_axes(strategies, _STRATEGY_AXES, whiten=True),
        )

    def context(self, situations: Situations) -> list[Array]:
        """Four groups of columns: a constant, the numbers, the topic and the strategies applied."""
        topics = (situations.features[:, :-COMPARISONS] - self.task_mean) @ self.task_axes
        return [
            np.ones((len(situations.share), 1)),
            (situations.numbers() - self.number_mean) * self.number_scale,
            situations.for_each_state(topics),
            situations.applied @ self.strategy(situations.strategies)[1],
        ]

    def strategy(self, embeddings: Array) -> list[Array]:
        """Two groups of columns: a constant, and the place among the training strategies."""
        return [
            np.ones((len(embeddings), 1)),
            (embeddings - self.strategy_mean) @ self.strategy_axes,
        ]

    def novelty(self, embeddings: Array) -> Array:
        """The part of each embedding that no training strategy accounts for."""
        centred, axes = embeddings - self.strategy_mean, self.strategy_axes
        return np.asarray(centred - (centred @ axes / np.square(axes).sum(axis=0)) @ axes.T)


def _principal_axes(rows: Array, most: int, whiten: bool) -> Array:
    """As columns. The rows have unit variance on the first, and with `whiten` on all."""
    _, lengths, axes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    count = min(most, int((lengths > 1e-3).sum()))
    return np.asarray(
        axes[:count].T * np.sqrt(len(rows)) / (lengths[:count] if whiten else lengths[0])
    )
