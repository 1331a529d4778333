"""Batched calls to a language model, each paid for at most once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from geo_env.errors import ModelError
from geo_env.hashing import fingerprint
from geo_env.models.cache import CallCache
from geo_env.models.interface import Completion, LanguageModel, Reply, Request
from geo_env.models.ledger import Account

T = TypeVar("T")


@dataclass(frozen=True)
class Usage:
    paid_calls: int = 0
    cached_calls: int = 0
    paid_tokens: int = 0
    cached_tokens: int = 0


class ModelClient:
    """Looks in the run's journal, then in the cache, and only then asks the model."""

    def __init__(
        self, model: LanguageModel, cache: CallCache, account: Account | None = None
    ) -> None:
        self.model, self._cache, self._account = model, cache, account or Account()
        self._calls = self._tokens = 0

    @property
    def usage(self) -> Usage:
        paid = self._account.ledger.paid(self._account.name)
        cached_calls, cached_tokens = self._calls - paid.calls, self._tokens - paid.tokens
        return Usage(paid.calls, max(0, cached_calls), paid.tokens, max(0, cached_tokens))

    def generate(self, requests: Sequence[Request]) -> list[Completion]:
        return self.read(requests, lambda _, completion: completion)

    def read(self, requests: Sequence[Request], reader: Callable[[int, Completion], T]) -> list[T]:
        """What `reader` makes of each request's position and completion.

        Completions are read and stored as they arrive, while the model works on the rest. One
        that `reader` refuses with a ModelError is not stored, so that asking again can help.
        """
        positions: dict[str, list[int]] = {}
        for position, request in enumerate(requests):
            positions.setdefault(self._key(request), []).append(position)
        results: dict[int, T] = {}
        refusal = None
        distinct = {key: requests[first] for key, (first, *_) in positions.items()}
        for key, completion, stores in self._obtain(distinct):
            self._calls += len(positions[key]) * completion.calls
            self._tokens += len(positions[key]) * completion.tokens
            try:
                results |= {position: reader(position, completion) for position in positions[key]}
            except ModelError as error:
                refusal = refusal or error
                continue
            for store in stores:
                store(key, _to_json(completion))
        if refusal:
            raise refusal
        return [results[position] for position in range(len(requests))]

    def _obtain(
        self, requests: dict[str, Request]
    ) -> Iterator[tuple[str, Completion, list[Callable[[str, Any], None]]]]:
        """Each key's completion, and the stores that lack it."""
        journal, missing = self._account.ledger.journal, []
        for key in requests:
            if stored := journal.get(key):
                yield key, _from_json(stored), []
            elif stored := self._cache.get(key):
                yield key, _from_json(stored), [journal.put]
            else:
                missing.append(key)
        if missing:
            asked = [requests[key] for key in missing]
            for position, completion in self.model.complete(asked, self._account):
                yield missing[position], completion, [journal.put, self._cache.put]

    def _key(self, request: Request) -> str:
        if request.temperature == 0:
            request = replace(request, seed=0)  # a greedy reply is the same for every seed
        return fingerprint(self.model.identity, vars(request))


def _to_json(completion: Completion) -> dict[str, Any]:
    return vars(completion) | {"replies": [vars(reply) for reply in completion.replies]}


def _from_json(value: dict[str, Any]) -> Completion:
    return replace(Completion(**value), replies=tuple(Reply(**r) for r in value["replies"]))
