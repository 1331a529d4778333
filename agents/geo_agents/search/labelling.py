"""Offline supervision: the gain of every strategy on every task (Eq. 4)."""

import gc
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from geo_env import ConfigError, Labelled, Recording, Strategy, Task
from geo_env.core import EvaluationCore
from geo_env.scoring import Metric
from geo_env.surrogate import task_digest


def label(
    evaluator: EvaluationCore,
    tasks: Sequence[Task],
    strategies: Sequence[Strategy],
    with_features: bool = False,
) -> list[Labelled]:
    """A task is left out if the engine's content filter refuses any of its prompts."""
    with evaluator.past_filters():
        starts, outcomes = evaluator.try_all(tasks, strategies, with_features)
    left = iter(outcomes)
    rows = ((s, list(islice(left, len(strategies)))) for s in starts if not s.filtered)
    return [
        Labelled(state, tuple(strategies), tuple(outcome.gain for outcome in row))
        for state, row in rows
        if not any(outcome.state.filtered for outcome in row)
    ]


def label_batches(
    evaluator: EvaluationCore, batches: Iterable[Sequence[Task]], strategies: Sequence[Strategy]
) -> list[Labelled]:
    # A full collection would scan all of torch's objects, while the server stands idle.
    gc.freeze()
    try:
        return [row for batch in batches for row in label(evaluator, batch, strategies)]
    finally:
        gc.unfreeze()


class RecordedLabels(NamedTuple):
    labels: list[Labelled]
    engine_calls: int  # that labelling would have made
    source: str


def recorded_labels(
    recording: Recording, tasks: Sequence[Task], strategies: Sequence[Strategy], metric: Metric
) -> RecordedLabels:
    """The labels of `label`, from a recording. The texts are the tasks' own."""
    chains = [(position,) for position in recording.positions(strategies)]
    by_digest = {recorded.digest: recorded for recorded in recording.select("train").tasks}
    labels, calls = [], 0
    for task in tasks:
        recorded = by_digest.get(task_digest(task))
        if recorded is None or not all(chain in recorded.rewritten for chain in chains):
            if task.id in recording.filtered:
                continue
            raise ConfigError(
                f"The recording has no labels for the training task {task.id!r}. Give the dataset "
                "that was recorded, lower train_tasks and validation_tasks, or extend it."
            )
        state = replace(recording.state(recorded, (), metric), task=task, text=task.document)
        gains = tuple(recorded.share(chain, metric) - state.share for chain in chains)
        labels.append(Labelled(state, tuple(strategies), gains))
        calls += 1 + sum(len(recorded.rewritten[chain].scores) > 0 for chain in chains)
    engine, rewriter = (recording.provenance[role]["name"] for role in ("engine", "rewriter"))
    return RecordedLabels(labels, calls, f"{engine} and {rewriter}")
