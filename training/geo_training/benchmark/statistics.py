"""Intervals and tests for tables that have a row for each seed and a column for each task.

Tasks and seeds are both samples. Seeds that differ no more than the noise between tasks
explains add no uncertainty, and any excess adds as much as so few seeds call for.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from geo_training.intervals import CONFIDENCE, Estimate

Table = NDArray[np.float64]

ERROR_RATE = 1 - CONFIDENCE
_RESAMPLES = 2000


class _Variances(NamedTuple):
    """Of the grand mean."""

    tasks: float
    seeds: float  # the noise within tasks included
    noise: float


def bootstrap(table: Table) -> Estimate:
    """The mean, with an interval from resampling tasks and seeds. Give differences to pair them."""
    (seeds, tasks), mean = table.shape, float(table.mean())
    if tasks < 2:
        return Estimate(mean, None, None, tasks)
    rng, parts = np.random.default_rng(0), _variances(table)
    draws = mean + _resampled_errors(table.mean(axis=0), rng)
    if seeds > 1 and parts.seeds > parts.noise:
        excess = np.sqrt(1 - parts.noise / parts.seeds)
        draws += excess * _resampled_errors(table.mean(axis=1), rng)
    low, high = np.quantile(draws, [ERROR_RATE / 2, 1 - ERROR_RATE / 2])
    return Estimate(mean, float(low), float(high), tasks)


def p_value(differences: Table) -> float:
    """Student's two-sided test of a zero mean, with Satterthwaite's degrees of freedom."""
    seeds, tasks = differences.shape
    if tasks < 2 or np.allclose(differences, 0, atol=1e-12):
        return 1.0
    parts = _variances(differences)
    excess = max(0.0, parts.seeds - parts.noise)
    if not (variance := parts.tasks + excess):
        return 0.0
    doubt = parts.tasks**2 / (tasks - 1) + (parts.seeds**2 / (seeds - 1) if excess else 0)
    freedom = max(variance**2 / doubt, min(seeds, tasks) - 1)
    return float(2 * stats.t.sf(abs(differences.mean()) / np.sqrt(variance), freedom))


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


def _variances(table: Table) -> _Variances:
    (seeds, tasks), by_task, by_seed = table.shape, table.mean(axis=0), table.mean(axis=1)
    between_tasks = float(by_task.var(ddof=1)) / tasks
    if seeds == 1:
        return _Variances(between_tasks, 0.0, 0.0)
    residuals = table - by_task - by_seed[:, None] + table.mean()
    noise = float(np.square(residuals).sum()) / ((seeds - 1) * (tasks - 1) * table.size)
    return _Variances(between_tasks, float(by_seed.var(ddof=1)) / seeds, noise)


def _resampled_errors(values: Table, rng: np.random.Generator) -> Table:
    """Widened by a draw of the unknown spread, without which few values give too short a range."""
    count = len(values)
    errors = rng.choice(values - values.mean(), (_RESAMPLES, count)).mean(axis=1)
    return np.asarray(errors * np.sqrt(count / rng.chisquare(count - 1, _RESAMPLES)))
