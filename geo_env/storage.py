"""Files that say what they are and which version of the format they follow."""

import io
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from geo_env.errors import ConfigError, GEOError, StorageError
from geo_env.settings import describe

T = TypeVar("T")

_PIECE_FORMAT = ("geo-benchmark-piece", 1)
# The command that wrote one of these makes it again if it is missing.
_MADE_AGAIN = {_PIECE_FORMAT[0], "geo-benchmark", "geo-recording", "geo-summary"}


def as_path(given: Any, subject: str) -> Path:
    """A user's argument as a path, with ~ expanded. `subject` names it in the error."""
    if not isinstance(given, str | os.PathLike):
        raise ConfigError(f"{subject} must be a name or a path, not {given!r:.60}.")
    return Path(given).expanduser()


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


def write_arrays(
    path: Path,
    kind: str,
    version: int,
    content: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """A NumPy .npz archive, whose `header` holds the bytes of a versioned JSON document."""
    header = json.dumps({"format": kind, "version": version, **content}, allow_nan=False).encode()
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, header=np.frombuffer(header, np.uint8), **arrays)
    write_file(path, file.getvalue())


def read_versioned(
    path: Path, kind: str, version: int, convert: Callable[[Any], Any] = lambda same: same
) -> AbstractContextManager[dict[str, Any]]:
    """Yield the file's content. A missing or malformed field in the block is a StorageError.

    `convert` sees the document first, and may translate it from another format.
    """
    return _read(path, kind, version, lambda: convert(json.loads(path.read_bytes())))


def read_arrays(path: Path, kind: str, version: int) -> AbstractContextManager[dict[str, Any]]:
    """As `read_versioned`, for a file of `write_arrays`. The arrays are among the fields."""

    def parse() -> Any:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return json.loads(archive["header"].tobytes()) | dict(archive)

    return _read(path, kind, version, parse)


@contextmanager
def _read(
    path: Path, kind: str, version: int, parse: Callable[[], Any]
) -> Iterator[dict[str, Any]]:
    wrong = "Give the folder or the file that `geo train` or `geo record` wrote."
    repair = "Restore it from a copy, or " + (
        "delete it and repeat the command that wrote it."
        if kind in _MADE_AGAIN
        else "repeat the command that wrote it with a new --out."
    )
    either = f"If it is not a file that geo wrote, give one. If it is, it is damaged. {repair}"
    try:
        document = parse()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise StorageError(f"Cannot read {path} as a {kind} file: {error}. {wrong}") from error
    except GEOError:
        raise
    except Exception as error:  # a damaged archive raises almost anything, EOFError for one
        raise StorageError(f"Cannot read {path} as a {kind} file: {error}. {either}") from error
    if not isinstance(document, dict) or document.get("format") != kind:
        raise StorageError(f"{path} is not a {kind} file. {either}")
    if not isinstance(document.get("version"), int):
        raise StorageError(f"{path} is damaged (it has no version). {repair}")
    if document["version"] != version:
        raise StorageError(
            f"{path} has format version {document.get('version')}, and this release reads "
            f"version {version}. Upgrade geo-gym."
        )
    try:
        yield document
    except (AttributeError, LookupError, SyntaxError, TypeError, ValueError) as error:
        found = (
            describe(error).split("\n")[0] if isinstance(error, ValidationError) else repr(error)
        )
        raise StorageError(f"{path} is damaged ({found.strip()}). {repair}") from error


def kept(path: Path, kind: type[T], make: Callable[[], T]) -> T:
    """The dataclass that is stored at `path`, made first if it is not there."""
    if not path.exists():
        piece: Any = make()
        write_versioned(path, *_PIECE_FORMAT, asdict(piece))
    return read_piece(path, kind)


def read_piece(path: Path, kind: type[T]) -> T:
    with read_versioned(path, *_PIECE_FORMAT) as saved:
        return TypeAdapter(kind).validate_python(saved)
