"""The rewriter that applies edit rules, with no language model."""

import logging
from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np

from geo_env.copying import Memo
from geo_env.errors import ConfigError
from geo_env.hashing import fingerprint
from geo_env.models import CallCache
from geo_env.models.encoders import DEFAULT_RANKER, RelevanceRanker
from geo_env.rewriting.interface import Rewrite, RewriteRequest
from geo_env.rewriting.page import Array, EditLimits, Page, Slots
from geo_env.scoring.sentences import count_words, sentence_spans
from geo_env.strategies import Strategy, edit_seeds, load_pool, seed_strategies
from geo_env.strategies.edit_rule import FEATURES
from geo_env.strategies.pool import PoolSource
from geo_env.tasks import Task
from geo_env.terms import content_terms

log = logging.getLogger(__name__)

_HIGHEST_LOGIT, _MANY_TERMS = 12, 25
_REMEMBERED_TASKS = 16_384


class Ranker(Protocol):
    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]: ...


class EditorSettings(EditLimits):
    """The settings of the editor."""

    model: Literal["editor"] = "editor"
    """The name that selects the editor as the rewriter."""
    ranker: str = DEFAULT_RANKER
    """The cross-encoder that rates how relevant each fact and sentence is to the query."""


class Editor:
    """A rewriter that adds one of the owner's facts or drops a sentence, and changes no word."""

    name = "editor"

    def __init__(
        self, settings: EditorSettings, cache: CallCache, ranker: Ranker | None = None
    ) -> None:
        self.settings, self._ranker = settings, ranker or RelevanceRanker(settings.ranker, cache)
        self._slots = Memo(self._read, _REMEMBERED_TASKS)
        self._warned: set[str] = set()

    def page(self, task: Task) -> Page:
        """Return a task's page before any edit."""
        return Page(self._slots(task))

    def rewrite(self, requests: Sequence[RewriteRequest]) -> list[Rewrite]:
        """Make the edit that each request's rule favours.

        A request has no rivals and no history, so its document counts as an original.
        """
        require_rules([request.strategy for request in requests])
        rewrites = []
        for request in requests:
            facts = tuple(request.facts.splitlines())
            page = self.page(Task("edited", request.query, (request.document, ""), 0, facts))
            slot = page.choose(request.strategy.genotype.edit)
            rewrites.append(Rewrite((page if slot is None else page.after(slot)).text or ""))
        return rewrites

    def _read(self, task: Task) -> Slots:
        limits, document = self.settings, task.document
        offered = [fact for fact in dict.fromkeys(task.facts) if fact.strip() not in document]
        if not task.facts:
            self._warn("Tasks without facts can only lose sentences. Add facts, or set withhold=1.")
        if len(offered) > limits.fact_slots:
            self._warn(
                f"A task offers its {limits.fact_slots} most relevant facts. See fact_slots."
            )
        spans = sentence_spans(document)
        texts = [*offered, *(document[start:end] for start, end in spans)]
        relevance = np.array(self._ranker.score([(task.query, text) for text in texts]))

        def shuffled(positions: Sequence[int]) -> list[int]:
            return sorted(positions, key=lambda n: fingerprint(task.query, texts[n]))

        ranked = np.argsort(relevance, kind="stable").tolist()
        facts = shuffled([n for n in ranked if n < len(offered)][-limits.fact_slots :])
        own = shuffled([n for n in ranked if n >= len(offered)][: limits.sentence_slots])
        slots = dict(enumerate(facts)) | dict(enumerate(own, limits.fact_slots))
        fixed = [n for n in range(len(offered), len(texts)) if n not in own]
        size = limits.fact_slots + limits.sentence_slots
        return Slots(
            limits,
            _numbers(task, texts, (relevance / _HIGHEST_LOGIT).clip(-1, 1), slots, fixed, size),
            len(spans) - 1,
            document,
            tuple(texts[n] for n in facts),
            tuple(spans[n - len(offered)] for n in own),
        )

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message)


def _numbers(
    task: Task,
    texts: Sequence[str],
    relevance: Array,
    slots: dict[int, int],
    fixed: Sequence[int],
    size: int,
) -> Array:
    """An overlap is the part of a text's content words, beyond the query's, that another has."""
    asked = set(content_terms(task.query))
    terms = [set(content_terms(text)) - asked for text in texts]
    rivals = set(content_terms(" ".join(task.sources_with(""))))

    def overlap(n: int, other: set[str]) -> float:
        return len(terms[n] & other) / len(terms[n]) if terms[n] else 1.0

    numbers = np.zeros((size, len(FEATURES) + size), np.float32)
    for slot, n in slots.items():
        numbers[slot, : len(FEATURES)] = (
            relevance[n],
            max(len(texts[n].split()), count_words(texts[n])),  # some scripts have no spaces
            any(map(str.isdigit, texts[n])),
            max((overlap(n, terms[m]) for m in fixed), default=0.0),
            overlap(n, rivals),
            len(asked.intersection(content_terms(texts[n]))) / max(1, len(asked)),
            min(1, len(terms[n]) / _MANY_TERMS),
        )
        for other, m in slots.items():
            numbers[slot, len(FEATURES) + other] = overlap(n, terms[m]) * (other != slot)
    return numbers.round(3)


def seeds_for(rewriter: object) -> tuple[Strategy, ...]:
    """The nine seeds that a rewriter, or the one that these settings name, can apply."""
    return edit_seeds() if isinstance(rewriter, Editor | EditorSettings) else seed_strategies()


def pool_for(rewriter: object, source: PoolSource, size: int | None) -> tuple[Strategy, ...]:
    """As `load_pool`, with the rewriter's own seeds, and only what it can apply."""
    pool = load_pool(seeds_for(rewriter) if source == "seeds" else source, size)
    if seeds_for(rewriter) == edit_seeds():
        require_rules(pool)
    return pool


def require_rules(strategies: Sequence[Strategy]) -> None:
    if prompts := [strategy.name for strategy in strategies if not strategy.genotype.edit]:
        raise ConfigError(
            f"The editor applies edit rules, and {prompts[0]!r} is a prompt. Use "
            'strategies="edits" and no competition, or a language model as the rewriter.'
        )
