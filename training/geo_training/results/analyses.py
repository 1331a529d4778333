"""What the nine seeds' scores say about the critics and the tasks, and how the agents learned."""

from typing import NamedTuple, cast

import numpy as np

from geo_agents.search.ranking import CUTOFFS, ndcg
from geo_env.wrappers import growth_exponent
from geo_training.results.schema import OPTIMAL, ArenaResults, Curves, Run, seeds_among
from geo_training.results.statistics import Estimate, Table, estimate

_NEAR_OPTIMAL = 0.55
# A curve runs over episodes (0), or over engine calls (1), which all agents have in common.
_AXES = {"gain/episode": 1, "gain/held_out": 1, "regret/cumulative": 0, "regret/held_out": 1}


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


def with_held_out_regret(arena: ArenaResults, run: Run, metric: str) -> Curves:
    """A run's curves, and where the optimum is known its cumulative regret on held-out tasks.

    That counts one task for each engine call. A measurement stands for the calls before it.
    """
    curves = run.conduct.curves
    if OPTIMAL not in arena.runs or "gain/held_out" not in curves:
        return curves
    episodes, calls, gains = np.array(curves["gain/held_out"]).T
    regrets = 100 * arena.gains(OPTIMAL, metric).mean() - gains
    totals = np.cumsum(regrets * np.diff(calls, prepend=0))
    return curves | {"regret/held_out": list(zip(episodes, calls, totals, strict=True))}


def regret_exponents(arena: ArenaResults, metric: str) -> dict[str, list[Estimate | None]]:
    """For each learner, over its seeds: that of its training, and that on held-out tasks."""

    def exponent(curves: list[Curves], tag: str) -> Estimate | None:
        points = [np.array(each[tag]).T for each in curves if tag in each]
        found = [growth_exponent(each[_AXES[tag]], each[2]) for each in points]
        return estimate(cast(list[float], found)) if found and None not in found else None

    by_agent = {
        name: [with_held_out_regret(arena, run, metric) for run in runs]
        for name, runs in arena.runs.items()
    }
    return {
        name: [exponent(curves, "regret/cumulative"), exponent(curves, "regret/held_out")]
        for name, curves in by_agent.items()
        if "regret/held_out" in curves[0]
    }


def learning_curves(arena: ArenaResults, metric: str) -> dict[str, dict[str, dict[int, Estimate]]]:
    """By tag and agent, the mean over the seeds at each step, with its interval."""
    found: dict[str, dict[str, dict[int, Estimate]]] = {}
    for name, runs in arena.runs.items():
        by_seed = [with_held_out_regret(arena, run, metric) for run in runs]
        for tag in by_seed[0]:
            curves, axis = [np.array(each[tag]) for each in by_seed if tag in each], _AXES[tag]
            steps = np.unique(curves[0][:, axis].clip(max=min(c[-1, axis] for c in curves)))
            values = np.array([np.interp(steps, curve[:, axis], curve[:, 2]) for curve in curves])
            band = dict(zip(map(int, steps), map(estimate, values.T), strict=True))
            found.setdefault(tag, {})[name] = band
    return found
