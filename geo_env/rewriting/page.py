"""A page as a set of edits: which are allowed, what is known of each, and the text they give."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt

from geo_env.settings import Settings
from geo_env.strategies.edit_rule import FEATURES, LEANINGS, EditRule

Array = NDArray[np.float32]

# A slot's row of an observation is its FEATURES, and then these two flags.
USED, ALLOWED, SLOT_WIDTH = range(len(FEATURES), len(FEATURES) + 3)
RELEVANCE, LENGTH, PAGE_OVERLAP = map(FEATURES.index, ("relevance", "length", "page_overlap"))
# A length is observed as a part of so many words, and the words left as a part of so many.
LONG_SENTENCE, MUCH_ROOM = 50, 100


class EditLimits(Settings):
    """The limits on the edits of a page."""

    fact_slots: int = Field(default=8, ge=1, le=64)
    """The most facts that are on offer. A task that has more offers the most relevant."""
    sentence_slots: int = Field(default=8, ge=1, le=64)
    """The most sentences that are offered for dropping. A page that has more offers the least
    relevant.
    """
    spare_words: NonNegativeInt = 25
    """The number of words by which the page may grow."""


@dataclass(frozen=True, eq=False)
class Slots:
    """The edits of a task: first the facts to add, and then the sentences to drop.

    The arrays may also hold many tasks, along a first axis.
    """

    limits: EditLimits
    # A row for each slot: its FEATURES, with the length in words and the overlap with the
    # sentences that have no slot, and then its overlap with each slot. An empty slot has zeros.
    numbers: Array
    most_drops: Any
    # Where the texts are known: the original, the facts, and the place of each sentence.
    document: str | None = None
    facts: tuple[str, ...] = ()
    spans: tuple[tuple[int, int], ...] = ()

    def survey(self, used: NDArray[np.bool_]) -> tuple[Array, Any]:
        """Once the `used` edits are made: a row for each slot, and the words that are left."""
        words, facts = self.numbers[..., LENGTH], self.limits.fact_slots
        adds = np.arange(words.shape[-1]) < facts
        growth = np.where(adds, words, -words)
        room = self.limits.spare_words - (growth * used).sum(axis=-1, keepdims=True)
        may_drop = (used[..., facts:].sum(axis=-1) < self.most_drops)[..., None]
        rows = self.numbers[..., :SLOT_WIDTH].copy()
        with_page = self.numbers[..., len(FEATURES) :] * (used == adds)[..., None, :]
        rows[..., LENGTH] = np.minimum(words / LONG_SENTENCE, 1)
        rows[..., PAGE_OVERLAP] = np.maximum(rows[..., PAGE_OVERLAP], with_page.max(axis=-1))
        rows[..., USED] = used
        rows[..., ALLOWED] = (words > 0) & ~used & (growth <= room) & (adds | may_drop)
        return rows, room[..., 0]


@dataclass(frozen=True)
class Page:
    """A task's page after some edits, each of which is the position of a slot."""

    slots: Slots = field(compare=False, repr=False)
    edits: tuple[int, ...] = ()

    @cached_property
    def _surveyed(self) -> tuple[Array, Any]:
        used = np.zeros(len(self.slots.numbers), bool)
        used[list(self.edits)] = True
        return self.slots.survey(used)

    @property
    def rows(self) -> Array:
        """The features of the slots, with one row for each, as an observation holds them."""
        return self._surveyed[0]

    @property
    def words_left(self) -> int:
        """The number of words by which the page may still grow."""
        return int(self._surveyed[1])

    @property
    def allowed(self) -> NDArray[np.bool_]:
        """A flag for each slot, which is true if its edit may be made now."""
        return self.rows[:, ALLOWED] > 0

    @property
    def text(self) -> str | None:
        """The page with its edits, or `None` if the task has no text.

        Each fact is a paragraph, so that its place cannot change how sentences are split.
        """
        if (body := self.slots.document) is None or not self.edits:
            return body
        first = self.slots.limits.fact_slots
        dropped = (self.slots.spans[slot - first] for slot in self.edits if slot >= first)
        for start, end in sorted(dropped, reverse=True):
            before, after = body[:start].rstrip(), body[end:].lstrip()
            gaps = body[len(before) : start], body[end : len(body) - len(after)]
            body = before + max(gaps, key=lambda gap: (gap.count("\n"), len(gap))) + after
        added = (self.slots.facts[slot] for slot in reversed(self.edits) if slot < first)
        return "\n\n".join([*added, body.strip()])

    def after(self, slot: int) -> "Page":
        """Return the page after the edit in one more slot."""
        return Page(self.slots, (*self.edits, int(slot)))

    def adds(self, slot: int) -> bool:
        """Return whether a slot adds a fact, rather than dropping a sentence."""
        return slot < self.slots.limits.fact_slots

    def name(self, slot: int) -> str:
        """Return the name of a slot's edit, such as `add_3`, with the number of its action."""
        return f"{'add' if self.adds(slot) else 'drop'}_{slot + 1}"

    def sentence(self, slot: int) -> str | None:
        """Return the fact or sentence in a slot, or `None` if the task has no text."""
        if (document := self.slots.document) is None:
            return None
        if self.adds(slot):
            return self.slots.facts[slot]
        return document[slice(*self.slots.spans[slot - self.slots.limits.fact_slots])]

    def choose(self, rule: EditRule | None) -> int | None:
        """Return the slot of the allowed edit that a rule favours, if any. Ties go to the first."""
        if rule is None:
            return None
        if (key := (rule.operation, rule.prefers)) not in self._chosen:
            slots, features = self._candidates[rule.operation]
            weights = np.zeros(len(FEATURES))
            for feature, sign in map(LEANINGS.__getitem__, rule.prefers):
                weights[feature] = sign
            self._chosen[key] = slots[(features @ weights).round(6).argmax()] if slots else None
        return self._chosen[key]

    @cached_property
    def _chosen(self) -> dict[object, int | None]:
        return {}

    @cached_property
    def _candidates(self) -> dict[str, tuple[list[int], Any]]:
        """Features count in standard deviations among the candidates, so that they weigh alike."""
        allowed, found = np.flatnonzero(self.allowed).tolist(), {}
        for operation in ("add", "drop"):
            slots = [slot for slot in allowed if self.adds(slot) == (operation == "add")]
            features = self.rows[slots, : len(FEATURES)].astype(float)
            spread = features.std(axis=0).clip(1e-3) if slots else 1
            found[operation] = slots, features / spread
        return found
