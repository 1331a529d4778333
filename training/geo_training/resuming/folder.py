"""The folder that a run or a benchmark writes to, and the config that it began with."""

import os
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml
from filelock import FileLock, Timeout

from geo_env import ConfigError, StorageError
from geo_env.storage import write_file
from geo_training.config import RunConfig, WorldConfig
from geo_training.config_files import read_file
from geo_training.resuming.differences import differences
from geo_training.resuming.sampling import as_begun, with_sampling_of

RUN_FILE, BENCHMARK_FILE = "config.yaml", "benchmark.yaml"
_LOCK_FILE = ".lock"

Config = TypeVar("Config", bound=WorldConfig)


@contextmanager
def claim(
    folder: Path, config: WorldConfig, file: str = RUN_FILE, free: Set[str] = frozenset()
) -> Iterator[None]:
    """Hold `folder`. It must be new, empty, or from the same config, apart from `free` settings."""
    with _held(folder, config, file, free):
        text = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False)
        write_file(folder / file, text.encode())
        yield


def continued(folder: Path, config: Config, file: str = RUN_FILE) -> Config:
    """`config`, with the sampling that the work in `folder` began with."""
    if not os.path.isfile(folder / file):  # noqa: PTH113 (`claim` reports an unusable folder)
        return config
    return as_begun(_stored(folder / file), config, folder)


def holds(folder: Path, config: RunConfig) -> bool:
    """Whether this very run has begun there. A folder that is not its own is refused."""
    if not folder.exists():
        return False
    with _held(folder, config, RUN_FILE, frozenset()):
        return True


def is_held(folder: Path) -> bool:
    """Whether this process can tell that another one has claimed `folder`."""
    try:
        if (folder / _LOCK_FILE).exists():
            FileLock(folder / _LOCK_FILE).acquire(blocking=False).lock.release()
    except Timeout:
        return True
    except OSError:
        pass
    return False


def changes_from(
    folder: Path, config: WorldConfig, file: str = RUN_FILE, free: Set[str] = frozenset()
) -> str:
    """A setting that did not exist when the folder was written counts as its default."""
    values = _stored(folder / file)
    stored = with_sampling_of(values, type(config).parse(values, str(folder / file)))
    idle = {*free, *(config.unread() if isinstance(config, RunConfig) else ())}
    before, now = (each.model_dump(mode="json", exclude=idle) for each in (stored, config))
    return differences(before, now)


def _stored(path: Path) -> dict[str, Any]:
    remedy = "Restore it from a copy, or change --out."
    try:
        values = read_file(str(path.resolve()))
    except ConfigError as error:
        raise StorageError(f"{error}\nThe file is damaged. {remedy}") from error
    if not values:
        raise StorageError(f"{path} is damaged (it is empty). {remedy}")
    return values


@contextmanager
def _held(folder: Path, config: WorldConfig, file: str, free: Set[str]) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir()}
        # A run that was killed at its very start leaves these two behind.
        if file not in names and names - {_LOCK_FILE, f"{file}.partial"}:
            raise ConfigError(f"{folder} holds other files. Give a new or empty folder as --out.")
        held = FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except Timeout as error:
        raise StorageError(f"Another run is using {folder}. Wait, or change --out.") from error
    except OSError as error:
        raise StorageError(f"Cannot use {folder} for the run: {error}. Change --out.") from error
    with held:
        if (folder / file).exists() and (changes := changes_from(folder, config, file, free)):
            raise ConfigError(
                f"{folder / file} is of a run with other settings:{changes}\nRestore them, or "
                "change --out. Model calls that both runs make then come from the cache."
            )
        yield
