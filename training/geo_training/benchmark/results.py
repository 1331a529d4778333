"""What a benchmark measured, task by task. Every table and plot is made from this."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from geo_env.scoring import Metric
from geo_env.storage import read_versioned, write_versioned

T = TypeVar("T")

NOOP = "noop"
FIRST_PLACE, NOISE_FLOOR = CONTROLS = ("first_place", "noise_floor")
RESULTS_FILE = "results.json"
RESULTS_FORMAT = ("geo-benchmark", 1)
_PIECE_FORMAT = ("geo-benchmark-piece", 1)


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

    @property
    def agents(self) -> list[str]:
        return [name for name in self.runs if name not in CONTROLS]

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


def load_results(source: str | os.PathLike[str]) -> Results:
    """From a benchmark's folder, or its results.json."""
    path = Path(source).expanduser()
    with read_versioned(path / RESULTS_FILE if path.is_dir() else path, *RESULTS_FORMAT) as saved:
        return TypeAdapter(Results).validate_python(saved)


def kept(path: Path, kind: type[T], make: Callable[[], T]) -> T:
    """The dataclass that is stored at `path`, made first if it is not there."""
    if not path.exists():
        piece: Any = make()
        write_versioned(path, *_PIECE_FORMAT, asdict(piece))
    with read_versioned(path, *_PIECE_FORMAT) as saved:
        return TypeAdapter(kind).validate_python(saved)
