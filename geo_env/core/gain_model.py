from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from geo_env.core.state import State
from geo_env.strategies import Strategy


@dataclass(frozen=True)
class Labelled:
    """A training example for a critic: the measured gains of strategies on one state."""

    state: State
    strategies: tuple[Strategy, ...]
    gains: tuple[float, ...]


class GainModel(Protocol):
    """The interface of a critic, which is a model that predicts what strategies gain."""

    def predict(
        self, states: Sequence[State], strategies: Sequence[Strategy]
    ) -> NDArray[np.float64]:
        """Return the expected gains, with a row for each state and a column for each strategy."""
