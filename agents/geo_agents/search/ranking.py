"""How well a critic orders strategies, beside two rankings that need no critic."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from geo_env import GainModel, Labelled, Strategy

CUTOFFS = (1, 3, 5)


def mean_gains(labels: Sequence[Labelled]) -> dict[Strategy, float]:
    gains: dict[Strategy, list[float]] = {}
    for labelled in labels:
        for strategy, gain in zip(labelled.strategies, labelled.gains, strict=True):
            gains.setdefault(strategy, []).append(gain)
    return {strategy: fmean(values) for strategy, values in gains.items()}


def ndcg(predicted: ArrayLike, gains: ArrayLike, k: int) -> float:
    """NDCG@k, with a strategy's gain over the worst as its relevance. The gains must differ.

    Tied predictions share their relevance, so equal ones give a random order's expected value.
    """
    scores, relevance = np.asarray(predicted), np.asarray(gains) - np.min(gains)
    shared = np.array([relevance[scores == score].mean() for score in scores])
    discounts = 1 / np.log2(2 + np.arange(min(k, len(scores))))
    ideal = np.sort(relevance)[::-1][:k] @ discounts
    return float(shared[np.argsort(-scores)][:k] @ discounts / ideal)


def ranking_quality(
    critic: GainModel, labels: Sequence[Labelled], training_means: Mapping[Strategy, float]
) -> dict[str, dict[str, list[float]]]:
    """Each context's NDCG, by ranker and cut-off. Contexts where all gains tie are left out.

    The context-blind ranker orders strategies by their mean gain in training.
    """
    quality: dict[str, dict[str, list[float]]] = {}
    for labelled in labels:
        if len(set(labelled.gains)) == 1:
            continue
        rankers: dict[str, ArrayLike] = {
            "critic": critic.predict([labelled.state], labelled.strategies)[0],
            "context_blind": [training_means[strategy] for strategy in labelled.strategies],
            "random": np.zeros(len(labelled.gains)),
        }
        for name, predicted in rankers.items():
            for k in CUTOFFS:
                values = quality.setdefault(name, {}).setdefault(f"ndcg@{k}", [])
                values.append(ndcg(predicted, labelled.gains, k))
    return quality
