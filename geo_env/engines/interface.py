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
    """An engine is never told which source is the target."""

    query: str
    sources: tuple[str, ...]
    samples: int
    seed: int


@dataclass(frozen=True)
class Answer:
    sentences: tuple[CitedSentence, ...]
    cut_off: bool = False  # it ran into the token limit
    trimmed: bool = False  # the sources were shortened to fit the context
    # From an engine that knows its expected shares. The sentences are then only for reading.
    shares: tuple[float, ...] | None = None
    # A content filter refused the prompt. Such an answer has no sentences, and cannot be scored.
    filtered: bool = False

    @property
    def text(self) -> str:
        return format_answer(self.sentences)

    @cached_property
    def impressions(self) -> Impressions:
        """Kept, so that an answer can be scored while a server works on the next."""
        if self.filtered:
            raise FilteredError("A filtered answer has no shares. Check Answer.filtered first.")
        if self.shares:
            return Impressions(self.shares, self.shares, self.shares, cited=True)
        return score_cited(self.sentences)

    @property
    def cited(self) -> bool:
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
    """An engine may also have `default_samples`, for when the environment names no number."""

    @property
    def name(self) -> str:
        """Stands beside every result."""

    def answer(self, requests: Sequence[EngineRequest]) -> Sequence[Sequence[Answer | str]]:
        """`samples` answers for each request. A string cites with [n], counting from 1."""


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
