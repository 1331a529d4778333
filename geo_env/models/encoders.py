"""The small encoders: sentence embeddings, a query's relevance to a sentence, and entailment."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_env.errors import ConfigError
from geo_env.models.cache import CallCache
from geo_env.models.checkpoint import loading, revision
from geo_env.plugins import call_factory, is_factory_name

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_ENTAILMENT = "cross-encoder/nli-deberta-v3-xsmall"


class SentenceEncoder:
    """`name` is a model, or "module:factory" for a user's own object with `encode`."""

    def __init__(self, name: str, call_cache: CallCache) -> None:
        self._own = call_factory(name, "encode", named=False) if is_factory_name(name) else None
        self.name, self._cache = name, call_cache
        self.revision = name if self._own else revision(name)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text."""
        if self._own:
            return np.array(self._own.encode(texts), dtype=np.float32)
        vectors = self._cache.compute_missing(f"embedding/{self.revision}", texts, self._compute)
        return np.array(vectors, dtype=np.float32)

    def _compute(self, texts: list[str]) -> list[list[float]]:
        network = _load("SentenceTransformer", self.name, self.revision)
        # One by one, since padding would make a vector depend on its neighbours.
        vectors = network.encode(
            texts, batch_size=1, normalize_embeddings=True, show_progress_bar=False
        )
        return list(vectors.astype(float).round(6).tolist())


class RelevanceRanker:
    def __init__(self, name: str, call_cache: CallCache) -> None:
        self.name, self._revision, self._cache = name, revision(name), call_cache

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The cross-encoder's logit for each (query, sentence)."""
        return self._cache.compute_missing(f"relevance/{self._revision}", pairs, self._compute)

    def _compute(self, pairs: list[tuple[str, str]]) -> list[float]:
        network = _load("CrossEncoder", self.name, self._revision)
        logits = network.predict(
            pairs, batch_size=1, activation_fn=lambda logit: logit, show_progress_bar=False
        )
        return list(logits.astype(float).round(4).tolist())


class EntailmentModel:
    def __init__(self, name: str, call_cache: CallCache) -> None:
        self.name, self._revision, self._cache = name, revision(name), call_cache

    def judge(self, premise: str, claim: str) -> dict[str, float]:
        """The probability of each label, such as "entailment" and "contradiction"."""
        identity = f"entailment/{self._revision}"
        return dict(self._cache.compute_missing(identity, [(premise, claim)], self._compute)[0])

    def _compute(self, pairs: list[tuple[str, str]]) -> list[dict[str, float]]:
        network = _load("CrossEncoder", self.name, self._revision)
        labels = [label.lower() for _, label in sorted(network.config.id2label.items())]
        if "entailment" not in labels:
            raise ConfigError(f'{self.name} has no label "entailment". Name an NLI model.')
        rows = network.predict(pairs, batch_size=1, apply_softmax=True, show_progress_bar=False)
        return [dict(zip(labels, row, strict=True)) for row in rows.astype(float).round(4).tolist()]


@cache
def _load(kind: str, name: str, _revision: str) -> Any:
    import sentence_transformers

    with loading(name):
        return getattr(sentence_transformers, kind)(name)
