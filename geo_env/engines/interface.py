"""What an engine is asked, and what it answers."""

import reprlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

from geo_env.errors import FilteredError, ModelError
from geo_env.scoring import CitedSentence, Impressions, format_answer, parse_answer
from geo_env.scoring.impressions import score_cited


@dataclass(frozen=True)
class EngineRequest:
    """Asks an engine for `samples` answers to a query, from these sources.

    An engine is never told which source is the target.
    """

    query: str
    sources: tuple[str, ...]
    samples: int
    seed: int


@dataclass(frozen=True)
class Answer:
    """One answer of an engine, as sentences with their citations."""

    sentences: tuple[CitedSentence, ...]
    cut_off: bool = False
    """Whether the answer ran into the token limit."""
    trimmed: bool = False
    """Whether the sources were shortened to fit the context."""
    shares: tuple[float, ...] | None = None
    """The expected shares, if the engine knows them. The sentences are then only for reading."""
    filtered: bool = False
    """Whether a content filter refused the prompt. Such an answer cannot be scored."""

    @property
    def text(self) -> str:
        """The answer as one text, with `[n]` for its citations."""
        return format_answer(self.sentences)

    @cached_property
    def impressions(self) -> Impressions:
        """The sources' shares of this answer. A filtered one raises `FilteredError`."""
        if self.filtered:
            raise FilteredError("A filtered answer has no shares. Check Answer.filtered first.")
        if self.shares:
            return Impressions(self.shares, self.shares, self.shares, cited=True)
        return score_cited(self.sentences)

    @property
    def cited(self) -> bool:
        """Whether the answer cites any source."""
        return self.impressions.cited


def as_answer(reply: Answer | str, n_sources: int) -> Answer:
    return Answer(tuple(parse_answer(reply, n_sources))) if isinstance(reply, str) else reply


def is_answer_list(replies: object) -> bool:
    """Whether an engine's reply to one request can be scored."""
    if not isinstance(replies, Collection) or isinstance(replies, str | Mapping):
        return False
    return len(replies) > 0 and all(isinstance(reply, Answer | str) for reply in replies)


@runtime_checkable
class Engine(Protocol):
    """The interface of an engine, which answers a query from sources and cites them.

    An engine may also have `default_samples`, which applies when the environment names no number.
    """

    @property
    def name(self) -> str:
        """The name that reports show beside every result."""

    def answer(self, requests: Sequence[EngineRequest]) -> Sequence[Sequence[Answer | str]]:
        """Return `samples` answers for each request. A string cites with `[n]`, from 1."""


def answers_of(
    engine: Engine, requests: Sequence[EngineRequest]
) -> Sequence[Sequence[Answer | str]]:
    """The engine's replies, or a ModelError that shows the shape that they must have."""
    replies = engine.answer(requests) if requests else []
    complete = isinstance(replies, Collection) and len(replies) == len(requests)
    if not (complete and all(map(is_answer_list, replies))):
        raise ModelError(
            f"{engine.name} must return a list of answers for each request, such as "
            f'[["Tides follow the moon [1]."]] for one. For {len(requests)} it returned '
            f"{reprlib.repr(replies)}."
        )
    return replies
