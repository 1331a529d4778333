"""An HTML file: its main content as Markdown, and edits of that as edits of its bytes."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from w3lib.encoding import html_to_unicode, read_bom

from geo_training.pages.blocks import Block, splice
from geo_training.pages.html_blocks import read_blocks
from geo_training.pages.html_content import main_content
from geo_training.pages.html_rewording import Rewordable, escape_html, rewordable
from geo_training.pages.html_tree import SourceTree
from geo_training.pages.lines import Lines
from geo_training.pages.markup import escape_paragraph
from geo_training.pages.passages import Passage, find_passages


class HtmlFile:
    def __init__(self, raw: bytes) -> None:
        self._raw = raw
        self.encoding, self._source = html_to_unicode(None, raw)
        tree = SourceTree(self._source)
        root = main_content(tree.document)
        found = [] if root is None else read_blocks(tree, root)

        self.blocks: list[Block] = []
        self._found = []
        self._starts: list[int] = []
        parts, length, heading, last = [], 0, "", None
        for block in found:
            gap = "" if last is None else "\n" if block.tight and last == block.kind else "\n\n"
            if block.text:
                self.blocks.append(Block(block.kind, block.text, heading, block.takes_facts))
                self._found.append(block)
                self._starts.append(length + len(gap))
            parts.append(gap + block.markdown)
            length, last = length + len(parts[-1]), block.kind
            heading = block.text if block.kind == "heading" else heading
        self.text = "".join(parts) + "\n"

    @cached_property
    def passages(self) -> list[Passage]:
        """None spans two paragraphs, so that each keeps its own element."""
        return [
            replace(p, start=start + p.start, end=start + p.end, heading=self.blocks[i].heading)
            for i, start in enumerate(self._starts)
            if i in self._rewordable
            for p in find_passages(self._found[i].markdown)
        ]

    @cached_property
    def _rewordable(self) -> dict[int, Rewordable]:
        found = (rewordable(block, self._source) for block in self._found)
        return {index: paragraph for index, paragraph in enumerate(found) if paragraph}

    def edit(
        self, additions: Mapping[int, str], rewordings: Mapping[Passage, str]
    ) -> tuple[bytes, str]:
        in_text = [(passage.start, passage.end, new) for passage, new in rewordings.items()]
        in_blocks = defaultdict(list)
        for start, end, new in in_text:
            index = bisect_right(self._starts, start) - 1
            in_blocks[index].append((start - self._starts[index], end - self._starts[index], new))
        in_source, lines = [], Lines(self._source)
        on_one_line = lines.number(len(self._source.rstrip())) == 0
        for index in in_blocks.keys() | additions.keys():
            block = self._found[index]
            assert block.span
            start, end = block.span
            new_line = "" if on_one_line else lines.end(end) + lines.indent(start)
            if index in in_blocks:
                markdown = splice(block.markdown, in_blocks[index])
                in_source.append((start, end, self._rewordable[index].reworded(markdown, new_line)))
            if added := additions.get(index):
                in_source.append((end, end, f"{new_line}<p>{escape_html(added)}</p>"))
                after = self._starts[index] + len(block.markdown)
                in_text.append((after, after, f"\n\n{escape_paragraph(added)}"))
        at = self._byte_offsets(offset for edit in in_source for offset in edit[:2])
        in_bytes = [
            (at[start], at[end], new.encode(self.encoding, "xmlcharrefreplace"))
            for start, end, new in in_source
        ]
        return splice(self._raw, in_bytes), splice(self.text, in_text)

    def _byte_offsets(self, offsets: Iterable[int]) -> dict[int, int]:
        """Every edit begins and ends beside a tag, white space or an end of the file."""
        wanted, bom = set(offsets), len(read_bom(self._raw)[1] or b"")
        at = {0: bom, len(self._source): len(self._raw)}
        if self.encoding.startswith(("utf-16", "iso2022")):
            for start, end in pairwise(sorted({0, *wanted})):
                at[end] = at[start] + len(self._source[start:end].encode(self.encoding, "replace"))
            return at
        # In all other encodings these bytes are never part of another character. Counting them
        # stays right where the file holds bytes that its encoding does not allow.
        marks = r"[<> \t\r\n]"
        pairs = re.finditer(marks, self._source), re.finditer(marks.encode(), self._raw)
        for character, byte in zip(*pairs, strict=True):
            if character.start() in wanted or character.end() in wanted:
                at |= {character.start(): byte.start(), character.end(): byte.end()}
        return at
