"""The folder that a run writes to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, TypeVar

import yaml
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from geo_env import ConfigError, StorageError
from geo_env.storage import read_versioned, write_file, write_versioned
from geo_training.config import WorldConfig, load_train_config
from geo_training.differences import differences
from geo_training.summary import Paused, PolicySummary, Summary

Result = TypeVar("Result", Summary, PolicySummary)

RESUME_FOLDER = "resume"
_SUMMARY_FILE = "summary.json"
_SUMMARY_FORMAT = ("geo-summary", 1)
_LOCK_FILE = ".lock"


class Kind(NamedTuple):
    """Where a command keeps its config, how it reads it, and which settings it lets change."""

    file: str
    load: Callable[[str], WorldConfig]
    free: frozenset[str] = frozenset()


_TRAINING = Kind("config.yaml", load_train_config)


@contextmanager
def claim(folder: Path, config: WorldConfig, kind: Kind = _TRAINING) -> Iterator[None]:
    """Hold `folder` for this run. It must be new, empty, or from a run with the same config."""
    with _held(folder, config, kind):
        text = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False)
        write_file(folder / kind.file, text.encode())
        yield


def finished_run(folder: Path, config: WorldConfig, kind: type[Result]) -> Result | None:
    """The summary of this very run, if it has ended. A folder that is not its own is refused."""
    if not folder.exists():
        return None
    with _held(folder, config, _TRAINING):
        if not (folder / _SUMMARY_FILE).exists():
            return None
        with read_versioned(folder / _SUMMARY_FILE, *_SUMMARY_FORMAT) as saved:
            return TypeAdapter(kind).validate_python(saved) if saved["finished"] else None


def trained_engine(folder: Path) -> str:
    """The name of the engine whose scores a run's agent learned from."""
    with read_versioned(folder / _SUMMARY_FILE, *_SUMMARY_FORMAT) as saved:
        if not saved["finished"]:
            raise ConfigError(f"The run in {folder} is paused. Finish it with `geo train`.")
        return str(saved["engine"])


def write_summary(folder: Path, result: Summary | PolicySummary | Paused) -> None:
    content = {"finished": not isinstance(result, Paused), **asdict(result)}
    write_versioned(folder / _SUMMARY_FILE, *_SUMMARY_FORMAT, content)


@contextmanager
def _held(folder: Path, config: WorldConfig, kind: Kind) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir()}
        # A run that was killed at its very start leaves these two behind.
        if kind.file not in names and names - {_LOCK_FILE, f"{kind.file}.partial"}:
            raise ConfigError(f"{folder} holds other files. Give a new or empty folder as --out.")
        held = FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except Timeout as error:
        raise StorageError(f"Another run is using {folder}. Wait, or change --out.") from error
    except OSError as error:
        raise StorageError(f"Cannot use {folder} for the run: {error}. Change --out.") from error
    with held:
        if (folder / kind.file).exists():
            both = kind.load(str((folder / kind.file).resolve())), config
            before, now = (c.model_dump(mode="json", exclude=set(kind.free)) for c in both)
            if changes := differences(before, now):
                raise ConfigError(
                    f"{folder} holds a run with other settings:{changes}\nRestore them, or change "
                    "--out. Model calls that both runs make then come from the cache."
                )
        yield
