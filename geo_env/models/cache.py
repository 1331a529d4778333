"""A disk cache of model calls, which processes can share."""

import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal

import platformdirs
from filelock import FileLock

from geo_env.copying import Recipe, Shared
from geo_env.errors import StorageError
from geo_env.hashing import fingerprint
from geo_env.storage import as_path

CacheLocation = str | os.PathLike[str] | Literal[True, False] | None

CACHE_FILE = "calls-v1.sqlite3"
# Without a write-ahead log, every stored call would wait for the disk.
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, value TEXT);
"""
# The newest calls whose keys and values fit in so many bytes stay.
_DROP_OLDEST = """
    DELETE FROM calls WHERE rowid <= (SELECT max(id) FROM (
        SELECT id, sum(size) OVER (ORDER BY id DESC) AS total
        FROM (SELECT rowid AS id, length(key) + length(value) AS size FROM calls)
    ) WHERE total > ?)
"""


def default_cache_folder() -> Path:
    return Path(os.environ.get("GEO_CACHE") or platformdirs.user_cache_dir("geo-gym"))


class CallCache(Shared):
    """Stores the results of model calls on disk, as JSON values by key.

    With `False` for a folder, they last only as long as this object.
    """

    def __init__(self, folder: CacheLocation = None) -> None:
        if folder is None or folder is True:
            folder = default_cache_folder()
        self._path = None if folder is False else as_path(folder, "cache") / CACHE_FILE
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        # Report an unusable folder now, not after the first paid call.
        self.get("")

    def __reduce__(self) -> Recipe:
        """Calls that are in no file go along, so that the copy does not pay for them again."""
        if self._path:
            return CallCache, (self._path.parent.absolute(),)
        with self._database() as database:
            return CallCache, (False,), database.execute("SELECT * FROM calls").fetchall()

    def __setstate__(self, rows: Sequence[tuple[str, str]]) -> None:
        self._insert(rows)

    @staticmethod
    def at(location: "CacheLocation | CallCache") -> "CallCache":
        """Return the cache in a folder, or the given cache itself."""
        return location if isinstance(location, CallCache) else CallCache(location)

    def get(self, key: str) -> Any | None:
        """Return the value that is stored under a key, or `None`."""
        with self._database() as database:
            query = "SELECT CAST(value AS BLOB) FROM calls WHERE key = ?"
            row = database.execute(query, (key,)).fetchone()
        try:
            return None if row is None else json.loads(row[0])
        except (TypeError, ValueError) as error:
            raise StorageError(
                f"A call in the cache {self._path} is damaged. Remove it with `geo cache --prune "
                f"{self._path and self._path.parent}`, which keeps all the others."
            ) from error

    def put(self, key: str, value: Any) -> None:
        """Store a value, unless its key already has one."""
        self.put_all({key: value})

    def put_all(self, values: dict[str, Any]) -> None:
        """Store several values at once, except where a key already has one."""
        self._insert([(key, json.dumps(value)) for key, value in values.items()])

    def compute_missing(
        self, identity: str, inputs: Sequence[Any], compute: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        """Return a value for each input, calling `compute` once for all not yet stored."""
        keys = [fingerprint(identity, item) for item in inputs]
        values = {key: self.get(key) for key in dict.fromkeys(keys)}
        missing = {k: item for k, item in zip(keys, inputs, strict=True) if values[k] is None}
        if missing:
            computed = dict(zip(missing, compute(list(missing.values())), strict=True))
            self.put_all(computed)
            values |= computed
        return [values[key] for key in keys]

    def count(self) -> int:
        """Return the number of calls that are stored."""
        with self._database() as database:
            return int(database.execute("SELECT count(*) FROM calls").fetchone()[0])

    def prune(self, most_bytes: int | None = None) -> int:
        """Remove damaged calls, then the oldest beyond `most_bytes`, and say how many went."""
        with self._database() as database:
            database.create_function("is_json", 1, _is_json)
            damaged = "DELETE FROM calls WHERE NOT is_json(CAST(value AS BLOB))"
            removed = database.execute(damaged).rowcount
            if most_bytes is not None:
                removed += database.execute(_DROP_OLDEST, (min(most_bytes, 2**62),)).rowcount
            database.commit()
            database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        return removed

    def close(self) -> None:
        """Close the file until it is next needed. Calls in memory stay, for copies to use."""
        with self._lock:
            if self._path and self._connection is not None:
                self._connection.close()
                self._connection = None

    def _insert(self, rows: Sequence[tuple[str, str]]) -> None:
        with self._database() as database:
            database.executemany("INSERT OR IGNORE INTO calls VALUES (?, ?)", rows)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                self._connection = self._connection or self._connect()
                with self._connection:
                    yield self._connection
        except (sqlite3.Error, OSError) as error:
            damaged = getattr(error, "sqlite_errorname", "").endswith(("CORRUPT", "NOTADB"))
            remedy = "It is damaged. Delete it" if damaged else "Check space and permissions"
            raise StorageError(
                f"Cannot use the cache {self._path}: {error}. {remedy}, or give another folder "
                "as `cache`."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        # SQLite does not wait its turn to change the journal mode, hence the lock.
        with FileLock(self._path.with_suffix(".lock")) if self._path else nullcontext():
            path = self._path or ":memory:"
            connection = sqlite3.connect(path, timeout=60, check_same_thread=False)
            connection.executescript(_SCHEMA)
        if not self._path:
            weakref.finalize(self, connection.close)
        return connection


def _is_json(value: Any) -> bool:
    """SQLite's own check refuses NaN, which Python writes and reads."""
    try:
        json.loads(value)
    except (TypeError, ValueError):
        return False
    return True
