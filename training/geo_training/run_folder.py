"""The folder that a run writes to."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from geo_env import ConfigError, StorageError
from geo_env.storage import write_file
from geo_training.config import RunConfig, load_config

CONFIG_FILE = "config.yaml"
SUMMARY_FILE = "summary.json"
SUMMARY_FORMAT = ("geo-summary", 1)
_LOCK_FILE = ".lock"
# These change no result, and an error may have asked the user to change them.
_PACING = ("concurrency:", "retries:", "timeout:", "workers:")


@contextmanager
def claim(folder: Path, config: RunConfig) -> Iterator[None]:
    """Hold `folder` for this run. It must be new, empty, or from a run with the same config."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _check_reusable(folder, config)
        held = FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except Timeout as error:
        raise StorageError(f"Another run is using {folder}. Wait, or change --out.") from error
    except OSError as error:
        raise StorageError(f"Cannot use {folder} for the run: {error}. Change --out.") from error
    with held:
        write_file(folder / CONFIG_FILE, _as_yaml(config).encode())
        yield


def _check_reusable(folder: Path, config: RunConfig) -> None:
    if not (folder / CONFIG_FILE).exists():
        if any(path.name != _LOCK_FILE for path in folder.iterdir()):
            raise ConfigError(f"{folder} holds other files. Give a new or empty folder as --out.")
        return
    before = _deciding_lines(load_config(str((folder / CONFIG_FILE).resolve())))
    if before != _deciding_lines(config):
        lines = difflib.unified_diff(before, _deciding_lines(config), n=0)
        changes = "\n".join(line for line in list(lines)[2:] if line[0] in "+-")
        raise ConfigError(f"{folder} holds a run with other settings. Change --out.\n{changes}")


def _deciding_lines(config: RunConfig) -> list[str]:
    return [line for line in _as_yaml(config).splitlines() if not line.strip().startswith(_PACING)]


def _as_yaml(config: RunConfig) -> str:
    return yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False)
