"""A recording as one NumPy `.npz` file, without pickles.

Its header has the `provenance` (engine, rewriter, prompts, samples and seed), the `pool`, what made
the features, and the `tasks` with their trials. A trial has its chain of pool positions, its number
of answers, and its text's digest, length, failure and optional content.

The array `scores` has the target's share under each metric, with a row for each answer in the
trials' order. A rewrite that changed nothing has no rows. `features` has a row for each task, and
`embeddings` one for each strategy.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np

from geo_env.storage import as_path, read_arrays, write_arrays
from geo_env.strategies import Strategy
from geo_env.surrogate.recording import METRICS, RecordedTask, Recording, Trial
from geo_env.tasks import Task

RECORDING_FILE = "recording.npz"
"""The name of the file that holds a recording, where only a folder is given."""
_FORMAT = ("geo-recording", 1)
_SHIPPED = Path(__file__).parent / "msmarco.npz"


def save_recording(recording: Recording, path: Path) -> None:
    """Write a recording to an `.npz` file."""
    tasks = recording.tasks
    trials = [trial for task in tasks for trial in (*task.untouched, *task.rewritten.values())]
    content = {
        "provenance": recording.provenance,
        "encoder": recording.encoder,
        "features_version": recording.features_version,
        "pool": [strategy.model_dump(mode="json") for strategy in recording.pool],
        "metrics": METRICS,
        "tasks": list(map(_describe, tasks)),
        "filtered": recording.filtered,
    }
    arrays = {
        "embeddings": recording.embeddings,
        "features": np.array([task.features for task in tasks]),
        "scores": np.concatenate([trial.scores for trial in trials]),
    }
    write_arrays(path, *_FORMAT, content, arrays)


def load_recording(source: str | os.PathLike[str] | Recording = "msmarco") -> Recording:
    """Read the file that `geo record` wrote, or its folder. `"msmarco"` is built in."""
    if isinstance(source, Recording):
        return source
    path = _SHIPPED if source == "msmarco" else as_path(source, "The recording")
    with read_arrays(path / RECORDING_FILE if path.is_dir() else path, *_FORMAT) as saved:
        pool = tuple(map(Strategy.model_validate, saved["pool"]))
        recording = Recording(
            saved["provenance"],
            saved["encoder"],
            saved["features_version"],
            pool,
            saved["embeddings"],
            filtered=saved.get("filtered", []),
        )
        position = 0
        for entry, features in zip(saved["tasks"], saved["features"], strict=True):
            facts = entry.get("facts", ())
            task = Task(entry["id"], entry["query"], entry["sources"], entry["target"], facts)
            recorded = RecordedTask(task, entry["split"], entry["digest"], features)
            for chain, answers, *details in entry["trials"]:
                trial = Trial(saved["scores"][position : position + answers], *details)
                position += answers
                if chain:
                    recorded.rewritten[tuple(chain)] = trial
                else:
                    recorded.untouched.append(trial)
            recording.tasks.append(recorded)
        if position != len(saved["scores"]):
            raise ValueError("the scores do not match the trials")
    return recording


def _describe(recorded: RecordedTask) -> dict[str, Any]:
    trials = [*(((), trial) for trial in recorded.untouched), *recorded.rewritten.items()]
    task = {key: value for key, value in vars(recorded.task).items() if value != ()}
    return task | {
        "split": recorded.split,
        "digest": recorded.digest,
        "trials": [
            (chain, len(t.scores), t.digest, t.characters, t.failure, t.text) for chain, t in trials
        ],
    }
