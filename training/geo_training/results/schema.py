"""What a run or a benchmark measured, task by task. Every table and plot is made from this."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_env.core.filtering import all_refused
from geo_env.scoring import Metric
from geo_env.strategies.seeds import SEED_POOLS

NOOP, BEST_FIXED, OPTIMAL = "noop", "best_fixed", "optimal"
FIRST_PLACE, NOISE_FLOOR = CONTROLS = ("first_place", "noise_floor")
RESULTS_FILE = "results.json"
RESULTS_FORMAT = ("geo-benchmark", 1)
_BY_TASK = ("length_ratios", "faithful", "bertscores", "predicted")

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
    # The positions of the tasks that a content filter refused. A Run's lists all skip them.
    left_out: list[int] = field(default_factory=list)
    # Each task's part in the totals above, until it is known which tasks stay.
    parts: dict[str, list[int]] = field(default_factory=dict)

    def counting(self, **parts: list[int]) -> "Conduct":
        """Return a copy with these totals, which are given task by task."""
        totals: dict[str, Any] = {name: sum(values) for name, values in parts.items()}
        return replace(self, parts=self.parts | parts, **totals)

    def positions(self, count: int) -> list[int]:
        """Return the positions of the tasks that a list of this length is about."""
        return sorted(set(range(count + len(self.left_out))) - set(self.left_out))


@dataclass(frozen=True)
class Run:
    """One agent with one seed in one arena. Shares are by metric, and then by task."""

    baselines: dict[str, list[float]]
    shares: dict[str, list[float]]
    conduct: Conduct

    def without(self, tasks: Set[int]) -> "Run":
        """Return the run with the tasks at these positions left out too."""
        conduct, count = self.conduct, len(next(iter(self.shares.values())))
        stays = [position not in tasks for position in conduct.positions(count)]
        if not any(stays):
            raise all_refused("held-out tasks")

        def cut(lists: Mapping[str, Any]) -> dict[str, Any]:
            return {name: each and list(compress(each, stays)) for name, each in lists.items()}

        lists = cut({name: getattr(conduct, name) for name in _BY_TASK})
        conduct = replace(conduct, left_out=sorted({*conduct.left_out, *tasks}), **lists)
        return Run(cut(self.baselines), cut(self.shares), conduct.counting(**cut(conduct.parts)))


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
    # The tasks that a content filter refused for any agent or seed. They are not in `task_ids`.
    filtered_task_ids: list[str] = field(default_factory=list)

    def on_common_tasks(self) -> "ArenaResults":
        """Return the results without any task that a run lacks, so that all rows compare."""
        gone = {i for runs in self.runs.values() for run in runs for i in run.conduct.left_out}

        def settled(run: Run) -> Run:
            run = run.without(gone)
            return replace(run, conduct=replace(run.conduct, left_out=[], parts={}))

        return replace(
            self,
            task_ids=[task for i, task in enumerate(self.task_ids) if i not in gone],
            filtered_task_ids=[*self.filtered_task_ids, *(self.task_ids[i] for i in sorted(gone))],
            runs={name: list(map(settled, runs)) for name, runs in self.runs.items()},
        )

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
    """Every share that a benchmark or a run measured, from which all reports are made."""

    env: str
    rewriter: str
    metric: Metric
    seeds: list[int]
    arenas: list[ArenaResults]
    sweeps: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each swept setting, the value that each of its entrants had."""
    reference: str = NOOP
    notes: dict[str, Any] = field(default_factory=dict)
    """For a run of `geo train`, how the training went and an example of a rewrite."""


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
