from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from geo_env import State, Strategy


@dataclass(frozen=True)
class Labelled:
    """The gains that the engine gave several strategies in one context (Eq. 4)."""

    state: State
    strategies: tuple[Strategy, ...]
    gains: tuple[float, ...]


def mean_gains(labels: Sequence[Labelled]) -> dict[Strategy, float]:
    gains: dict[Strategy, list[float]] = {}
    for labelled in labels:
        for strategy, gain in zip(labelled.strategies, labelled.gains, strict=True):
            gains.setdefault(strategy, []).append(gain)
    return {strategy: fmean(values) for strategy, values in gains.items()}
