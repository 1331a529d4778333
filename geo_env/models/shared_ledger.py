"""A journal and a ledger that processes share through one file, on one machine or on several."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from geo_env.models.journal import Journal
from geo_env.models.ledger import Ledger

_HELD = "held"
_SECONDS_BETWEEN_TRIES = 0.05


class SharedJournal(Journal):
    """Its users take turns, and each turn first reads what the others have added."""

    def __init__(self) -> None:
        super().__init__()
        self._threads = threading.RLock()
        self._processes: FileLock | None = None

    def open(self, path: Path) -> None:
        """Begin to take turns at this file."""
        self._path, self._processes = path, FileLock(path.with_suffix(".lock"), thread_local=False)

    def get(self, key: str) -> Any | None:
        """The latest value that any process has put."""
        with self.turn():
            return super().get(key)

    def put(self, key: str, value: Any) -> None:
        """Add a value for all processes."""
        with self.turn():
            super().put(key, value)

    def close(self) -> None:
        """Take no more turns."""
        with self._threads:
            self._processes = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Nobody else reads or writes during this block."""
        with self._threads:
            if self._processes is None or self._processes.is_locked:
                yield
                return
            with self._in_use():
                held = self._processes.acquire(poll_interval=0.002)
            with held:
                # A network file system shows others' writes only from a close to the next open.
                super().open(self._path)
                try:
                    yield
                finally:
                    super().close()


class SharedLedger(Ledger):
    """Its limits hold for all processes together. `holder` names this one's calls under way."""

    journal: SharedJournal

    def __init__(self, max_calls: int | None, max_tokens: int | None) -> None:
        super().__init__(max_calls, max_tokens)
        self.journal, self.holder = SharedJournal(), ""
        self._limited = bool(max_calls or max_tokens)

    def spend(self, account: str, tokens: int) -> None:
        """Count one call."""
        with self.journal.turn():
            self.restore()
            super().spend(account, tokens)

    @contextmanager
    def holding(self, most_tokens: int) -> Iterator[None]:
        """Set one call's cost aside."""
        with self.holding_batch([most_tokens]):
            yield

    @contextmanager
    def holding_batch(self, most_tokens: Sequence[int]) -> Iterator[int]:
        """Set the first calls' cost aside, waiting if those under way may yet leave enough over."""
        if not self._limited:
            yield len(most_tokens)
            return
        holder = self.holder
        while not (count := self._hold(holder, most_tokens)):
            time.sleep(_SECONDS_BETWEEN_TRIES)
        try:
            yield count
        finally:
            self._add(holder, -count, -sum(most_tokens[:count]))

    def release(self, holder: str | None = None) -> None:
        """Free what a process that has died had set aside, or what all had."""
        with self.journal.turn():
            others = {name: cost for name, cost in self._held().items() if name != holder}
            self.journal.put(_HELD, {} if holder is None else others)

    def _held(self) -> dict[str, list[int]]:
        return self.journal.get(_HELD) or {}

    def _hold(self, holder: str, most_tokens: Sequence[int]) -> int:
        with self.journal.turn():
            self.restore()
            held, count = self._held().values(), 0
            calls, tokens = sum(cost[0] for cost in held), sum(cost[1] for cost in held)
            for more in most_tokens:
                if not self._fits(calls + count + 1, tokens := tokens + more):
                    break
                count += 1
            if count:
                self._add(holder, count, sum(most_tokens[:count]))
            elif not calls:
                self._refuse(most_tokens[0])
            return count

    def _add(self, holder: str, calls: int, tokens: int) -> None:
        with self.journal.turn():
            held = self._held()
            before = held.pop(holder, [0, 0])
            if before[0] + calls > 0:
                held[holder] = [before[0] + calls, before[1] + tokens]
            self.journal.put(_HELD, held)
