"""An engine that answers with the sources' own most relevant sentences."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from geo_env.engines.interface import Answer, EngineRequest
from geo_env.hashing import derive_seed
from geo_env.models.encoders import DEFAULT_RANKER, RelevanceRanker
from geo_env.scoring import CitedSentence, count_words, split_sentences
from geo_env.settings import Settings
from geo_env.terms import content_terms

_REPEAT_OVERLAP = 0.8


class ExtractiveSettings(Settings):
    """The settings of the extractive engine."""

    model: Literal["extractive"] = "extractive"
    """The name that selects this engine."""
    ranker: str = DEFAULT_RANKER
    """The cross-encoder that rates how relevant each sentence is to the query."""
    sentences: PositiveInt = 3
    """The number of sentences in an answer."""
    shortlist: PositiveInt = 10
    """An answer is drawn from at most this many of the most relevant sentences."""
    margin: PositiveFloat = 10.0
    """A sentence is never drawn if it is rated more than this many logits below the best."""
    temperature: PositiveFloat = 2.0
    """The temperature of the draw. A higher one gives less relevant sentences more chance."""


class ExtractiveEngine:
    """An engine that answers with the sources' own sentences.

    It draws them without replacement, by the softmax of a cross-encoder's relevance.
    """

    default_samples = 32

    def __init__(self, ranker: RelevanceRanker, settings: ExtractiveSettings) -> None:
        self.name = f"extractive ({ranker.name})"
        self._ranker, self._settings = ranker, settings

    def answer(self, requests: Sequence[EngineRequest]) -> list[list[Answer]]:
        """Return the sampled answers for each request."""
        return [self._sample(request) for request in requests]

    def _sample(self, request: EngineRequest) -> list[Answer]:
        shortlist = self._shortlist(request)
        keys = np.empty((request.samples, len(shortlist)))
        for column, (sentence, logit) in enumerate(shortlist):
            # Noise is tied to the sentence, so that under one seed an edit moves only its own.
            rng = np.random.default_rng(derive_seed(request.seed, sentence.text))
            keys[:, column] = logit / self._settings.temperature + rng.gumbel(size=request.samples)
        drawn = np.argsort(-keys, axis=1)[:, : self._settings.sentences]
        return [Answer(tuple(shortlist[column][0] for column in row)) for row in drawn]

    def _shortlist(self, request: EngineRequest) -> list[tuple[CitedSentence, float]]:
        holders: dict[str, set[int]] = {}
        for position, source in enumerate(request.sources):
            for text in split_sentences(source):
                if count_words(text):
                    holders.setdefault(" ".join(text.split()), set()).add(position)
        logits = self._ranker.score([(request.query, text) for text in holders])
        ranked = sorted(zip(holders, logits, strict=True), key=lambda pair: -pair[1])
        shortlist: list[tuple[CitedSentence, float]] = []
        for text, logit in ranked:
            full = len(shortlist) == self._settings.shortlist
            if full or logit < ranked[0][1] - self._settings.margin:
                break
            # Saying a thing twice must not buy a source a second chance of being drawn.
            repeats = {s for kept, _ in shortlist if _alike(kept.text, text) for s in kept.sources}
            if sources := holders[text] - repeats:
                shortlist.append((CitedSentence(text, tuple(sorted(sources))), logit))
        return shortlist


def _alike(first: str, second: str) -> bool:
    a, b = set(content_terms(first)), set(content_terms(second))
    return len(a & b) >= _REPEAT_OVERLAP * len(a | b)
