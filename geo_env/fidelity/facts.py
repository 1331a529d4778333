"""What the finders of numbers, dates, quotations, URLs and names share."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["number", "date", "quotation", "url", "source"]


@dataclass(frozen=True)
class Fact:
    """A number, date, quotation, URL or named source that was found in a text."""

    kind: Kind
    text: str


@dataclass
class Reading:
    """The facts that a text states, and all that it vouches for, which is more.

    "5 May 2020" is one fact, and also vouches for "May 2020". A fact comes with its possible
    meanings, each a set of keys that another text must all vouch for.
    """

    stated: list[tuple[Fact, list[set[Hashable]]]] = field(default_factory=list)
    vouched: set[Hashable] = field(default_factory=set)

    def state(self, kind: Kind, text: str, *meanings: set[Hashable]) -> None:
        self.stated.append((Fact(kind, " ".join(text.split())), list(meanings)))
        self.vouched.update(*meanings)


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
