"""The blocks of an HTML page, each with its Markdown and its place in the source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from resiliparse.parse.html import ElementNode, Node

from geo_training.pages import html_inline as inline
from geo_training.pages.blocks import SENTENCE_END, Kind, stands_alone
from geo_training.pages.html_content import QUESTION
from geo_training.pages.html_inline import Piece
from geo_training.pages.html_tree import SourceTree, Tag, select
from geo_training.pages.markup import escape_inline

_LEVELS = {f"h{level}": level for level in range(1, 7)} | {"summary": 3, "dt": 4}
_NOT_PROSE = re.compile("address|caption|figcaption|figure|legend")
_BLOCK = re.compile(
    "article|aside|blockquote|body|center|d[dlt]|details|div|fieldset|footer|form|h[1-6r]|header"
    f"|hgroup|li|main|menu|[ou]l|p|pre|section|summary|t(able|body|foot|head|[dhr])"
    f"|{_NOT_PROSE.pattern}"
)
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*", "del": "~~", "s": "~~", "strike": "~~"}
_LONGEST_CELL = 300


@dataclass(frozen=True)
class HtmlBlock:
    kind: Kind
    text: str
    markdown: str
    level: int = 0
    tight: bool = False
    """It follows an item or a row with no blank line."""
    pieces: list[Piece] = field(default_factory=list)
    span: tuple[int, int] | None = None
    """Of a paragraph that can be edited, with its `<p>` tags."""

    @property
    def takes_facts(self) -> bool:
        return self.span is not None and stands_alone(self.text)


def read_blocks(tree: SourceTree, root: Node) -> list[HtmlBlock]:
    """Without rows of links, or the headings that stand over nothing else."""
    reader = _Reader(tree)
    reader.children(root)
    reader.flush()
    kept: list[HtmlBlock] = []
    over_links = True
    for block in reversed(reader.blocks):
        if block is None:
            over_links = over_links or kept[-1].level > 0
        elif not (over_links and block.level > 1 and (not kept or kept[-1].level <= block.level)):
            kept.append(block)
            over_links = False
    return kept[::-1] or [block for block in reader.blocks if block]


def _is_links(pieces: list[Piece]) -> bool:
    letters = [(sum(map(str.isalnum, piece.text)), piece.linked) for piece in pieces]
    inside, outside = (sum(n for n, linked in letters if linked is side) for side in (True, False))
    return inside > 3 * outside and not SENTENCE_END.search(inline.plain_text(pieces))


def _says_something(piece: Piece) -> bool:
    """Spacers, and images that are buttons, do not."""
    is_picture = piece.markdown.startswith("![") and not piece.markdown.startswith("![]")
    return bool(piece.text.strip()) or (is_picture and not piece.linked)


def _children(node: Node, *tags: str) -> list[ElementNode]:
    return [c for c in node.child_nodes.values() if isinstance(c, ElementNode) and c.tag in tags]


def _data_rows(table: ElementNode) -> list[list[ElementNode]]:
    """The cells of a table, or nothing if it only lays out the page."""
    if table.getattr("role") in ("presentation", "none") or table.query_selector("table, h1, h2"):
        return []
    rows = [_children(row, "td", "th") for row in select(table, "tr")]
    if table.query_selector("th") is not None:
        return rows
    longest = max((len(_text(cell).strip()) for row in rows for cell in row), default=0)
    return rows if sum(len(row) > 1 for row in rows) > 1 and longest <= _LONGEST_CELL else []


def _text(node: Node) -> str:
    parts = (n.value if n.tag == "#text" else "\n" * (n.tag == "br") for n in node)
    return "".join(part or "" for part in parts)


def _span(first: Tag | None, last: Tag | None) -> tuple[int, int] | None:
    return (first.start, last.end) if first and last else None


class _Reader:
    def __init__(self, tree: SourceTree) -> None:
        self.blocks: list[HtmlBlock | None] = []
        """None stands for a row of links."""
        self._tree = tree
        self._pieces: list[Piece] = []
        self._prefixes: list[str] = []
        self._numbers: Iterator[int] | None = None
        self._marks: list[str] = []
        self._parents: list[str] = [""]
        self._on_one_line = False
        self._not_prose = 0

    def children(self, node: Node) -> None:
        child = node.first_child
        while child is not None:
            if isinstance(child, ElementNode):
                self._element(child)
            elif child.tag == "#text" and child.value:
                text, span = child.value.replace("\xad", ""), self._tree.text_span(child)
                self._pieces.append(Piece("text", span, text, linked="[" in self._marks))
            child = child.next

    def flush(self, opening: Tag | None = None, closing: Tag | None = None) -> None:
        """End the block that the pieces so far make."""
        pieces, self._pieces = self._pieces, []
        while pieces and not (pieces[-1].shows or pieces[-1].role == "close"):
            pieces.pop()
        pieces = inline.paired(pieces)
        if _is_links(pieces):
            self.blocks.append(None)
            return
        if not any(map(_says_something, pieces)):
            return
        markdown = inline.to_markdown(pieces)
        kind: Kind = "quote" if "> " in self._prefixes else "item"
        span = None
        if not self._prefixes:
            kind = "paragraph"
            first = next(p for p in pieces if p.shows or p.role == "open").span
            if first and (last := pieces[-1].span) and not (self._marks or self._not_prose):
                source = self._tree.source[first[0] : last[1]]
                start = first[0] + len(source) - len(source.lstrip(" \t\r\n"))
                end = first[0] + len(source.rstrip(" \t\r\n"))
                span = (opening.start if opening else start, closing.end if closing else end)
        self._add(HtmlBlock(kind, inline.plain_text(pieces), markdown, pieces=pieces, span=span))

    def _add(self, block: HtmlBlock) -> None:
        first = "".join(self._prefixes)
        self._prefixes = [p if p == "> " else " " * len(p) for p in self._prefixes]
        rest = "".join(self._prefixes)
        markdown = first + block.markdown.replace("\n", f"\n{rest}")
        self.blocks.append(replace(block, markdown=markdown, tight=block.tight or first != rest))

    def _element(self, node: ElementNode) -> None:
        tag = node.tag or ""
        if tag == "br":
            self._break(node)
        elif not (_BLOCK.fullmatch(tag) or node.hasattr(QUESTION)):
            self._inline(node, tag)
        elif self._on_one_line:
            self._pieces.append(Piece("text", None, " "))
            self.children(node)
            self._pieces.append(Piece("text", None, " "))
        else:
            self.flush()
            self._parents.append(tag)
            self._block(node, tag)
            self._parents.pop()

    def _block(self, node: ElementNode, tag: str) -> None:
        if level := _LEVELS.get(tag, 3 * node.hasattr(QUESTION)):
            pieces = self._line(node)
            if text := inline.plain_text(pieces):
                markdown = f"{'#' * level} {inline.to_markdown(pieces)}"
                self._add(HtmlBlock("heading", text, markdown, level))
        elif tag == "pre":
            if code := _text(node).strip("\n").rstrip():
                fence = "`" * max(3, inline.longest_ticks(code) + 1)
                self._add(HtmlBlock("code", " ".join(code.split()), f"{fence}\n{code}\n{fence}"))
        elif tag == "table" and (rows := _data_rows(node)):
            for caption in _children(node, "caption"):
                self._element(caption)
            self._table(rows, has_header=node.query_selector("th") is not None)
        else:
            self._container(node, tag)

    def _container(self, node: ElementNode, tag: str) -> None:
        numbers, depth, not_prose = self._numbers, len(self._prefixes), self._not_prose
        if tag in ("ol", "ul"):
            start = re.fullmatch(r"\d{1,8}", node.getattr("start") or "")
            self._numbers = count(int(start[0]) if start else 1) if tag == "ol" else None
        elif tag == "li":
            self._prefixes.append(f"{next(numbers)}. " if numbers else "- ")
        elif tag == "blockquote":
            self._prefixes.append("> ")
        self._not_prose += bool(_NOT_PROSE.fullmatch(tag))
        blocks = len(self.blocks)
        self.children(node)
        if tag == "p":
            whole = len(self.blocks) == blocks
            self.flush(self._tree.start_tag(node) if whole else None, self._tree.end_tag(node))
        else:
            self.flush()
        self._numbers, self._not_prose = numbers, not_prose
        del self._prefixes[depth:]

    def _table(self, rows: list[list[ElementNode]], has_header: bool) -> None:
        width, begun = max(map(len, rows)), False
        for row in rows:
            cells = [self._line(cell) for cell in row]
            text = " | ".join(filter(None, map(inline.plain_text, cells)))
            if not text or (not has_header and _is_links([p for cell in cells for p in cell])):
                continue
            shown = [inline.to_markdown(cell).replace("|", r"\|") for cell in cells]
            lines = [shown] if begun else [shown + [""] * (width - len(row)), ["---"] * width]
            markdown = "\n".join(f"| {' | '.join(line)} |" for line in lines)
            self._add(HtmlBlock("row", text, markdown, tight=begun))
            begun = True

    def _line(self, node: Node) -> list[Piece]:
        self._on_one_line = True
        self.children(node)
        pieces, self._pieces, self._on_one_line = self._pieces, [], False
        return inline.paired(pieces)

    def _break(self, node: ElementNode) -> None:
        earlier = (p for p in reversed(self._pieces) if p.shows or p.role == "break")
        last, tag = next(earlier, None), self._tree.start_tag(node)
        if self._on_one_line:
            self._pieces.append(Piece("text", None, " "))
        # Old pages part their paragraphs with two breaks.
        elif last and last.role == "break" and self._parents[-1] != "p":
            self.flush()
        else:
            self._pieces.append(Piece("break", _span(tag, tag), " "))

    def _inline(self, node: ElementNode, tag: str) -> None:
        opening, closing = self._tree.start_tag(node), self._tree.end_tag(node)
        linked = "[" in self._marks
        if tag == "img":
            alt = escape_inline(" ".join((node.getattr("alt") or "").split()), in_link=True)
            address = inline.destination(node.getattr("src") or "")
            span, key = _span(opening, opening), f"<img {address}"
            self._pieces.append(Piece("whole", span, "", f"![{alt}]({address})", key, linked))
        elif (
            tag in ("sup", "sub", "code", "kbd", "samp", "tt")
            and node.query_selector("pre") is None
        ):
            if text := " ".join(_text(node).split()):
                if tag in ("sup", "sub"):
                    key = text = inline.raised_or_lowered(tag, text)
                    markdown = escape_inline(text, in_link=linked)
                else:
                    key, markdown = f"<code {text}", inline.code_span(text)
                span = _span(opening, closing)
                self._pieces.append(Piece("whole", span, text, markdown, key, linked))
        else:
            before = after = _MARKS.get(tag, "")
            key = f"<{before}"
            if tag == "a" and (href := node.getattr("href")):
                address = inline.destination(href)
                before, after, key = "[", f"]({address})", f"<a {address}"
            if not before or before in self._marks:
                before = after = key = ""
            self._pieces.append(Piece("open", _span(opening, opening), "", before, key))
            self._marks += [before] * bool(before)
            self.children(node)
            del self._marks[len(self._marks) - bool(before) :]
            self._pieces.append(Piece("close", _span(closing, closing), "", after, key))
