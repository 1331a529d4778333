"""Batched calls to a language model, each paid for at most once."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from geo_env.hashing import fingerprint
from geo_env.models.cache import CallCache
from geo_env.models.interface import Completion, LanguageModel, Reply, Request


@dataclass
class Usage:
    paid_calls: int = 0
    cached_calls: int = 0
    paid_tokens: int = 0
    cached_tokens: int = 0


class ModelClient:
    def __init__(self, model: LanguageModel, cache: CallCache) -> None:
        self.model = model
        self.usage = Usage()
        self._cache = cache

    def generate(self, requests: Sequence[Request]) -> list[Completion]:
        keys = [self._key(request) for request in requests]
        stored = {key: self._cache.get(key) for key in dict.fromkeys(keys)}
        done = {key: _from_json(value) for key, value in stored.items() if value is not None}
        missing = {k: request for k, request in zip(keys, requests, strict=True) if k not in done}
        paid = list(missing)
        if missing:
            # Stored one by one, so that an interrupted batch keeps what it finished.
            for position, completion in self.model.complete(list(missing.values())):
                self._cache.put({paid[position]: asdict(completion)})
                done[paid[position]] = completion
                self.usage.paid_calls += 1
                self.usage.paid_tokens += _tokens(completion)
        self.usage.cached_calls += len(keys) - len(paid)
        self.usage.cached_tokens += sum(_tokens(done[key]) for key in keys)
        self.usage.cached_tokens -= sum(_tokens(done[key]) for key in paid)
        return [done[key] for key in keys]

    def _key(self, request: Request) -> str:
        if request.temperature == 0:
            request = replace(request, seed=0)  # a greedy reply is the same for every seed
        return fingerprint(self.model.identity, asdict(request))


def _tokens(completion: Completion) -> int:
    return completion.prompt_tokens + completion.reply_tokens


def _from_json(value: dict[str, Any]) -> Completion:
    replies = tuple(Reply(**reply) for reply in value["replies"])
    return Completion(replies, value["prompt_tokens"], value["reply_tokens"])
