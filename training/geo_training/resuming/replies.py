"""A cache, an engine and a rewriter that recall their replies from a journal.

The last two are for the extractive engine and for a user's own. A language model's replies are
kept one by one.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import TypeAdapter

from geo_env.copying import Recipe
from geo_env.engines import Answer, Engine, EngineRequest
from geo_env.engines.interface import answers_of
from geo_env.hashing import fingerprint
from geo_env.models import CallCache
from geo_env.models.journal import Journal
from geo_env.rewriting import Rewrite, Rewriter, RewriteRequest
from geo_env.rewriting.interface import rewrites_of

_ANSWERS = TypeAdapter(list[Answer | str])


class JournaledCache(CallCache):
    """It puts a journal before a cache, which may be off, or another machine's next time."""

    def __init__(self, cache: CallCache, journal: Journal) -> None:
        self._cache, self._journal = cache, journal

    def __reduce__(self) -> Recipe:
        return JournaledCache, (self._cache, self._journal)

    def get(self, key: str) -> Any | None:
        if (value := self._journal.get(key)) is None and (
            value := self._cache.get(key)
        ) is not None:
            self._journal.put(key, value)
        return value

    def put_all(self, values: dict[str, Any]) -> None:
        for key, value in values.items():
            if self._journal.get(key) is None:
                self._journal.put(key, value)
        self._cache.put_all(values)

    def close(self) -> None:
        """The cache and the journal are their owners' to close."""


class ReplayedEngine:
    """Wraps an engine, so that a resumed run reads its earlier answers from a journal.

    A `scope` tells it apart from others of its name in the same journal.
    """

    def __init__(self, engine: Engine, journal: Journal, *scope: object) -> None:
        self.name, self._engine, self._journal, self._scope = engine.name, engine, journal, scope
        self.default_samples = getattr(engine, "default_samples", None)

    def answer(self, requests: Sequence[EngineRequest]) -> list[list[Answer | str]]:
        """Return each request's answers, asking the engine only for those not in the journal."""

        def ask(missing: list[EngineRequest]) -> list[Any]:
            return [_ANSWERS.dump_python(list(a)) for a in answers_of(self._engine, missing)]

        keys = [fingerprint(self.name, vars(request), *self._scope) for request in requests]
        return list(map(_ANSWERS.validate_python, _recall(self._journal, keys, requests, ask)))


class ReplayedRewriter:
    """Wraps a rewriter, so that a resumed run reads its rewrites from a journal.

    A `scope` tells it apart from others in the same journal.
    """

    def __init__(self, rewriter: Rewriter, journal: Journal, *scope: object) -> None:
        self.name, self._rewriter, self._journal = rewriter.name, rewriter, journal
        self._scope = scope

    def rewrite(self, requests: Sequence[RewriteRequest]) -> list[Rewrite]:
        """Return each request's rewrite, asking the rewriter only for those not in the journal."""

        def ask(missing: list[RewriteRequest]) -> list[Any]:
            rewrites = rewrites_of(self._rewriter, missing)
            return [{"text": each.text, "failure": each.failure} for each in rewrites]

        keys = [fingerprint(r.query, r.document, r.strategy.id, r.seed) for r in requests]
        if self._scope:
            keys = [
                fingerprint(k, r.facts, self._scope) for k, r in zip(keys, requests, strict=True)
            ]
        return [Rewrite(**each) for each in _recall(self._journal, keys, requests, ask)]


def _recall(
    journal: Journal, keys: list[str], requests: Sequence[Any], ask: Callable[[Any], list[Any]]
) -> list[Any]:
    replies = {key: journal.get(key) for key in keys}
    missing = {key: r for key, r in zip(keys, requests, strict=True) if replies[key] is None}
    if missing:
        for key, reply in zip(missing, ask(list(missing.values())), strict=True):
            journal.put(key, reply)
            replies[key] = reply
    return [replies[key] for key in keys]
