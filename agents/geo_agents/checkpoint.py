"""The learners' latest state, and the journal's record of the steps that led to it."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from geo_env import ConfigError, StorageError
from geo_env.hashing import fingerprint
from geo_env.models.journal import Journal
from geo_env.storage import write_file

# The version is in the names. Under version 1, AgenticGEO drew all its updates at random.
_JOURNALS = {"journal-v1.jsonl": 1, "journal-v2.jsonl": 2}
_LEARNERS = "learners-v1.safetensors"


class Checkpoint:
    """Keeps what a run's critic and evolver have computed, so that the run can resume."""

    def __init__(self, journal: Journal, learners: Mapping[str, Any]) -> None:
        self._journal, self.learners = journal, dict(learners)
        self._steps = self._saved_steps = 0

    @contextmanager
    def kept_in(self, folder: Path, inputs: Mapping[str, str]) -> Iterator[None]:
        """Resume from a folder and keep the journal there, during a `with` block.

        `inputs` are fingerprints of what the config only names. They must not have changed.
        """
        self._folder = folder
        name = max((path.name for path in folder.glob("journal-v*.jsonl")), default=max(_JOURNALS))
        if name not in _JOURNALS:
            raise StorageError(f"A later release wrote {folder}. Upgrade geo-gym.")
        self.version = _JOURNALS[name]
        with closing(self._journal):
            self._journal.open(folder / name)
            before = self._journal.get("inputs") or inputs
            if changed := [key for key, value in inputs.items() if before.get(key) != value]:
                raise ConfigError(
                    f"This run began with other {' and '.join(changed)} than the config now leads "
                    "to. Restore them, or change --out."
                )
            self._journal.put("inputs", inputs)
            if (folder / _LEARNERS).exists():
                self._restore(folder / _LEARNERS)
            yield

    def step(self, inputs: object, compute: Callable[[], Any]) -> Any:
        """Make a call that changes a learner, or recall its result if it is already saved."""
        self._steps += 1
        key = fingerprint("step", self._steps, inputs)
        if self._steps <= self._saved_steps:
            return self._recall(key)
        self._journal.put(key, result := compute())
        return result

    def look(self, inputs: object, compute: Callable[[], Any]) -> Any:
        """Make a call that changes nothing, or recall its result if it was made before."""
        key = fingerprint("look", self._steps, inputs)
        if self._steps < self._saved_steps:
            return self._recall(key)
        if (result := self._journal.get(key)) is None:
            self._journal.put(key, result := compute())
        return result

    def save(self) -> None:
        """Store the learners' state, if they have changed since the last time."""
        if self._steps <= self._saved_steps:
            return
        import safetensors.torch

        snapshots = {name: learner.snapshot() for name, learner in self.learners.items()}
        tensors = {
            f"{name}/{key}": tensor
            for name, snapshot in snapshots.items()
            for key, tensor in snapshot.tensors.items()
        }
        metadata = {name: json.dumps(snapshot.values) for name, snapshot in snapshots.items()}
        self._journal.sync()  # the learners must never be ahead of it
        content = safetensors.torch.save(tensors, metadata | {"steps": str(self._steps)})
        write_file(self._folder / _LEARNERS, content)
        self._saved_steps = self._steps

    def discard(self) -> None:
        """Delete the folder that the run would resume from."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _recall(self, key: str) -> Any:
        if (result := self._journal.get(key)) is None:
            raise StorageError(
                f"The run no longer follows the record in {self._folder}. Finish it with the "
                "release that began it, or delete that folder to start again from the cache."
            )
        return result

    def _restore(self, path: Path) -> None:
        import safetensors

        from geo_agents.learner import Snapshot

        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata, keys = file.metadata(), file.keys()
                for name, learner in self.learners.items():
                    own = [key for key in keys if key.startswith(f"{name}/")]
                    tensors = {key.partition("/")[2]: file.get_tensor(key) for key in own}
                    learner.restore(Snapshot(tensors, json.loads(metadata[name])))
                self._saved_steps = int(metadata["steps"])
        except (OSError, KeyError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
            raise StorageError(
                f"Cannot resume from {path}: {error}. Delete it to train critic and evolver again."
            ) from error
