"""Intervals and tests for a value on each task, or a table of them with a row for each seed.

Tasks and seeds are both samples. Seeds that differ no more than the noise between tasks
explains add no uncertainty, and any excess adds as much as so few seeds call for.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

Table = NDArray[np.float64]

ERROR_RATE = 0.05
# With fewer tasks, the interval leans too hard on gains being normal, which they are not.
MIN_CONCLUSIVE_TASKS = 30


@dataclass(frozen=True)
class Estimate:
    """A mean over tasks with Student's 95% interval, which one task cannot give."""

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


def estimate(values: ArrayLike) -> Estimate:
    from scipy.special import stdtrit

    table = np.atleast_2d(np.asarray(values, dtype=float))
    mean, tasks = float(table.mean()), table.shape[1]
    if tasks < 2:
        return Estimate(mean, None, None, tasks)
    error, freedom = _standard_error(table)
    margin = float(stdtrit(freedom, 1 - ERROR_RATE / 2) * error)
    return Estimate(mean, mean - margin, mean + margin, tasks)


def paired_difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    return estimate([a - b for a, b in zip(first, second, strict=True)])


def p_value(differences: Table) -> float:
    """The two-sided test of a zero mean. It passes at 5% when the interval leaves out zero."""
    from scipy.special import stdtr

    if differences.shape[1] < 2 or np.allclose(differences, 0, atol=1e-12):
        return 1.0
    error, freedom = _standard_error(differences)
    return float(2 * stdtr(freedom, -abs(differences.mean()) / error)) if error else 0.0


def holm(p_values: list[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them is at most the threshold."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return list(np.minimum(adjusted, 1)[np.argsort(order)].tolist())


def compare(gains: Mapping[str, Table]) -> dict[tuple[str, str], float]:
    """The adjusted p-value of every pair, in both orders.

    All pairs count, since which agent leads is known only afterwards.
    """
    pairs = list(combinations(gains, 2))
    adjusted = holm([p_value(gains[first] - gains[second]) for first, second in pairs])
    return {
        order: p for (a, b), p in zip(pairs, adjusted, strict=True) for order in ((a, b), (b, a))
    }


def _standard_error(table: Table) -> tuple[float, float]:
    """Of the grand mean, with Satterthwaite's degrees of freedom."""
    (seeds, tasks), by_task, by_seed = table.shape, table.mean(axis=0), table.mean(axis=1)
    variance, freedom = float(by_task.var(ddof=1)) / tasks, tasks - 1.0
    if seeds > 1:
        residuals = table - by_task - by_seed[:, None] + table.mean()
        noise = float(np.square(residuals).sum()) / ((seeds - 1) * (tasks - 1) * table.size)
        if (between_seeds := float(by_seed.var(ddof=1)) / seeds) > noise + 1e-24:
            doubt = variance**2 / (tasks - 1) + between_seeds**2 / (seeds - 1)
            variance += between_seeds - noise
            freedom = max(variance**2 / doubt, min(seeds, tasks) - 1)
    return variance**0.5, freedom
