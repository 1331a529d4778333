"""Means with their uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

CONFIDENCE = 0.95
# With fewer tasks, the interval leans too hard on gains being normal, which they are not.
MIN_CONCLUSIVE_TASKS = 30


@dataclass(frozen=True)
class Estimate:
    """A mean over tasks with Student's interval, which one task cannot give."""

    mean: float
    low: float | None
    high: float | None
    tasks: int

    @property
    def sign(self) -> int:
        """1 or -1 if the interval lies above or below zero, and otherwise 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)

    def points(self) -> str:
        mean = f"{100 * self.mean:+.1f}"
        if self.low is None or self.high is None:
            return mean
        return f"{mean} ({100 * self.low:+.1f} to {100 * self.high:+.1f})"


def estimate(values: Sequence[float]) -> Estimate:
    mean, count = float(np.mean(values)), len(values)
    if count < 2:
        return Estimate(mean, None, None, count)
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * stats.sem(values))
    return Estimate(mean, mean - margin, mean + margin, count)


def paired_difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    return estimate([a - b for a, b in zip(first, second, strict=True)])
