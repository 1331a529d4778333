"""Batched calls to a language model, each paid for at most once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from geo_env.errors import ModelError
from geo_env.hashing import fingerprint
from geo_env.models.cache import CallCache
from geo_env.models.interface import Completion, LanguageModel, Reply, Request
from geo_env.models.ledger import Account

T = TypeVar("T")


@dataclass(frozen=True)
class Usage:
    """The numbers of calls and tokens that were paid for, and that the cache answered."""

    paid_calls: int = 0
    cached_calls: int = 0
    paid_tokens: int = 0
    cached_tokens: int = 0


class Obtained(NamedTuple):
    """A completion, and the stores that lack it."""

    key: str
    completion: Completion
    stores: list[Callable[[str, Any], None]]


class ModelClient:
    """Asks a language model, unless the run's journal or the cache has the reply."""

    def __init__(
        self, model: LanguageModel, cache: CallCache, account: Account | None = None
    ) -> None:
        self.model, self._cache, self.account = model, cache, account or Account()
        self._calls = self._tokens = 0

    @property
    def usage(self) -> Usage:
        """The calls and tokens that were paid for or found in the cache so far."""
        paid = self.account.ledger.paid(self.account.name)
        cached_calls, cached_tokens = self._calls - paid.calls, self._tokens - paid.tokens
        return Usage(paid.calls, max(0, cached_calls), paid.tokens, max(0, cached_tokens))

    def generate(self, requests: Sequence[Request]) -> list[Completion]:
        """Return a completion for each request."""
        return self.read(requests, lambda _, completion: completion)

    def read(self, requests: Sequence[Request], reader: Callable[[int, Completion], T]) -> list[T]:
        """Return what `reader` makes of each request's position and completion.

        Completions are read and stored as they arrive, while the model works on the rest. One that
        `reader` refuses with a ModelError is not stored, so that asking again can help.
        """
        positions: dict[str, list[int]] = {}
        for position, request in enumerate(requests):
            positions.setdefault(self.key(request), []).append(position)
        results: dict[int, T] = {}
        refusal = None
        distinct = {key: requests[first] for key, (first, *_) in positions.items()}
        for obtained in self._obtain(distinct):
            alike = positions[obtained.key]
            try:
                read = self.accept(obtained, [partial(reader, position) for position in alike])
                results |= zip(alike, read, strict=True)
            except ModelError as error:
                refusal = refusal or error
        if refusal:
            raise refusal
        return [results[position] for position in range(len(requests))]

    def make(self, calls: Sequence["Call[T]"]) -> list[T]:
        """Return what each call reads from its completion."""
        return self.read([call.request for call in calls], lambda i, done: calls[i].read(done))

    def recall(self, key: str) -> Obtained | None:
        """Return the completion that the journal or the cache has for a key."""
        journal = self.account.ledger.journal
        if stored := journal.get(key):
            return Obtained(key, _from_json(stored), [])
        if stored := self._cache.get(key):
            return Obtained(key, _from_json(stored), [journal.put])
        return None

    def paid_for(self, key: str, completion: Completion) -> Obtained:
        """Return a completion that the model has just made, and that no store has."""
        return Obtained(key, completion, [self.account.ledger.journal.put, self._cache.put])

    def accept(self, obtained: Obtained, readers: Sequence[Callable[[Completion], T]]) -> list[T]:
        """Count a completion for each reader, and store it unless one of them raises."""
        key, completion, stores = obtained
        self._calls += len(readers) * completion.calls
        self._tokens += len(readers) * completion.tokens
        results = [read(completion) for read in readers]
        for store in stores:
            store(key, _to_json(completion))
        return results

    def _obtain(self, requests: dict[str, Request]) -> Iterator[Obtained]:
        missing = []
        for key in requests:
            if obtained := self.recall(key):
                yield obtained
            else:
                missing.append(key)
        if missing:
            asked = [requests[key] for key in missing]
            for position, completion in self.model.complete(asked, self.account):
                yield self.paid_for(missing[position], completion)

    def key(self, request: Request) -> str:
        """Return the name under which a request's completion is stored."""
        if request.temperature == 0:
            request = replace(request, seed=0)  # a greedy reply is the same for every seed
        return fingerprint(self.model.identity, vars(request))


class Call(NamedTuple, Generic[T]):
    """A request that is ready for a client, and how to read its completion."""

    client: ModelClient
    request: Request
    read: Callable[[Completion], T]


def _to_json(completion: Completion) -> dict[str, Any]:
    return vars(completion) | {"replies": [vars(reply) for reply in completion.replies]}


def _from_json(value: dict[str, Any]) -> Completion:
    return replace(Completion(**value), replies=tuple(Reply(**r) for r in value["replies"]))
