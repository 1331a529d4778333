"""From a query and its sources to expected shares, and to an answer for people to read."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from geo_env.copying import Memo
from geo_env.engines.calibrated.features import Rows, Source, compare, describe
from geo_env.engines.calibrated.model import (
    MODEL_FILE,
    SHIPPED,
    CalibratedModel,
    strengths,
    term_masses,
)
from geo_env.engines.calibrated.reading import Reading, SentenceStates, passages, read
from geo_env.engines.interface import Answer, EngineRequest
from geo_env.errors import ConfigError
from geo_env.models import CallCache
from geo_env.scoring import CitedSentence
from geo_env.settings import Settings

# Comparing sentences takes time in the square of their number.
MAX_SENTENCES = 5000
_ANSWER_SENTENCES = 3
_REMEMBERED_SOURCES, _REMEMBERED_SENTENCES = 4096, 50_000


class CalibratedSettings(Settings):
    """The settings of the calibrated engine."""

    model: str
    """This is `calibrated` for the engine that ships with the package, or a folder that `geo
    calibrate` wrote.
    """

    @staticmethod
    def names(model: object) -> bool:
        """Return whether a value of `model` names a calibrated engine."""
        # Path would raise for a name that is too long to be one.
        file = os.path.expanduser(f"{model}/{MODEL_FILE}")  # noqa: PTH111
        return model == "calibrated" or os.path.isfile(file)  # noqa: PTH113

    def load(self) -> CalibratedModel:
        """Load the weights that these settings name."""
        shipped = self.model == "calibrated"
        return CalibratedModel.load(SHIPPED if shipped else Path(self.model).expanduser())


class CalibratedEngine:
    """A fast engine that predicts the shares that a large model would give.

    It has no randomness, and gives the same shares under every metric.
    """

    default_samples = 1

    def __init__(
        self, model: CalibratedModel, cache: CallCache, states: SentenceStates | None = None
    ) -> None:
        self.model, self._cache, self._states = (
            model,
            cache,
            states or SentenceStates(model.encoder),
        )
        self.name = f"calibrated {model.digest()[:6]} (fitted to {model.fitted_to})"
        self.identity = f"{self._states.revision}/{model.digest()}"
        self._probe_identity = f"reading/{self._states.revision}/{model.digest('probe')}"
        self._readings: dict[tuple[str, str], Reading] = {}
        self._passages = Memo(passages, _REMEMBERED_SOURCES)
        self._source = Memo(self._describe, _REMEMBERED_SOURCES)

    def __getstate__(self) -> dict[str, Any]:
        """The readings would be slow to copy, and the cache has them."""
        return vars(self) | {"_readings": {}}

    def answer(self, requests: Sequence[EngineRequest]) -> list[list[Answer]]:
        """Return each request's answers, which are all alike and carry the predicted shares."""
        return [[self._answer(r.query, r.sources)] * r.samples for r in requests]

    def shares(self, query: str, sources: Sequence[str]) -> tuple[float, ...]:
        """Return each source's predicted share of the answer to a query."""
        return self._answer(query, sources).impressions.overall

    def rows(self, query: str, sources: Sequence[str]) -> Rows:
        """Return the features of the sources' sentences, from which the shares are computed."""
        sentences = [text for source in sources for text in self._passages(source)]
        if len(sentences) > MAX_SENTENCES:
            raise ConfigError(
                f"The sources for {query!r:.80} have {len(sentences):,} sentences, and the "
                f"calibrated engine reads {MAX_SENTENCES:,}. Shorten them."
            )
        if not sentences:
            raise ConfigError(f"The sources for {query!r:.80} are all blank. Give them some text.")
        self._remember(query, sentences)
        return compare([self._source(query, source) for source in sources])

    def uses(self, query: str, sentences: Sequence[str]) -> list[float]:
        """Return the log-odds that an answer uses each sentence, whatever else it may use."""
        return [reading.use for reading in self.readings(query, sentences)]

    def readings(self, query: str, sentences: Sequence[str]) -> list[Reading]:
        """Return what the encoder makes of each sentence for a query."""
        self._remember(query, sentences)
        return [self._readings[query, text] for text in sentences]

    def earnings(self, query: str, sources: Sequence[str]) -> list[dict[str, float]]:
        """Return each source's share, divided among its sentences."""
        masses, shares = self._weigh(query, sources)
        left, found = iter(masses.tolist()), []
        for source, share in zip(sources, shares, strict=True):
            own = dict(zip(self._passages(source), left, strict=False))
            found.append(
                {text: share * mass / (sum(own.values()) or 1) for text, mass in own.items()}
            )
        return found

    def _remember(self, query: str, sentences: Sequence[str]) -> None:
        if len(self._readings) > _REMEMBERED_SENTENCES:
            self._readings.clear()
        if new := [(query, text) for text in sentences if (query, text) not in self._readings]:
            stored = self._cache.compute_missing(self._probe_identity, new, self._read)
            self._readings.update(zip(new, (Reading(*values) for values in stored), strict=True))

    def _weigh(self, query: str, sources: Sequence[str]) -> tuple[Any, tuple[float, ...]]:
        """The mass of each sentence, and the share of each source."""
        rows, weights = self.rows(query, sources), self.model.weights
        masses = term_masses(weights, rows.features) * rows.weights
        strength = strengths(weights, np.bincount(rows.sources, masses, len(sources)))
        count = sum(len(self._passages(source)) for source in sources)
        return np.bincount(rows.sentences, masses, count), tuple(
            (strength / strength.sum()).tolist()
        )

    def _answer(self, query: str, sources: Sequence[str]) -> Answer:
        masses, shares = self._weigh(query, sources)
        cited = [
            (text, (n,)) for n, source in enumerate(sources) for text in self._passages(source)
        ]
        best = np.argsort(-masses, kind="stable")[:_ANSWER_SENTENCES]
        return Answer(tuple(CitedSentence(*cited[i]) for i in best), shares=shares)

    def _describe(self, query: str, source: str) -> Source:
        sentences = self._passages(source)
        return describe(query, sentences, [self._readings[query, text] for text in sentences])

    def _read(self, pairs: list[tuple[str, str]]) -> list[Reading]:
        states = self._states(pairs[0][0], [text for _, text in pairs])
        return [read(self.model.weights, each) for each in states]
