"""JSON files that say what they are and which version of the format they follow."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from geo_env.errors import StorageError


def write_file(path: Path, content: bytes) -> None:
    """Write the whole file or leave the old one in place."""
    partial = path.with_name(path.name + ".partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise StorageError(f"Cannot write {path}: {error}. Check space and permissions.") from error


def write_versioned(path: Path, kind: str, version: int, content: Mapping[str, Any]) -> None:
    document = {"format": kind, "version": version, **content}
    write_file(path, (json.dumps(document, indent=1, allow_nan=False) + "\n").encode())


@contextmanager
def read_versioned(path: Path, kind: str, version: int) -> Iterator[dict[str, Any]]:
    """Yield the file's content. A missing or malformed field in the block is a StorageError."""
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise StorageError(
            f"Cannot read {path} as a {kind} file: {error}. "
            "Give the folder of a finished `geo train` run, or a file from one."
        ) from error
    if not isinstance(document, dict) or document.get("format") != kind:
        raise StorageError(f"{path} is not a {kind} file. Give one that `geo train` wrote.")
    if document.get("version") != version:
        raise StorageError(
            f"{path} has format version {document.get('version')}, and this release reads "
            f"version {version}. Upgrade geo-gym."
        )
    try:
        yield document
    except (KeyError, TypeError, ValueError) as error:
        raise StorageError(f"{path} is damaged ({error!r}). Restore it from a copy.") from error
