"""A retriever before the engine, which chooses the sources that the engine reads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from geo_env.extras import require_extra
from geo_env.hashing import fingerprint
from geo_env.models import CallCache
from geo_env.models.encoders import DEFAULT_ENCODER, SentenceEncoder
from geo_env.settings import Settings
from geo_env.tasks import Task
from geo_env.tasks.task import MAX_SOURCES, MIN_SOURCES
from geo_env.terms import content_terms

Scores = NDArray[np.float64]
# Scores that differ by less are tied, whether they come from the index or not.
_PRECISION = 1e-5


class RetrieverSettings(Settings):
    """The settings of the search step that picks the sources for the engine."""

    model: str = "bm25"
    """How sources are ranked: `bm25`, `encoder` for the default sentence encoder, or the name of
    another sentence encoder. BM25 needs the `retrieval` extra.
    """
    top_k: int = Field(default=5, ge=MIN_SOURCES, le=MAX_SOURCES)
    """The number of sources that the engine reads, from 2 to 20. A page that is not among them has
    a share of 0.
    """

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value


class Retrieved(NamedTuple):
    rank: int  # the target's, from 1
    # The task as the engine meets it, with the best source first. None if the target is not there.
    task: Task | None


class Retriever:
    """It ranks a page among all sources of `tasks`. Edits to a page do not change the index."""

    def __init__(
        self, settings: RetrieverSettings, tasks: Sequence[Task], cache: CallCache
    ) -> None:
        self._top_k = settings.top_k
        self._texts = list(dict.fromkeys(text for task in tasks for text in task.sources))
        self._rows = {text: row for row, text in enumerate(self._texts)}
        self._originals = {task.id: task.sources for task in tasks}
        self._index: _BM25 | _Embeddings
        if settings.model == "bm25":
            self._index = _BM25(self._texts)
        else:
            name = DEFAULT_ENCODER if settings.model == "encoder" else settings.model
            self._index = _Embeddings(self._texts, SentenceEncoder(name, cache))
        self.identity = fingerprint(self._index.identity, self._top_k, self._texts)

    def retrieve(self, task: Task, document: str) -> Retrieved:
        """With `document` in the target's place. A tie goes against it."""
        indexed = self._index.of_all(task.query)

        def score(text: str) -> float:
            known = text in self._rows
            return indexed[self._rows[text]] if known else self._index.of_new(task.query, text)

        # The task's own sources stand in for their originals, as rivals may have edited too.
        rivals = [text for n, text in enumerate(task.sources) if n != task.target]
        ours, theirs = score(document), list(map(score, rivals))
        own = (*self._originals.get(task.id, ()), *task.sources)
        scores = np.concatenate([theirs, indexed])
        scores[[len(rivals) + self._rows[text] for text in own if text in self._rows]] = -np.inf
        rank = 1 + int((scores >= ours - _PRECISION).sum())
        if rank > self._top_k:
            return Retrieved(rank, None)
        best = np.argsort(-scores, kind="stable")[: self._top_k - 1]
        sources = [
            rivals[n] if n < len(rivals) else self._texts[n - len(rivals)]
            for n in best[np.isfinite(scores[best])].tolist()
        ]
        sources.insert(rank - 1, document)
        return Retrieved(rank, replace(task, sources=tuple(sources), target=rank - 1))


class _BM25:
    identity = "bm25"

    def __init__(self, texts: Sequence[str]) -> None:
        require_extra("retrieval", "bm25s", 'retriever="bm25"')
        import bm25s

        terms = [content_terms(text) for text in texts]
        self._index = bm25s.BM25(method="lucene", dtype="float64")
        self._index.index(terms, show_progress=False)
        self._holders = Counter(term for each in terms for term in set(each))
        self._count, self._mean_length = len(terms), np.mean(list(map(len, terms)))

    def of_all(self, query: str) -> Scores:
        known = [term for term in content_terms(query) if term in self._holders]
        return np.asarray(self._index.get_scores(known) if known else np.zeros(self._count))

    def of_new(self, query: str, text: str) -> float:
        """bm25s scores only what it has indexed, so this is its formula with its statistics."""
        counts, asked = Counter(content_terms(text)), content_terms(query)
        found, holders = (np.array([c[term] for term in asked]) for c in (counts, self._holders))
        rarity = np.log1p((self._count - holders + 0.5) / (holders + 0.5))
        k1, b = self._index.k1, self._index.b
        saturation = k1 * (1 - b + b * counts.total() / self._mean_length)
        return float((rarity * found / (found + saturation)).sum())


class _Embeddings:
    def __init__(self, texts: Sequence[str], encoder: SentenceEncoder) -> None:
        self.identity, self._encoder = encoder.revision, encoder
        self._vectors = encoder.encode(texts)

    def of_all(self, query: str) -> Scores:
        return np.asarray(self._vectors @ self._encoder.encode([query])[0], float)

    def of_new(self, query: str, text: str) -> float:
        return float(np.dot(*self._encoder.encode([query, text])))
