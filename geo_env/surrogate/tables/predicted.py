from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from geo_env.core import GainModel, State
from geo_env.strategies import Strategy
from geo_env.surrogate import predict_shares
from geo_env.surrogate.chains import Chains
from geo_env.surrogate.tables.table import Index, ShareTable
from geo_env.surrogate.tables.tree import ChainTree


class PredictedTable(ShareTable):
    """A table of the shares that a critic expects, which asks it once about each state."""

    def __init__(
        self,
        critic: GainModel,
        starts: Sequence[State],
        pool: Sequence[Strategy],
        max_rewrites: int,
    ) -> None:
        super().__init__(starts, ChainTree(len(pool), max_rewrites), pool)
        self._critic, self._pool = critic, pool

    def draw(self, task: Index, node: Index, rng: np.random.Generator) -> Index:
        """Return the predicted share, which has no noise."""
        return self.share(task, node)

    def _expected_shares(self, task: int) -> NDArray[np.float64]:
        start, tree = self.starts[task], self.tree
        shares = np.full(len(tree.chains), start.baseline)
        for first, end in pairwise([0, *tree.ends[: min(len(tree.ends) - 1, len(self._pool))]]):
            unused, applied = tree.unused[first:end, 1:], self.applied[first:end]
            states = Chains(start, self._pool, ~unused, shares[first:end], applied)
            predicted = predict_shares(self._critic, states, self._pool)
            shares[tree.child[first:end, 1:][unused]] = predicted[unused]
        return shares
