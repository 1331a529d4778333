"""An arena's rows: each entrant's gain, how it came about, and what the tests make of it."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from geo_env.scoring import Metric
from geo_training.results.schema import CONTROLS, NOOP, ArenaResults
from geo_training.results.statistics import ERROR_RATE, Estimate, compare, estimate

Verdict = Literal["better", "tie", "worse"]


@dataclass(frozen=True)
class Comparison:
    against: str
    difference: Estimate
    adjusted_p: float
    verdict: Verdict


@dataclass(frozen=True)
class Standing:
    """None is what the environment cannot tell, or a comparison with itself."""

    agent: str
    control: bool
    gains: dict[str, Estimate]
    share: float
    faithful_gain: Estimate | None
    faithful_rate: float | None
    bertscore: float | None
    length_ratio: float | None
    failure_rate: float | None
    training_calls: float | None
    against_noop: Comparison | None
    against_leader: Comparison | None
    against_reference: Comparison | None = None


def by_gain(arena: ArenaResults, metric: Metric) -> list[str]:
    """The agents, from the highest mean gain down."""
    return sorted(arena.agents, key=lambda name: -arena.gains(name, metric).mean())


def standings(arena: ArenaResults, metric: Metric, reference: str = NOOP) -> list[Standing]:
    """The agents from the highest gain down, and then the unranked ones and the controls."""
    ranked = by_gain(arena, metric)
    names = [*ranked, *arena.unranked, *(name for name in CONTROLS if name in arena.runs)]
    gains = {name: arena.gains(name, metric) for name in names}
    p_values = compare(
        {n: g for n, g in gains.items() if n not in arena.unranked or n == reference}
    )

    def against(name: str, other: str) -> Comparison | None:
        if name == other or name in arena.unranked:
            return None
        difference, p = estimate(gains[name] - gains[other]), p_values[name, other]
        found: Verdict = "better" if difference.mean > 0 else "worse"
        return Comparison(other, difference, p, found if p <= ERROR_RATE else "tie")

    def mean(name: str, key: str) -> float | None:
        values = arena.conduct(name, key)
        return None if values is None else float(values.mean())

    rows = []
    for name in names:
        faithful, failed = arena.conduct(name, "faithful"), mean(name, "failed_rewrites")
        metrics = [each for each in get_args(Metric) if each in arena.runs[name][0].shares]
        rows.append(
            Standing(
                agent=name,
                control=name not in ranked,
                gains={each: estimate(arena.gains(name, each)) for each in metrics},
                share=float(arena.shares(name, metric).mean()),
                # An unfaithful rewrite scores as the untouched document does on the same samples.
                faithful_gain=None
                if faithful is None
                else estimate(np.where(faithful, gains[name], gains[NOOP])),
                faithful_rate=mean(name, "faithful"),
                bertscore=mean(name, "bertscores"),
                length_ratio=mean(name, "length_ratios"),
                failure_rate=failed and failed / (mean(name, "rewrites") or 1),
                training_calls=mean(name, "training_calls"),
                against_noop=against(name, NOOP),
                against_leader=None if name in CONTROLS else against(name, names[0]),
                against_reference=None if reference == NOOP else against(name, reference),
            )
        )
    return rows
