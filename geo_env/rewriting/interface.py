"""What a rewriter is asked, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from geo_env.strategies import Strategy

Failure = Literal["empty", "cut_off", "not_a_document", "unfaithful", "filtered"]


@dataclass(frozen=True)
class RewriteRequest:
    query: str
    document: str
    strategy: Strategy
    seed: int
    facts: str = ""  # true statements, which the rewrite may use


@dataclass(frozen=True)
class Rewrite:
    text: str  # the document as it was, if the rewrite failed
    failure: Failure | None = None


@runtime_checkable
class Rewriter(Protocol):
    @property
    def name(self) -> str:
        """Stands beside every result."""

    def rewrite(self, requests: Sequence[RewriteRequest]) -> Sequence[Rewrite]: ...
