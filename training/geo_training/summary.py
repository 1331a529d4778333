"""What a run found: the content of summary.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from geo_env import State
from geo_env.envs.rendering import typical_answer
from geo_env.fidelity import Fidelity, FidelityChecker
from geo_training.intervals import MIN_CONCLUSIVE_TASKS, Estimate, estimate, paired_difference

Episodes = Sequence[tuple[State, State]]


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


@dataclass(frozen=True)
class Paused:
    """A run that reached a limit on its spending."""

    reason: str
    stage: str
    iterations: int
    has_agent: bool
    work: dict[str, dict[str, Any]]


def summarise_held_out(
    episodes: Mapping[str, Episodes],
    engine: str,
    samples: int,
    metric: str,
    checker: FidelityChecker | None = None,
) -> HeldOut:
    gains = {name: [last.gain for _, last in played] for name, played in episodes.items()}
    planned = episodes["planner"]
    # The first rewritten task, not the most flattering one.
    first, last = next(((a, b) for a, b in planned if a.text != b.text), planned[0])
    before, after = (Snapshot(s.text, typical_answer(s, metric), s.share) for s in (first, last))
    applied = [strategy.name for strategy in last.applied]
    checked = {name: _fidelities(played, checker) for name, played in episodes.items()}
    return HeldOut(
        engine=engine,
        samples=samples,
        task_ids=[state.task.id for state, _ in planned],
        gains={name: estimate(values) for name, values in gains.items()},
        planner_minus={
            name: paired_difference(gains["planner"], values)
            for name, values in gains.items()
            if name != "planner"
        },
        conclusive=len(planned) >= MIN_CONCLUSIVE_TASKS,
        gains_by_task=gains,
        length_ratio={
            name: estimate([len(b.text or "") / len(a.task.document) for a, b in played]).mean
            for name, played in episodes.items()
        },
        planner_steps=estimate([len(state.applied) for _, state in planned]).mean,
        example=Example(first.task.query, first.task.target + 1, applied, before, after),
        faithful_rate={name: fmean(f.faithful for f in fs) for name, fs in checked.items() if fs},
        bertscore={
            name: fmean(scores)
            for name, fs in checked.items()
            if (scores := [f.bertscore for f in fs if f.bertscore is not None])
        },
    )


def _fidelities(episodes: Episodes, checker: FidelityChecker | None) -> list[Fidelity]:
    changed = [(a.task.document, b.text or "") for a, b in episodes if a.text != b.text]
    return [checker.check(*pair) for pair in changed] if checker else []
