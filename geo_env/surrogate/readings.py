"""What the encoders make of the built-in tasks' sentences, so that they play without a model."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from geo_env.engines import CalibratedEngine
from geo_env.engines.calibrated.model import CalibratedModel
from geo_env.engines.calibrated.reading import Reading, passages, stems
from geo_env.errors import StorageError
from geo_env.hashing import fingerprint
from geo_env.models import CallCache
from geo_env.models.encoders import RelevanceRanker
from geo_env.rewriting import Page
from geo_env.rewriting.page import EditLimits, Slots
from geo_env.scoring import neutralise_citations
from geo_env.scoring.sentences import sentence_spans
from geo_env.storage import read_arrays, write_arrays
from geo_env.tasks import Task

PACKAGED_TASKS = "builtin-facts"
READINGS_FILE = Path(__file__).parent / "builtin_readings.npz"
_FORMAT = ("geo-readings", 1)
# Readings have three decimals, so whole thousandths hold them exactly.
_SCALE = 1000

Pair = tuple[str, str]


def _key(pair: Pair) -> int:
    return int(fingerprint(*pair)[:15], 16)


class PackagedEngine(CalibratedEngine):
    """The shipped calibrated engine, and a ranker for the editor, on those tasks alone."""

    def __init__(self) -> None:
        no_encoder: Any = SimpleNamespace(revision="packaged")
        super().__init__(CalibratedModel.load(), CallCache(False), no_encoder)
        with read_arrays(READINGS_FILE, *_FORMAT) as saved:
            self._saved, self.probe_digest = saved, saved["probe"]
            self._rows = {key: row for row, key in enumerate(saved["keys"].tolist())}
            self._term_use = np.split(saved["term_use"], saved["term_counts"].cumsum()[:-1])

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        """As `RelevanceRanker.score`."""
        return [float(self._saved["relevance"][self._row(pair)]) for pair in pairs]

    def _read(self, pairs: list[Pair]) -> list[Reading]:
        readings = []
        for pair, row in zip(pairs, map(self._row, pairs), strict=True):
            numbers = self._saved["use"][row], self._term_use[row], self._saved["vectors"][row]
            use, term_use, vector = ((each / _SCALE).tolist() for each in numbers)
            readings.append(Reading(use, list(stems(pair[1]))[: len(term_use)], term_use, vector))
        return readings

    def _row(self, pair: Pair) -> int:
        if (row := self._rows.get(_key(pair))) is None:
            raise StorageError(f"{READINGS_FILE} lacks {pair[1]!r:.60}. Install geo-gym again.")
        return row


def sentences_of(task: Task) -> list[str]:
    """All that the editor or the engine can meet, whichever sentences each owner drops."""
    found, pages = list(task.facts), list(task.facts)
    for source in task.sources:
        spans = tuple(sentence_spans(source))
        found += [source[start:end] for start, end in spans]
        slots = Slots(EditLimits(fact_slots=1), np.zeros(0, np.float32), 0, source, (), spans)
        for count in range(len(spans)):
            drops = combinations(range(1, 1 + len(spans)), count)
            pages += [Page(slots, edits).text or "" for edits in drops]
    found += [text for page in pages for text in passages(neutralise_citations(page))]
    return list(dict.fromkeys(found))


def save_readings(tasks: Sequence[Task], engine: CalibratedEngine, ranker: RelevanceRanker) -> None:
    pairs, readings = [], []
    for task in tasks:
        sentences = sentences_of(task)
        pairs += [(task.query, text) for text in sentences]
        readings += engine.readings(task.query, sentences)
    thousandths = {
        "use": [each.use for each in readings],
        "term_use": [value for each in readings for value in each.term_use],
        "vectors": [each.vector for each in readings],
    }
    arrays: dict[str, Any] = {
        name: np.round(_SCALE * np.array(values)).astype(np.int16)
        for name, values in thousandths.items()
    }
    arrays["keys"] = np.array(list(map(_key, pairs)))
    arrays["term_counts"] = np.array([len(each.terms) for each in readings])
    arrays["relevance"] = np.array(ranker.score(pairs))
    write_arrays(READINGS_FILE, *_FORMAT, {"probe": engine.model.digest("probe")}, arrays)
