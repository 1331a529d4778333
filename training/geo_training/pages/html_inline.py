"""The text and inline tags of one block of HTML, as Markdown and as plain text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from geo_training.pages.markup import escape_inline, escape_line_start

SUPERSCRIPTS, SUBSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₙ"
_LEVEL = "0123456789+-−=()n"
_ENDING = re.compile(r"st|nd|rd|th|e|er|re|ème|o|a|TM|\W.*|")


@dataclass(frozen=True)
class Piece:
    role: Literal["text", "open", "close", "whole", "break"]
    span: tuple[int, int] | None
    """Where it is in the source."""
    text: str = ""
    markdown: str = ""
    key: str = ""
    """What finds the tag again in a rewrite. A tag that Markdown cannot show has none."""
    linked: bool = False

    @property
    def shows(self) -> bool:
        return bool(self.text.strip()) or self.role == "whole"


def raised_or_lowered(tag: str, text: str) -> str:
    """`10<sup>6</sup>` must not read as 106."""
    if set(text) <= set(_LEVEL):
        return text.translate(str.maketrans(_LEVEL, SUPERSCRIPTS if tag == "sup" else SUBSCRIPTS))
    if tag == "sub":
        return f"_{text}"
    return text if _ENDING.fullmatch(text) else f"^{text}"


def code_span(text: str) -> str:
    ticks = "`" * (longest_ticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def destination(address: str) -> str:
    """An address as it can stand between a link's parentheses."""
    if address.startswith("data:"):
        return "data:"
    return re.sub(r"[\s()<>\\|]", lambda m: "%" + m[0].encode().hex("%").upper(), address.strip())


def plain_text(pieces: Sequence[Piece]) -> str:
    return " ".join("".join(piece.text for piece in pieces).split())


def paired(pieces: Sequence[Piece]) -> list[Piece]:
    """Tags lose their Markdown if they are empty, or open or close in another block."""
    result = [replace(p, markdown="", key="") if p.role in ("open", "close") else p for p in pieces]
    opened, last_shown = [], -1
    for index, piece in enumerate(pieces):
        if piece.role == "open":
            opened.append(index)
        elif piece.role == "close" and opened and (first := opened.pop()) < last_shown:
            result[first], result[index] = pieces[first], piece
        elif piece.shows:
            last_shown = index
    return result


def to_markdown(pieces: Sequence[Piece]) -> str:
    """White space moves out of emphasis, as `**bold **` is not bold."""
    parts: list[str] = []
    gap, opening = "", ""
    for piece in pieces:
        if piece.role == "open":
            opening += piece.markdown
        elif piece.role == "close":
            parts += [piece.markdown] * bool(piece.markdown)
        elif piece.role == "break":
            gap = "  \n"
        else:
            words = " ".join(piece.text.split())
            gap = gap or " " * piece.text[:1].isspace()
            if shown := piece.markdown or escape_inline(words, in_link=piece.linked):
                if piece.role == "text" and not opening and (not parts or "\n" in gap):
                    shown = escape_line_start(shown)
                if parts and not gap and opening.startswith("[") and parts[-1].endswith("!"):
                    parts[-1] = parts[-1][:-1] + r"\!"
                parts += [gap, opening, shown]
                gap, opening = " " * piece.text[-1:].isspace(), ""
    return "".join(parts).strip()
