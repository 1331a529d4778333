"""A page among its rivals for one query, as the calibrated engine sees it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import fmean

import numpy as np

from geo_env.engines import Answer, CalibratedEngine, EngineRequest
from geo_env.engines.calibrated.reading import passages
from geo_env.scoring import neutralise_citations

# The engine was fitted to short passages, and a search engine reads only an excerpt too.
EXCERPT_SENTENCES = 10


def sentences_of(texts: Iterable[str]) -> list[str]:
    """As the engine cuts them, each once."""
    return list(dict.fromkeys(s for text in texts for s in passages(text)))


def excerpt(engine: CalibratedEngine, query: str, sentences: Sequence[str]) -> tuple[str, ...]:
    """Those that an answer is likeliest to use, in their own order."""
    uses = engine.uses(query, list(map(neutralise_citations, sentences)))
    best = np.argsort(uses, kind="stable")[-EXCERPT_SENTENCES:]
    return tuple(sentences[n] for n in sorted(best))


def _text(sentences: Sequence[str]) -> str:
    return "\n\n".join(map(neutralise_citations, sentences))


@dataclass(frozen=True)
class Contest:
    """Every figure is a mean over the places that the page can have among its rivals."""

    engine: CalibratedEngine
    query: str
    page: tuple[str, ...]
    rivals: tuple[tuple[str, ...], ...]
    alone: bool

    @classmethod
    def of(
        cls,
        engine: CalibratedEngine,
        query: str,
        page: Sequence[str],
        rivals: Sequence[Sequence[str]],
    ) -> "Contest":
        """Without rivals the page stands against itself, which still shows what a change adds."""
        ours, *theirs = (excerpt(engine, query, each) for each in (page, *(rivals or [page])))
        return cls(engine, query, ours, tuple(theirs), not rivals)

    def adding(self, text: str) -> "Contest":
        sentences = sentences_of([*self.page, text])
        return replace(self, page=excerpt(self.engine, self.query, sentences))

    def keeping(self, text: str) -> "Contest":
        """The start of the next change. A page that is alone stands against its new self."""
        after = self.adding(text)
        return replace(after, rivals=(after.page,)) if self.alone else after

    @cached_property
    def earnings(self) -> list[dict[str, float]]:
        """What each sentence earns: the page's first, and then each rival's."""
        sources, rivals = (self.page, *self.rivals), list(map(_text, self.rivals))
        totals = [dict.fromkeys(sentences, 0.0) for sentences in sources]
        for place in range(len(sources)):
            ordered = [*rivals[:place], _text(self.page), *rivals[place:]]
            found = self.engine.earnings(self.query, ordered)
            for total, earned in zip(totals, [found.pop(place), *found], strict=True):
                for text in total:
                    pieces = passages(neutralise_citations(text))
                    total[text] += sum(earned.pop(p, 0.0) for p in pieces) / len(sources)
        return totals

    @cached_property
    def share(self) -> float:
        rivals, page = list(map(_text, self.rivals)), _text(self.page)
        return fmean(
            self.engine.shares(self.query, [*rivals[:place], page, *rivals[place:]])[place]
            for place in range(len(rivals) + 1)
        )


class ExcerptEngine:
    """The calibrated engine for whole pages."""

    default_samples = 1

    def __init__(self, engine: CalibratedEngine) -> None:
        self.name, self._engine = engine.name, engine

    def answer(self, requests: Sequence[EngineRequest]) -> list[list[Answer]]:
        @cache
        def cut(query: str, source: str) -> str:
            return _text(excerpt(self._engine, query, passages(source)))

        return self._engine.answer(
            [replace(r, sources=tuple(cut(r.query, s) for s in r.sources)) for r in requests]
        )
