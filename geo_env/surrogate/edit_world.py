"""Tasks with the expected share of every page that edits can reach: computed, or packaged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from geo_env.core.retrieval import Retriever
from geo_env.engines import CalibratedEngine
from geo_env.errors import ConfigError
from geo_env.hashing import fingerprint
from geo_env.models import CallCache
from geo_env.rewriting import Editor, Page
from geo_env.rewriting.page import LENGTH, EditLimits, Slots
from geo_env.scoring import neutralise_citations
from geo_env.storage import read_arrays, write_arrays
from geo_env.tasks import Task
from geo_env.tasks.splits import SPLITS, cut

PACKAGED_FILE = Path(__file__).parent / "msmarco_edits.npz"
PACKAGED_EDITS = 3
UNREACHABLE = -1.0
_FORMAT = ("geo-edit-world", 1)


class EditWorld(Protocol):
    @property
    def engine_name(self) -> str: ...

    def slots(self, task: Task) -> Slots: ...

    def shares(self, task: Task, edits: int) -> Sequence[float]:
        """Of every set of exactly so many slots, in the order of `itertools.combinations`."""


class ComputedWorld:
    """A task's pages are scored when it is first played, and the cache keeps their shares."""

    def __init__(
        self,
        engine: CalibratedEngine,
        editor: Editor,
        cache: CallCache,
        retriever: Retriever | None = None,
    ) -> None:
        self._engine, self._editor, self._cache, self._retriever = engine, editor, cache, retriever
        self.engine_name = engine.name

    def slots(self, task: Task) -> Slots:
        return self._editor.page(task).slots

    def shares(self, task: Task, edits: int) -> Sequence[float]:
        slots = self.slots(task)
        key = fingerprint(task.content[1:], slots.facts, slots.spans, vars(slots.limits), edits)
        if self._retriever:
            key = fingerprint(key, self._retriever.identity)
        (found,) = self._cache.compute_missing(
            f"pages/{self._engine.identity}", [key], lambda _: [self._score(task, slots, edits)]
        )
        return list(found)

    def _score(self, task: Task, slots: Slots, edits: int) -> list[float]:
        sets = list(combinations(range(len(slots.numbers)), edits))
        used = np.array([np.isin(np.arange(len(slots.numbers)), each) for each in sets])
        used = used.reshape(len(sets), len(slots.numbers))
        words, facts = slots.numbers[:, LENGTH], slots.limits.fact_slots
        growth = used[:, :facts] @ words[:facts] - used[:, facts:] @ words[facts:]
        legal = ~used[:, words == 0].any(axis=1) & (growth <= slots.limits.spare_words)
        legal &= used[:, facts:].sum(axis=1) <= slots.most_drops
        shares, neutralise = [UNREACHABLE] * len(sets), cache(neutralise_citations)
        for n in np.flatnonzero(legal).tolist():
            text, shares[n] = Page(slots, sets[n]).text or "", 0.0
            if met := self._retriever.retrieve(task, text).task if self._retriever else task:
                sources = list(map(neutralise, met.sources_with(text)))
                share = self._engine.shares(task.query, sources)[met.target]
                shares[n] = float(np.float32(share))  # as the packaged file holds it
        return shares


@dataclass(frozen=True)
class PackagedWorld:
    """Numbers alone. Its tasks have an id, and no text."""

    engine_name: str
    ranker: str
    limits: EditLimits
    rows: dict[Task, int]
    train_tasks: int
    arrays: dict[str, Any]

    def tasks(self, split: str) -> list[Task]:
        if str(split) not in SPLITS:
            raise ConfigError(
                f"The packaged tasks have no split {split!r}. Use {', '.join(SPLITS)}."
            )
        tasks = list(self.rows)
        stored = {"train": tasks[: self.train_tasks], "test": tasks[self.train_tasks :]}
        return cut([task for part in SPLITS[split] for task in stored[part]], split)

    def slots(self, task: Task) -> Slots:
        row = self.rows[task]
        return Slots(self.limits, self.arrays["numbers"][row], self.arrays["most_drops"][row])

    def shares(self, task: Task, edits: int) -> Sequence[float]:
        return list(self.arrays[f"shares_{edits}"][self.rows[task]].tolist())


def load_packaged(path: Path = PACKAGED_FILE) -> PackagedWorld:
    with read_arrays(path, *_FORMAT) as saved:
        rows = {Task(name, "", ("", ""), 0): row for row, name in enumerate(saved["ids"])}
        limits = EditLimits.model_validate(saved["limits"])
        return PackagedWorld(
            saved["engine"], saved["ranker"], limits, rows, saved["train_tasks"], saved
        )


def save_packaged(
    path: Path, world: EditWorld, tasks: Sequence[Task], train_tasks: int, ranker: str
) -> None:
    slots = [world.slots(task) for task in tasks]
    arrays = {
        "numbers": np.array([each.numbers for each in slots]),
        "most_drops": np.array([each.most_drops for each in slots]),
    }
    for edits in range(PACKAGED_EDITS + 1):
        arrays[f"shares_{edits}"] = np.array([world.shares(t, edits) for t in tasks], np.float32)
    content = {
        "engine": world.engine_name,
        "ranker": ranker,
        "limits": slots[0].limits.model_dump(include=set(EditLimits.model_fields)),
        "ids": [task.id for task in tasks],
        "train_tasks": train_tasks,
    }
    write_arrays(path, *_FORMAT, content, arrays)
