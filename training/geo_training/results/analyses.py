"""What the nine seeds' scores say about the critics and the tasks, and how the agents learned."""

from typing import NamedTuple

import numpy as np

from geo_agents.search.ranking import CUTOFFS, ndcg
from geo_training.results.schema import ArenaResults, seeds_among
from geo_training.results.statistics import Estimate, Table, estimate

_NEAR_OPTIMAL = 0.55


class Sensitivity(NamedTuple):
    """A value for each task."""

    sensitivity: Table
    best_share: Table


def has_all_seeds(arena: ArenaResults) -> bool:
    return bool(seeds_among(arena.runs))


def sensitivity(arena: ArenaResults, metric: str) -> Sensitivity:
    """A.1.1: the part of the seeds that get under 55% of the best one's share."""
    shares = np.array([arena.shares(name, metric).mean(axis=0) for name in seeds_among(arena.runs)])
    best = shares.max(axis=0)
    return Sensitivity(1 - (shares >= _NEAR_OPTIMAL * best).mean(axis=0), best)


def critic_quality(arena: ArenaResults, metric: str) -> dict[str, list[Estimate]]:
    """Table 4: NDCG at each cut-off, over the tasks where the seeds' gains differ."""
    rankers: dict[str, Table] = {}
    for name in arena.agents:
        predicted = arena.conduct(name, "predicted")
        # Variants that plan differently with one critic would repeat its row.
        known = arena.conduct(name, "seed_means") is not None
        if (
            predicted is not None
            and known
            and not any(np.array_equal(predicted, p) for p in rankers.values())
        ):
            rankers[name] = predicted
    if not rankers:
        return {}
    gains = np.stack([arena.gains(name, metric) for name in seeds_among(arena.runs)], axis=-1)
    means = np.array([run.conduct.seed_means for run in arena.runs[next(iter(rankers))]])
    rankers["(context-blind)"] = np.broadcast_to(means[:, None], gains.shape)
    rankers["(random)"] = np.zeros(gains.shape)
    varied = np.ptp(gains, axis=-1) > 0
    cases = [(np.flatnonzero(seeds), task) for task, seeds in enumerate(varied.T) if seeds.any()]

    def quality(scores: Table, k: int) -> Estimate:
        by_task = ([ndcg(scores[s, t], gains[s, t], k) for s in seeds] for seeds, t in cases)
        return estimate([float(np.mean(values)) for values in by_task])

    return {name: [quality(s, k) for k in CUTOFFS] for name, s in rankers.items() if cases}


def learning_curves(arena: ArenaResults) -> dict[str, dict[str, dict[int, Estimate]]]:
    """By tag and agent, the mean over the seeds at each step, with its interval.

    Regret is over episodes. Gains are over engine calls, which all agents have in common.
    """
    found: dict[str, dict[str, dict[int, Estimate]]] = {}
    for name, runs in arena.runs.items():
        for tag in runs[0].conduct.curves:
            curves = [
                np.array(run.conduct.curves[tag]) for run in runs if tag in run.conduct.curves
            ]
            axis = 0 if tag.startswith("regret") else 1
            steps = np.unique(curves[0][:, axis].clip(max=min(c[-1, axis] for c in curves)))
            values = np.array([np.interp(steps, curve[:, axis], curve[:, 2]) for curve in curves])
            band = dict(zip(map(int, steps), map(estimate, values.T), strict=True))
            found.setdefault(tag, {})[name] = band
    return found
