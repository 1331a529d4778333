"""Sibling-aware advantages and their weights (Eq. 10 and 11)."""

import math
from collections.abc import Sequence
from statistics import fmean


def sibling_advantages(
    deltas: Sequence[float], pnd_scores: Sequence[float], sibling_weight: float
) -> list[float]:
    """Eq. 10. A delta is a child's reward minus its parent's; the mean includes the child."""
    baseline = sibling_weight * fmean(deltas)
    return [
        delta - baseline + (pnd if delta < 0 else 0.0)
        for delta, pnd in zip(deltas, pnd_scores, strict=True)
    ]


def awr_weight(advantage: float, temperature: float, limit: float) -> float:
    """exp(A / beta) of Eq. 11, clipped so that one lucky score cannot swamp a batch."""
    return math.exp(min(advantage / temperature, math.log(limit)))


def inversions(deltas: Sequence[float], advantages: Sequence[float]) -> list[bool]:
    """For each pair of a losing and a winning sibling, whether the bonus put the loser first."""
    siblings = list(zip(deltas, advantages, strict=True))
    losers = [advantage for delta, advantage in siblings if delta < 0]
    winners = [advantage for delta, advantage in siblings if delta > 0]
    return [loser > winner for loser in losers for winner in winners]
