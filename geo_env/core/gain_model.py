from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from geo_env.core.state import State
from geo_env.strategies import Strategy


@dataclass(frozen=True)
class Labelled:
    """The gains that the engine gave several strategies in one context (Eq. 4)."""

    state: State
    strategies: tuple[Strategy, ...]
    gains: tuple[float, ...]


class GainModel(Protocol):
    """A critic, as planners and simulators know it."""

    def predict(
        self, states: Sequence[State], strategies: Sequence[Strategy]
    ) -> NDArray[np.float64]:
        """The expected change of share: a row for each state, a column for each strategy."""
