"""What a run or a benchmark measured, task by task. Every table and plot is made from this."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_env.scoring import Metric
from geo_env.strategies.seeds import SEED_POOLS

NOOP, BEST_FIXED, OPTIMAL = "noop", "best_fixed", "optimal"
FIRST_PLACE, NOISE_FLOOR = CONTROLS = ("first_place", "noise_floor")
RESULTS_FILE = "results.json"
RESULTS_FORMAT = ("geo-benchmark", 1)

# By TensorBoard's tag, points of episodes, engine calls and value.
Curves = dict[str, list[tuple[int, int, float]]]


@dataclass(frozen=True)
class Cell:
    """An elite's place on the map of the archive."""

    strategy_type: str
    output_schema: str
    gain: float
    measured: bool


@dataclass(frozen=True)
class Conduct:
    """What an agent did, apart from any score. None is unknown; a list has a value a task."""

    training_calls: int | None = 0
    rewrites: int = 0
    failed_rewrites: int | None = 0
    length_ratios: list[float] | None = None
    faithful: list[bool] | None = None
    bertscores: list[float] | None = None
    # With an archive: the critic's gains for the nine seeds, and their means in training.
    predicted: list[list[float]] | None = None
    seed_means: list[float] | None = None
    archive: list[Cell] | None = None
    # Where fidelity is checked, the texts that differ from their originals.
    changed: int | None = None
    curves: Curves = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """One agent with one seed in one arena. Shares are by metric, and then by task."""

    baselines: dict[str, list[float]]
    shares: dict[str, list[float]]
    conduct: Conduct


@dataclass(frozen=True)
class ArenaResults:
    name: str
    dataset: str
    engine: str
    task_ids: list[str]
    competition: int = 0
    runs: dict[str, list[Run]] = field(default_factory=dict)
    # The agents that can look up this environment's reward.
    unranked: list[str] = field(default_factory=list)

    @property
    def agents(self) -> list[str]:
        return [name for name in self.runs if name not in (*CONTROLS, *self.unranked)]

    def shares(self, name: str, metric: str) -> NDArray[np.float64]:
        """A row for each seed, and a column for each task."""
        return np.array([run.shares[metric] for run in self.runs[name]])

    def gains(self, name: str, metric: str) -> NDArray[np.float64]:
        baselines = np.array([run.baselines[metric] for run in self.runs[name]], dtype=float)
        return np.asarray(self.shares(name, metric) - baselines)

    def conduct(self, name: str, key: str) -> NDArray[Any] | None:
        """A field of the Conduct, with a row for each seed."""
        values = [getattr(run.conduct, key) for run in self.runs[name]]
        return None if any(value is None for value in values) else np.array(values)


@dataclass(frozen=True)
class Results:
    env: str
    rewriter: str
    metric: Metric
    seeds: list[int]
    arenas: list[ArenaResults]
    # For each swept setting, the value of each of its entrants.
    sweeps: dict[str, dict[str, float]] = field(default_factory=dict)
    reference: str = NOOP
    # Of `geo train`: how the training went, and an example.
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Learned:
    """What an agent's training tells, whichever tasks it then plays."""

    engine_calls: int | None
    curves: Curves = field(default_factory=dict)
    seed_means: dict[str, float] | None = None

    @classmethod
    def of(cls, run: Results) -> "Learned":
        conduct, seeds = run.arenas[0].runs[run.notes["agent"]][0].conduct, run.notes["seed_gains"]
        return cls(conduct.training_calls, conduct.curves, {n: e["mean"] for n, e in seeds.items()})

    def told(self, conduct: Conduct) -> Conduct:
        means = self.seed_means or {}
        known = [means[name] for name in seeds_among(means)] or None
        return replace(
            conduct, training_calls=self.engine_calls, curves=self.curves, seed_means=known
        )


def row_of(agent: str) -> str:
    return NOOP if agent == "nothing" else agent


def seeds_among(names: Collection[str]) -> list[str]:
    """The nine seeds, as prompts or as edit rules, if all of them are there."""
    pools = ([seed.name for seed in pool] for pool in SEED_POOLS.values())
    return next((pool for pool in pools if set(pool) <= set(names)), [])
