"""The critic's hybrid objective (Eq. 5-8)."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from geo_agents.agenticgeo.coevolution import Loss


class Pair(NamedTuple):
    better: int
    worse: int
    weight: float


def preference_pairs(
    rewards: Sequence[float], dense_top: int, global_pairs: int, rng: np.random.Generator
) -> list[Pair]:
    """Every ordered pair among the top strategies, and a sample of the others.

    The weights are Eq. 7. Strategies that tie share a rank and form no pair.
    """
    ranks = [1 + sum(other > reward for other in rewards) for reward in rewards]
    pairs = [
        Pair(i, j, 1 / (ranks[i] + ranks[j]))
        for i, j in permutations(range(len(rewards)), 2)
        if ranks[i] < ranks[j]
    ]
    dense = [pair for pair in pairs if ranks[pair.worse] <= dense_top]
    others = [pair for pair in pairs if ranks[pair.worse] > dense_top]
    return dense + [others[i] for i in rng.permutation(len(others))[:global_pairs]]


def hybrid_loss(
    scores: torch.Tensor, rewards: Sequence[float], pairs: Sequence[Pair], regression_weight: float
) -> tuple[torch.Tensor, Loss]:
    """Eq. 5: the weighted pairwise loss (Eq. 8) plus a multiple of the Huber loss (Eq. 6)."""
    regression = functional.huber_loss(scores, scores.new_tensor(rewards))
    pairwise = scores.new_zeros(())
    if pairs:
        better, worse, weights = map(list, zip(*pairs, strict=True))
        margins = scores[better] - scores[worse]
        pairwise = (scores.new_tensor(weights) * functional.softplus(-margins)).mean()
    total = pairwise + regression_weight * regression
    return total, Loss(total.item(), pairwise.item(), regression.item())
