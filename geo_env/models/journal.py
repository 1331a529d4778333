"""A run's own record of what it has done, from which it resumes."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

from geo_env.copying import Recipe, Shared
from geo_env.errors import StorageError


class Journal(Shared):
    """JSON values by key, a line each, in a file that only grows. A later line wins.

    Unlike the cache it works on a network file system, and has one user at a time.
    While it is not open it holds nothing and keeps nothing.
    """

    def __init__(self) -> None:
        self.additions = 0
        self._file: FileIO | None = None
        self._places: dict[str, tuple[int, int]] = {}
        self._end = 0
        self._torn = True  # a crash or Ctrl-C may have left bytes past the end
        self._lock = threading.Lock()

    def __reduce__(self) -> Recipe:
        """One that is not open, since the file stays this one's."""
        return Journal, ()

    def open(self, path: Path) -> None:
        self._path = path
        with self._in_use():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            with path.open("rb") as lines:
                lines.seek(self._end)  # it goes on from there, if it was open before
                # A line without its end was cut short by a crash.
                for line in filter(lambda line: line.endswith(b"\n"), lines):
                    self._index(json.loads(line)[0], len(line))
            self._file = FileIO(path, "r+")
            self._torn = True

    def get(self, key: str) -> Any | None:
        with self._in_use():
            if self._file is None or key not in self._places:
                return None
            start, length = self._places[key]
            self._file.seek(start)
            return json.loads(self._file.read(length))[1]

    def put(self, key: str, value: Any) -> None:
        line = rest = (json.dumps([key, value]) + "\n").encode()
        with self._in_use():
            if self._file is None:
                return
            if self._torn:
                self._file.truncate(self._end)
            self._torn = True
            self._file.seek(self._end)
            while rest:  # a disk that is filling up takes a part, and then refuses
                rest = rest[self._file.write(rest) :]
            self._index(key, len(line))
            self._torn = False
            self.additions += 1

    def sync(self) -> None:
        with self._in_use():
            if self._file:
                os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._in_use():
            if self._file:
                self._file.close()
            self._file = None

    def _index(self, key: str, length: int) -> None:
        self._places[key] = (self._end, length)
        self._end += length

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise StorageError(
                f"Cannot use {self._path}: {error}. Check space and permissions."
            ) from error
        except (ValueError, LookupError, TypeError) as error:
            raise StorageError(
                f"{self._path} is damaged ({error}). Restore it, or delete its folder to start "
                "the run again from the cache."
            ) from error
