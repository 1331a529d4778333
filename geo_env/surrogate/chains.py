"""Many states of one task, as arrays. A critic that knows them need not read each state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_env.core import State
from geo_env.strategies import Strategy


@dataclass(frozen=True, eq=False)
class Chains(Sequence[State]):
    """The states that chains of the pool's strategies lead to from `start`."""

    start: State
    pool: Sequence[Strategy]
    used: NDArray[np.bool_]  # a row for each state, and a column for each strategy
    shares: NDArray[np.float64]
    applied: Sequence[tuple[Strategy, ...]]  # in their order

    @cached_property
    def _states(self) -> list[State]:
        start = self.start
        return [
            replace(start, text=None if applied else start.text, applied=applied, share=share)
            for applied, share in zip(self.applied, self.shares.tolist(), strict=True)
        ]

    def __len__(self) -> int:
        return len(self.shares)

    def __getitem__(self, position: Any) -> Any:
        return self._states[position]
