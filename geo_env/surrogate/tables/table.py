from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_env.core import State
from geo_env.rewriting import Failure
from geo_env.strategies import Strategy
from geo_env.surrogate.tables.tree import ChainTree

# A number, or an array with one for each episode.
Index = Any


class ShareTable(ABC):
    """A table of the expected share after every chain of strategies on every task.

    A task's row is filled when it is first met. A `node` is a chain's number in the `ChainTree`.
    """

    def __init__(self, starts: Sequence[State], tree: ChainTree, pool: Sequence[Strategy]) -> None:
        """`pool` has the strategies that the chains consist of, unless they consist of edits."""
        self.starts, self.tree = starts, tree
        self.applied = [tuple(pool[p] for p in chain) for chain in tree.chains if pool]
        self._values = np.zeros((len(starts), self.tree.offsets[-1]))
        self._filled = np.zeros(len(starts), bool)

    @abstractmethod
    def _expected_shares(self, task: int) -> NDArray[np.float64]:
        """One for each node, and minus infinity for a node that cannot be reached."""

    @abstractmethod
    def draw(self, task: Index, node: Index, rng: np.random.Generator) -> Index:
        """Return the share that one engine call would measure."""

    def text_id(self, task: Index, node: Index) -> Index:
        """Return a number for a node's text, which stays equal if a rewrite changed nothing."""
        return node

    def text(self, task: int, node: int) -> str | None:
        """Return the text at a node, or `None` if it is not known."""
        return None if node else self.starts[task].text

    def failure(self, task: int, node: int) -> Failure | None:
        """Return why the rewrite that led to a node failed, or `None`."""
        return None

    def fill(self, tasks: Index) -> None:
        """Compute the rows of those tasks that have none yet."""
        if not (filled := self._filled[tasks]).all():
            for task in np.unique(np.extract(~filled, tasks)).tolist():
                self._values[task] = self.tree.best_shares(self._expected_shares(task))
                self._filled[task] = True

    def share(self, task: Index, node: Index) -> Index:
        """Return the expected share at a node."""
        return self._values[task, node]

    def reachable(self, task: Index, node: Index) -> Index:
        """Return whether the table has a share for a node."""
        return self._values[task, node] >= 0

    def best_share(self, task: Index, node: Index, steps_left: Index) -> Index:
        """Return the best share that can be reached from a node in the steps that are left."""
        return self._values[task, self.tree.offsets[steps_left] + node]
