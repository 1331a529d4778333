"""What a rewriter is asked, and what it returns."""

import reprlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from geo_env.errors import ModelError
from geo_env.strategies import Strategy

Failure = Literal["empty", "cut_off", "not_a_document", "unfaithful", "filtered"]
"""The reasons for which a rewrite can fail."""


@dataclass(frozen=True)
class RewriteRequest:
    """Asks a rewriter to apply one strategy to a document."""

    query: str
    document: str
    strategy: Strategy
    seed: int
    facts: str = ""
    """True statements that the rewrite may use, with one on each line."""


@dataclass(frozen=True)
class Rewrite:
    """The result of a rewrite: the new text, or the reason why there is none."""

    text: str
    """The new document, or the document as it was if the rewrite failed."""
    failure: Failure | None = None


@runtime_checkable
class Rewriter(Protocol):
    """The interface of a rewriter, which applies strategies to documents."""

    @property
    def name(self) -> str:
        """The name that reports show beside every result."""

    def rewrite(self, requests: Sequence[RewriteRequest]) -> Sequence[Rewrite]:
        """Return one `Rewrite` for each request."""


def rewrites_of(rewriter: Rewriter, requests: Sequence[RewriteRequest]) -> Sequence[Rewrite]:
    """The rewriter's replies, or a ModelError that shows the shape that they must have."""
    rewrites = rewriter.rewrite(requests) if requests else []
    complete = isinstance(rewrites, Collection) and len(rewrites) == len(requests)
    if not (complete and all(map(_is_rewrite, rewrites))):
        raise ModelError(
            f"{rewriter.name} must return one Rewrite for each request, such as "
            f'[geo_env.rewriting.Rewrite("The new text.")] for one. For {len(requests)} it '
            f"returned {reprlib.repr(rewrites)}."
        )
    return rewrites


def _is_rewrite(reply: Any) -> bool:
    if not (hasattr(reply, "text") and hasattr(reply, "failure")):
        return False
    return isinstance(reply.failure or reply.text, str)
