"""summary.json, the digest of a run's results, and reading the results of any folder."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import TypeAdapter

from geo_env import ConfigError
from geo_env.storage import read_versioned, write_versioned
from geo_training.results.schema import (
    BEST_FIXED,
    NOOP,
    RESULTS_FILE,
    RESULTS_FORMAT,
    ArenaResults,
    Conduct,
    Results,
    Run,
    row_of,
)
from geo_training.results.statistics import (
    MIN_CONCLUSIVE_TASKS,
    Estimate,
    estimate,
    paired_difference,
)

_FILE, _FORMAT = "summary.json", ("geo-summary", 1)


@dataclass(frozen=True)
class Snapshot:
    document: str | None
    answer: str | None
    share: float


@dataclass(frozen=True)
class Example:
    query: str
    source_number: int
    strategies: list[str]
    before: Snapshot
    after: Snapshot


@dataclass(frozen=True)
class HeldOut:
    """Gains are changes of share, from 0 to 1, by policy: nothing, best_seed and planner."""

    engine: str
    samples: int
    task_ids: list[str]
    gains: dict[str, Estimate]
    planner_minus: dict[str, Estimate]
    conclusive: bool
    gains_by_task: dict[str, list[float]]
    length_ratio: dict[str, float]
    planner_steps: float
    example: Example
    # Of the final texts that differ from their originals, if fidelity is checked.
    faithful_rate: dict[str, float] = field(default_factory=dict)
    bertscore: dict[str, float] = field(default_factory=dict)
    filtered_task_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    engine: str
    rewriter: str
    metric: str
    train_tasks: int
    iterations: int
    best_seed: str
    seed_gains: dict[str, Estimate]
    ndcg_after_alignment: dict[str, dict[str, Estimate]]
    ndcg_after_evolution: dict[str, dict[str, Estimate]]
    archive: dict[str, int | float]
    held_out: HeldOut
    # For training and for the held-out evaluation: the tally, and paid and cached model calls.
    work: dict[str, dict[str, Any]]
    seconds: dict[str, float]  # by stage, in the last attempt
    aligned_on: str | None = None  # a recording's engine and rewriter
    agent: str = "agenticgeo"
    env: str = "live"
    report_env: str = "live"


@dataclass(frozen=True)
class PolicySummary:
    """Of an agent without an archive. Gains are by policy: nothing, best_fixed and agent."""

    agent: str
    env: str
    report_env: str
    engine: str
    rewriter: str
    metric: str
    episodes: int
    engine_calls: int
    seconds: float
    regret_kind: str
    cumulative_regret: float
    regret_exponent: float | None
    best_fixed: str
    task_ids: list[str]
    gains: dict[str, Estimate]
    agent_minus: dict[str, Estimate]
    gains_by_task: dict[str, list[float]]
    filtered_task_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Paused:
    """A run that reached a limit on its spending."""

    reason: str
    stage: str
    iterations: int
    has_agent: bool
    work: dict[str, dict[str, Any]]


AnySummary = Summary | PolicySummary | Paused


def write(folder: Path, outcome: Results | Paused) -> AnySummary:
    """The summary comes last, since it marks a run as finished."""
    if isinstance(outcome, Results):
        write_versioned(folder / RESULTS_FILE, *RESULTS_FORMAT, asdict(outcome))
    found = _digest(outcome) if isinstance(outcome, Results) else outcome
    write_versioned(folder / _FILE, *_FORMAT, {"finished": found is not outcome, **asdict(found)})
    return found


def read_finished(folder: Path) -> Summary | PolicySummary | None:
    if not (folder / _FILE).exists():
        return None
    with read_versioned(folder / _FILE, *_FORMAT) as saved:
        return _parsed(saved) if saved["finished"] else None


def gains_of(summary: AnySummary) -> dict[str, Estimate]:
    return dict(getattr(getattr(summary, "held_out", summary), "gains", {}))


def load_results(source: str | os.PathLike[str]) -> Results:
    """Read the results of a benchmark or a finished run, from its folder or JSON file."""
    path = Path(source).expanduser()
    if (path / _FILE).exists() and not (path / RESULTS_FILE).exists():
        if not (summary := read_finished(path)):
            raise ConfigError(f"The run in {path} is paused. Finish it with `geo train`.")
        return as_results(asdict(summary))
    with read_versioned(path / RESULTS_FILE if path.is_dir() else path, *RESULTS_FORMAT) as saved:
        for arena in saved["arenas"] if saved["env"] == "sim" else ():
            arena.setdefault("unranked", [name for name in arena["runs"] if name == "planner"])
        return TypeAdapter(Results).validate_python(saved)


def as_results(summary: dict[str, Any]) -> Results:
    """For a run of the first release, which kept only gains: they stand in for the shares."""
    notes = {"env": "live", "report_env": "live", "trained_for": summary["engine"]}
    notes |= summary | summary.get("held_out", {})
    if "held_out" in summary:
        notes |= {BEST_FIXED: summary["best_seed"], "episodes": summary["iterations"]}
        notes["engine_calls"] = summary["work"]["training"]["engine_calls"]
    metric, ids, rows = (
        summary["metric"],
        notes["task_ids"],
        (NOOP, BEST_FIXED, row_of(notes["agent"])),
    )
    calls = {rows[-1]: int(notes["engine_calls"])}
    runs = {
        row: [Run({metric: [0.0] * len(ids)}, {metric: gains}, Conduct(calls.get(row, 0), 0, None))]
        for row, gains in zip(rows, notes["gains_by_task"].values(), strict=True)
    }
    arena = ArenaResults("main", "the test split", notes["engine"], ids, runs=runs)
    arena.unranked.extend(row for row in rows if (row, notes["report_env"]) == ("planner", "sim"))
    return Results(
        notes["report_env"], notes["rewriter"], metric, [0], [arena], {}, BEST_FIXED, notes
    )


def _digest(results: Results) -> Summary | PolicySummary:
    notes, (arena,) = results.notes, results.arenas
    evolved = "seed_gains" in notes
    names = ("nothing", "best_seed", "planner") if evolved else ("nothing", "best_fixed", "agent")
    rows = dict(zip(names, (NOOP, BEST_FIXED, row_of(notes["agent"])), strict=True))
    gains = {name: arena.gains(row, results.metric)[0].tolist() for name, row in rows.items()}
    held_out = notes | {
        "engine": arena.engine,
        "task_ids": arena.task_ids,
        "filtered_task_ids": arena.filtered_task_ids,
        "gains": {name: estimate(values) for name, values in gains.items()},
        f"{names[-1]}_minus": {
            n: paired_difference(gains[names[-1]], gains[n]) for n in names[:-1]
        },
        "gains_by_task": gains,
    }
    world = {"rewriter": results.rewriter, "metric": results.metric, "report_env": results.env}
    if not evolved:
        return _parsed(held_out | world | {"seconds": notes["seconds"].get("Training", 0.0)})
    conducts, count = (
        {n: arena.runs[row][0].conduct for n, row in rows.items()},
        len(arena.task_ids),
    )
    for name, key in (("faithful_rate", "faithful"), ("bertscore", "bertscores")):
        # Over the changed texts. Each of the others has the value 1.
        changed = {n: (getattr(c, key), c.changed) for n, c in conducts.items() if c.changed}
        held_out[name] = {n: 1 - (count - sum(v)) / k for n, (v, k) in changed.items() if v}
    held_out |= {
        "conclusive": count >= MIN_CONCLUSIVE_TASKS,
        "length_ratio": {n: fmean(c.length_ratios) for n, c in conducts.items() if c.length_ratios},
        "planner_steps": conducts["planner"].rewrites / count,
    }
    renamed = {"engine": "trained_for", "iterations": "episodes", "best_seed": BEST_FIXED}
    return _parsed(
        notes | world | {k: notes[v] for k, v in renamed.items()} | {"held_out": held_out}
    )


def _parsed(values: dict[str, Any]) -> Summary | PolicySummary:
    kind: Any = Summary if "held_out" in values else PolicySummary
    parsed: Summary | PolicySummary = TypeAdapter(kind).validate_python(values)
    return parsed
