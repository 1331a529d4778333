"""Threads that keep servers busy, within the limits on concurrency."""

import queue
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

from geo_env.models.interface import Completion, Request
from geo_env.models.ledger import Account

Tag = TypeVar("Tag")


@runtime_checkable
class Served(Protocol):
    """A model that takes requests one by one, from many threads."""

    url: str
    concurrency: int

    def complete_one(
        self, request: Request, account: Account, stop: threading.Event, abandoned: threading.Event
    ) -> Completion:
        """Complete a request. `stop` ends its retries, and `abandoned` its further samples too."""


class _Order(NamedTuple, Generic[Tag]):
    tag: Tag
    model: Served
    request: Request
    account: Account


class RequestPool(Generic[Tag]):
    """Requests may be added while others are under way. One thread adds them, and takes results.

    Each model keeps to its concurrency. Models at one URL also keep to the highest of theirs
    together, and a free place goes to the first of them that has a request waiting.
    """

    def __init__(self, models: Sequence[Served]) -> None:
        self._waiting: dict[Served, deque[_Order[Tag]]] = {model: deque() for model in models}
        self._room: Counter[Served | str] = Counter()
        for model in models:
            self._room |= Counter({model: model.concurrency, model.url: model.concurrency})
        self._results: queue.SimpleQueue[tuple[_Order[Tag], Completion | None]]
        self._results = queue.SimpleQueue()
        self._owed = 0  # requests that have started, and whose results are not taken
        self._stop, self._abandoned = threading.Event(), threading.Event()
        self.failure: Exception | None = None

    @property
    def is_busy(self) -> bool:
        """Whether any request is under way, or finished and not yet taken."""
        return self._owed > 0

    @property
    def has_result(self) -> bool:
        """Whether `take` would not have to wait."""
        return not self._results.empty()

    @property
    def is_running_dry(self) -> bool:
        """Whether less than two rounds of requests are waiting, under way or not yet taken."""
        outstanding = self._owed + sum(map(len, self._waiting.values()))
        return outstanding < 2 * max(model.concurrency for model in self._waiting)

    def add(self, tag: Tag, model: Served, request: Request, account: Account) -> None:
        """Send the request as soon as there is room for it."""
        self._waiting[model].append(_Order(tag, model, request, account))
        self._start_next()

    def take(self) -> Iterator[tuple[Tag, Completion]]:
        """Wait for a request to end, and yield its tag and completion unless it failed.

        Its place is freed only when the caller comes back, having stored the completion. So a kill
        loses no more calls than there are places.
        """
        order, completion = self._results.get()
        self._owed -= 1
        if completion:
            yield order.tag, completion
        self._room.update((order.model, order.model.url))
        self._start_next()

    def fail(self, error: Exception) -> None:
        """Start no more requests. Those under way can still be taken."""
        self.failure = self.failure or error
        self._stop.set()

    def close(self) -> None:
        """Give up on the requests under way too."""
        self._stop.set()
        self._abandoned.set()

    def _start_next(self) -> None:
        for model, waiting in self._waiting.items():
            if waiting and self._room[model] and self._room[model.url] and not self._stop.is_set():
                self._room.subtract((model, model.url))
                self._owed += 1
                # A daemon, since an executor's threads would hold up the exit after Ctrl-C.
                threading.Thread(target=self._work, args=(waiting.popleft(),), daemon=True).start()
                return

    def _work(self, order: _Order[Tag]) -> None:
        _, model, request, account = order
        completion = None
        try:
            completion = model.complete_one(request, account, self._stop, self._abandoned)
        except Exception as error:  # noqa: BLE001 (the caller raises `failure`)
            self.fail(error)
        self._results.put((order, completion))
