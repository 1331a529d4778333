"""What an engine is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from geo_env.scoring import CitedSentence, format_answer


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

    @property
    def text(self) -> str:
        return format_answer(self.sentences)


@runtime_checkable
class Engine(Protocol):
    """An engine may also have `default_samples`, for when the environment names no number."""

    @property
    def name(self) -> str:
        """Stands beside every result."""

    def answer(self, requests: Sequence[EngineRequest]) -> Sequence[Sequence[Answer | str]]:
        """`samples` answers for each request. A string cites with [n], counting from 1."""
