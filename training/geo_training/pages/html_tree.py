"""A browser's tree of an HTML page, whose nodes know where they stand in the source.

Parsers that build the tree as browsers do keep no offsets. So a numbered comment is put before
each tag. It changes nothing in the tree, and lands in the element that is open at that point.
"""

import re
from collections import Counter
from html.parser import HTMLParser
from typing import NamedTuple

from resiliparse.parse.html import ElementNode, HTMLTree, Node

from geo_training.pages.blocks import splice

_MAX_DEPTH = 400
_MARK = "geo-tag-"
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr")
_ENDS_ITSELF = re.compile("p|li|d[dt]|t[dhr]|tbody|option")


class Tag(NamedTuple):
    name: str
    """With a slash before it in an end tag."""
    start: int
    end: int


def select(root: ElementNode, selector: str) -> list[ElementNode]:
    """A copy, as the parser's own list searches the tree again for every item."""
    return root.query_selector_all(selector).values()


class SourceTree:
    def __init__(self, source: str) -> None:
        self.source = source
        self._tags = _Tokenizer(source).tags
        marks = ((t.start, t.start, f"<!--{_MARK}{i}-->") for i, t in enumerate(self._tags))
        self.document = HTMLTree.parse(splice(source, marks))

    def start_tag(self, element: Node) -> Tag | None:
        """None where the parser made the element up."""
        index = self._number(element.prev)
        return self._tags[index] if index >= 0 and self._tags[index].name == element.tag else None

    def end_tag(self, element: Node) -> Tag | None:
        """None where the page leaves it out."""
        index = self._number(element.last_child)
        found = index >= 0 and self._tags[index].name == f"/{element.tag}"
        return self._tags[index] if found else None

    def text_span(self, text: Node) -> tuple[int, int] | None:
        """None where the parser moved the text, as it does with text between a table's rows."""
        if (index := self._number(text.next)) < 0:
            return None
        return self._tags[index - 1].end if index else 0, self._tags[index].start

    def _number(self, node: Node | None) -> int:
        if node is None or node.tag != "#comment":
            return -1
        mark = re.fullmatch(rf"{_MARK}(\d{{1,9}})", node.value or "")
        return int(mark[1]) if mark and int(mark[1]) < len(self._tags) else -1


class _Tokenizer(HTMLParser):
    """Raises `RecursionError` on deep nesting, on which building the tree is quadratic."""

    def __init__(self, source: str) -> None:
        super().__init__(convert_charrefs=True)
        self.tags: list[Tag] = []
        self._source = source
        self._lines = [0, *(match.end() for match in re.finditer("\n", source))]
        self._open: list[str] = []
        self._counts: Counter[str] = Counter()
        # Without `close`, a tag that the file's end cuts off is dropped, as in browsers.
        self.feed(source)
        self.tags.append(Tag("", len(source), len(source)))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        start = self._position()
        self.tags.append(Tag(tag, start, start + len(self.get_starttag_text() or "")))
        if _ENDS_ITSELF.fullmatch(tag):
            while self._open and _ENDS_ITSELF.fullmatch(self._open[-1]):
                self._counts[self._open.pop()] -= 1
        if not _VOID.fullmatch(tag):
            self._open.append(tag)
            self._counts[tag] += 1
        if len(self._open) > _MAX_DEPTH:
            raise RecursionError

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self.handle_starttag(tag, attrs)
        # Elsewhere, browsers ignore the slash of `<div/>`.
        if tag in ("svg", "math") or self._counts["svg"] or self._counts["math"]:
            self._close(tag)

    def handle_endtag(self, tag: str) -> None:
        start = self._position()
        self.tags.append(Tag(f"/{tag}", start, self._source.index(">", start) + 1))
        self._close(tag)

    def handle_comment(self, data: str) -> None:
        start = self._position()
        opening = len("<!--" if self._source.startswith("<!--", start) else "<!")
        self.tags.append(Tag("!", start, self._source.index(">", start + opening + len(data)) + 1))

    def parse_html_declaration(self, i: int) -> int:
        # The base class raises on `<![` before an unknown word. To browsers it is a comment.
        if self.rawdata.startswith("<![", i):
            return self.parse_bogus_comment(i)
        return super().parse_html_declaration(i)

    def _close(self, tag: str) -> None:
        left = self._counts[tag] - 1
        while self._counts[tag] > left >= 0:
            self._counts[self._open.pop()] -= 1

    def _position(self) -> int:
        line, column = self.getpos()
        return self._lines[line - 1] + column
