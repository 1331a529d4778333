from collections.abc import Sequence
from statistics import fmean

from geo_env import Labelled, Strategy


def mean_gains(labels: Sequence[Labelled]) -> dict[Strategy, float]:
    gains: dict[Strategy, list[float]] = {}
    for labelled in labels:
        for strategy, gain in zip(labelled.strategies, labelled.gains, strict=True):
            gains.setdefault(strategy, []).append(gain)
    return {strategy: fmean(values) for strategy, values in gains.items()}
