"""Open a recording, add what the config asks for and it lacks, and keep it saved."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from geo_env import ConfigError, GEOEnv, Recording, StorageError, Task, load_recording
from geo_env.core.filtering import all_refused
from geo_env.core.layout import FEATURES_VERSION
from geo_env.progress import Display
from geo_env.surrogate import RECORDING_FILE, save_recording, task_digest
from geo_training.config import RecordConfig
from geo_training.recording.provenance import provenance
from geo_training.recording.recorder import Recorder
from geo_training.resuming.differences import differences
from geo_training.resuming.sampling import as_begun
from geo_training.world import World, refuse_overlap

# Saving rewrites the whole file, so it may take only this part of the time.
_SAVING_SHARE = 0.05


def record(
    config: RecordConfig, out: str | os.PathLike[str], display: Display | None = None
) -> Recording:
    """Make, resume or extend the recording in the .npz file `out`, or in the folder `out`."""
    path = Path(out).expanduser()
    if path.is_dir() or not (path.suffix or path.exists()):
        path /= RECORDING_FILE
    if path.is_file():
        config = as_begun(load_recording(path).provenance, config, path)
    world = World(config)
    train, test = world.tasks("train"), world.tasks("test")
    if not train + test:
        raise ConfigError("There is nothing to record. Raise train_tasks or test_tasks.")
    refuse_overlap(train, test)
    splits = {task.id: "train" for task in train} | {task.id: "test" for task in test}
    offered = config.model_dump(include={"strategies", "pool_size", "encoder"})
    with _held(path), closing(GEOEnv(**world.live(train + test), **offered)) as env:
        recording = _recording_for(env, config, path)
        _refuse_changed_tasks(recording, env.tasks, splits)
        recorder = Recorder(recording, env.evaluator, env.pool, config, splits)
        missing = [task for task in env.tasks if not recorder.is_complete(task)]
        batches = (display or Display()).batches(missing, config.batch_of_tasks, "Recording")
        next_save = 0.0
        with world.journaled(path.with_name(f"{path.name}.resume")):
            try:
                for batch in batches:
                    recorder.record(batch)
                    if recording.tasks and (now := time.monotonic()) > next_save:
                        save_recording(recording, path)
                        next_save = now + (time.monotonic() - now) / _SAVING_SHARE
            finally:
                if missing and recording.tasks:
                    save_recording(recording, path)
    if not recording.tasks:
        raise all_refused("tasks")
    return recording


@contextmanager
def _held(path: Path) -> Iterator[None]:
    try:
        held = FileLock(path.with_name(f".{path.name}.lock")).acquire(blocking=False)
    except Timeout as error:
        raise StorageError(f"Another process is writing {path}. Wait, or change --out.") from error
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error}. Change --out.") from error
    with held:
        yield


def _recording_for(env: GEOEnv, config: RecordConfig, path: Path) -> Recording:
    """The one at `path` or a new one, with the environment's strategies in its pool."""
    made_with = provenance(config, env.evaluator)
    recording = Recording(made_with, config.encoder, FEATURES_VERSION, (), np.zeros(0, np.float32))
    if path.exists():
        recording = load_recording(path)
        if changes := differences(
            recording.provenance | {"features": recording.features_version},
            made_with | {"features": FEATURES_VERSION},
        ):
            raise ConfigError(
                f"{path} was recorded with other settings:{changes}\nRestore them, or change --out."
            )
    known = {strategy.id for strategy in recording.pool}
    recording.pool += tuple(strategy for strategy in env.pool if strategy.id not in known)
    summaries = [strategy.summary for strategy in recording.pool]
    recording.embeddings = env.evaluator.features.encoder.encode(summaries)
    return recording


def _refuse_changed_tasks(
    recording: Recording, tasks: Sequence[Task], splits: dict[str, str]
) -> None:
    by_id = {recorded.task.id: (recorded.digest, recorded.split) for recorded in recording.tasks}
    for task in tasks:
        now = (task_digest(task), splits[task.id])
        if by_id.get(task.id, now) != now:
            raise ConfigError(
                f"The task {task.id!r} was recorded with other texts or in another split. "
                "Restore the dataset and its splits, or change --out."
            )
