"""What a page is read into, and what is written back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import AnyStr, Literal

Kind = Literal["heading", "paragraph", "item", "quote", "row", "code"]

SENTENCE_END = re.compile(r"""[.!?…。！？।؟][*_"'“”’»«)\]」』）]{0,4}$""")
_LONGEST_LABEL = 60


@dataclass(frozen=True)
class Block:
    """A part of the main content, in plain text as a browser shows it."""

    kind: Kind
    text: str
    heading: str
    """The nearest heading above, or an empty string."""
    takes_facts: bool
    """Whether a new paragraph can be put right after it."""


def stands_alone(paragraph: str) -> bool:
    """It is no byline or label, and does not lead into the list or the code below it."""
    if paragraph.endswith((":", "：")):
        return False
    return len(paragraph) > _LONGEST_LABEL or bool(SENTENCE_END.search(paragraph))


def splice(whole: AnyStr, edits: Iterable[tuple[int, int, AnyStr]]) -> AnyStr:
    """Replace spans that do not overlap."""
    pieces: list[AnyStr] = []
    position = 0
    for start, end, new in sorted(edits):
        pieces += [whole[position:start], new]
        position = end
    pieces.append(whole[position:])
    return whole[:0].join(pieces)
