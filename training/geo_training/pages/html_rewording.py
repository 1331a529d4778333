"""A paragraph's new Markdown as HTML, with the source of every word and tag that stays."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from geo_training.pages.diffs import LocalMatcher
from geo_training.pages.html_blocks import HtmlBlock
from geo_training.pages.html_inline import SUBSCRIPTS, SUPERSCRIPTS


class _Markdown(MarkdownIt):
    """Addresses are only looked up among the paragraph's own, so they stay as written."""

    def normalizeLink(self, url: str) -> str:
        return url

    def validateLink(self, url: str) -> bool:
        return True


_MARKDOWN = _Markdown("zero").enable(
    ["backticks", "blockquote", "emphasis", "entity", "escape", "image", "link", "list", "newline"]
)
_WORD = rf"[{SUPERSCRIPTS}]+|[{SUBSCRIPTS}]+|\s+|[a-zA-Z0-9]+|."
_SOURCE_WORD = re.compile(rf"(?:[a-zA-Z0-9\xad]|&shy;)+|&#?[a-zA-Z0-9]+;?|{_WORD}", re.DOTALL)
_BREAK = "<br"


class _Unit(NamedTuple):
    """A word, mark, space or tag. Two with the same key show the same."""

    key: str
    source: list[tuple[int, str]]
    """Its parts, each with its place in the old paragraph."""


def _new(key: str, source: str) -> _Unit:
    return _Unit(key, [(0, source)])


def _source(units: Sequence[_Unit]) -> str:
    """Of old units, in the order in which they were written."""
    return "".join(part for _, part in sorted(part for unit in units for part in unit.source))


class Rewordable(NamedTuple):
    units: list[_Unit]
    """The first and the last are the tags around the paragraph."""
    tags: dict[str, str]

    def reworded(self, markdown: str, new_line: str) -> str:
        """The first paragraph keeps the element. A rewrite may put others, or lists, around it."""
        tokens = _MARKDOWN.parse(markdown)
        units: list[_Unit] = []
        own = next((t for t in tokens if t.type == "inline" and t.level == 1), None)
        for index, token in enumerate(tokens):
            if token.level == 0 and token.nesting == 1 and index:
                units.append(_new("<line", new_line))
            if token is own:
                units += [self.units[0], *_units(token, self.tags), self.units[-1]]
            elif token.type == "inline":
                units += _units(token, self.tags)
            elif not token.hidden and own not in tokens[max(index - 1, 0) : index + 2]:
                start = f' start="{token.attrs["start"]}"' if token.attrs else ""
                tag = f"<{'/' * (token.nesting < 0)}{token.tag}{start}>"
                units.append(_new(tag, tag))
        old, new = ([unit.key for unit in side] for side in (self.units, units))
        parts = [_source([unit]) for unit in units]
        for at, to, size in LocalMatcher(old, new).get_matching_blocks()[:-1]:
            # A space alone is not the old one, which may be a line end or a no-break space.
            if old[at : at + size] != [" "]:
                parts[to : to + size] = [_source(self.units[at : at + size]), *[""] * (size - 1)]
        # An element with no paragraph left in it stays, as links may point at it.
        return _source([self.units[0], self.units[-1]]) * (own is None) + "".join(parts)


def rewordable(block: HtmlBlock, source: str) -> Rewordable | None:
    """None unless the paragraph's Markdown, written back, gives all of its words and tags."""
    if block.span is None:
        return None
    # Tags around the whole paragraph need no Markdown.
    inner = [i for i, piece in enumerate(block.pieces) if piece.shows or piece.key]
    pieces = block.pieces[inner[0] : inner[-1] + 1]
    if not pieces[0].span:
        return None
    first = position = max(pieces[0].span[0], block.span[0])
    words: list[tuple[str, str]] = []
    tags: dict[str, str] = {}
    for piece in pieces:
        if not piece.span or piece.span[0] > position or "\ufffd" in piece.text:
            return None
        end = min(piece.span[1], block.span[1])
        written, position = source[position:end], end
        if piece.role == "text":
            for word in _SOURCE_WORD.findall(written):
                key = html.unescape(word).replace("\xad", "")
                words.append((" " if key.isspace() else key, word))
        elif piece.role == "break":
            words.append((_BREAK, written))
        else:
            key = "/" * (piece.role == "close") + piece.key
            if not piece.key or tags.setdefault(key, written) != written:
                return None
            words.append((key, written))
    units = _tidy([_Unit(key, [(place, word)]) for place, (key, word) in enumerate(words)])
    opening = _Unit("<p", [(-1, source[block.span[0] : first])])
    closing = _Unit("</p", [(len(words), source[position : block.span[1]])])
    for side, tag in ((0, opening), (-1, closing)):
        if units and units[side].key == " ":
            tag.source.extend(units.pop(side).source)
    again = _units(_MARKDOWN.parseInline(block.markdown)[0], tags)
    same = [unit.key for unit in again] == [unit.key for unit in units]
    return Rewordable([opening, *units, closing], tags) if same else None


def _tidy(units: Sequence[_Unit]) -> list[_Unit]:
    """As in the Markdown, neighbouring spaces are one, and stand outside emphasis and links."""
    tidy: list[_Unit] = []
    opening: list[_Unit] = []
    gap: list[_Unit] = []
    for unit in [*units, _Unit("", [])]:
        if unit.key in (" ", _BREAK):
            gap.append(unit)
        elif unit.key.startswith(("<*", "<a ")):
            opening.append(unit)
        elif unit.key.startswith("/<"):
            tidy.append(unit)
        else:
            if gap:
                key = _BREAK if any(space.key == _BREAK for space in gap) else " "
                tidy.append(_Unit(key, [part for space in gap for part in space.source]))
            tidy += [*opening, unit]
            gap, opening = [], []
    return tidy[:-1]


def _units(inline: Token, tags: dict[str, str]) -> Iterator[_Unit]:
    opened: list[str] = []
    for token in inline.children or ():
        if token.nesting:
            if token.nesting > 0:
                is_link = token.tag == "a"
                opened.append(f"<a {token.attrs['href']}" if is_link else f"<{_stars(token)}")
            key = opened[-1] if token.nesting > 0 else f"/{opened.pop()}"
            plain = "" if token.tag == "a" else f"<{'/' * (token.nesting < 0)}{token.tag}>"
            yield _new(key, tags.get(key, plain))
        elif token.type == "code_inline":
            key = f"<code {token.content}"
            yield _new(key, tags.get(key, f"<code>{escape_html(token.content)}</code>"))
        elif token.type == "image":
            yield _new(key := f"<img {token.attrs['src']}", tags.get(key, ""))
        elif token.type == "hardbreak":
            yield _new(_BREAK, "<br/>")
        else:
            for word in re.findall(_WORD, " " if token.type == "softbreak" else token.content):
                key = " " if word.isspace() else word
                yield _new(key, tags.get(key, escape_html(word)))


def _stars(emphasis: Token) -> str:
    return "*" * len(emphasis.markup)


def escape_html(text: str) -> str:
    return html.escape(text, quote=False)
