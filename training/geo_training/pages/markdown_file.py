"""A Markdown, MDX or text file: its blocks, and edits of its text as edits of its bytes."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from markdown_it import MarkdownIt
from markdown_it.token import Token
from w3lib.encoding import read_bom

from geo_env import ConfigError
from geo_training.pages.blocks import Block, Kind, splice, stands_alone
from geo_training.pages.html_blocks import read_blocks
from geo_training.pages.html_content import visible_body
from geo_training.pages.html_tree import SourceTree
from geo_training.pages.lines import Lines
from geo_training.pages.markup import escape_paragraph, escape_stray_mdx
from geo_training.pages.mdx import SIMPLE, TANGLED, mask_code
from geo_training.pages.passages import Passage, body_start, find_passages, prose_of

_PARSERS = {
    "markdown": MarkdownIt("commonmark").enable(["table", "strikethrough"]),
    "mdx": MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]),
    "text": MarkdownIt("zero").enable(["blockquote", "heading", "lheading", "list", "table"]),
}
_PARSERS["mdx"].disable("code")
_FOR_THE_GENERATOR = re.compile(
    rf"[{SIMPLE}{TANGLED}]+|^(?::::|!!!).*|\{{%.{{0,500}}?%\}}|\{{\{{[<%].{{0,500}}?\}}\}}"
    r"|\{[#:][^{}]{0,200}+\}$|\[\^[^\[\]]{1,50}+\]:?",
    re.MULTILINE,
)


class MarkdownFile:
    def __init__(self, raw: bytes, dialect: str, encoding: str) -> None:
        self._dialect, self._parser = dialect, _PARSERS[dialect]
        # Edits are written back with the same mark and byte order.
        marked, bom = read_bom(raw)
        self.encoding, self._bom = marked or encoding.removesuffix("-sig"), bom or b""
        self._source = raw[len(self._bom) :].decode(self.encoding)
        self.text = re.sub(r"\r\n?", "\n", self._source)

    @cached_property
    def passages(self) -> list[Passage]:
        return find_passages(self.text, is_mdx=self._dialect == "mdx")

    @cached_property
    def blocks(self) -> list[Block]:
        blocks, heading = [], ""
        for kind, text, span in self._found:
            blocks.append(Block(kind, text, heading, span is not None and stands_alone(text)))
            heading = text if kind == "heading" else heading
        return blocks

    def edit(
        self, additions: Mapping[int, str], rewordings: Mapping[Passage, str]
    ) -> tuple[bytes, str]:
        is_mdx, lines, written = self._dialect == "mdx", Lines(self.text), Lines(self._source)
        in_text = [
            (passage.start, passage.end, escape_stray_mdx(new) if is_mdx else new)
            for passage, new in rewordings.items()
        ]
        for index, added in additions.items():
            span = self._found[index][2]
            assert span
            new = added if self._dialect == "text" else escape_paragraph(added, is_mdx)
            in_text.append((span[1], span[1], f"\n\n{lines.indent(span[0])}{new}"))

        def in_source(offset: int) -> int:
            line = lines.number(offset)
            return written.starts[line] + offset - lines.starts[line]

        edits = [(in_source(start), in_source(end), new) for start, end, new in in_text]
        source = splice(
            self._source, [(a, b, n.replace("\n", written.end(a))) for a, b, n in edits]
        )
        return self._bom + self._encode(source), splice(self.text, in_text)

    def _encode(self, source: str) -> bytes:
        errors = "strict" if self._dialect == "text" else "xmlcharrefreplace"
        try:
            return source.encode(self.encoding, errors)
        except UnicodeEncodeError as error:
            raise ConfigError(
                f"The page is in {self.encoding}, which lacks the {source[error.start]!r} of an "
                "edit. Save it as UTF-8."
            ) from error

    @cached_property
    def _found(self) -> list[tuple[Kind, str, tuple[int, int] | None]]:
        """Each block's kind and text, and the span of those that are prose."""
        return [block for block in self._read() if block[1]]

    def _read(self) -> Iterator[tuple[Kind, str, tuple[int, int] | None]]:
        first = body_start(self.text)
        body = self.text[first:]
        body = mask_code(body, is_mdx=True) if self._dialect == "mdx" else body
        references: dict[str, object] = {}
        tokens, starts = self._parser.parse(body, references), Lines(body + "\n").starts
        marks_headings = any(token.type == "heading_open" for token in tokens)
        inside: list[Token] = []
        cells: list[str] = []
        for token in tokens:
            if token.nesting:
                inside = [*inside, token] if token.nesting > 0 else inside[:-1]
            tags = {parent.tag for parent in inside}
            if token.type == "tr_close":
                yield "row", " | ".join(filter(None, cells)), None
                cells = []
            elif token.type in ("fence", "code_block"):
                yield "code", " ".join(token.content.split()), None
            elif token.type == "html_block":
                yield from ((kind, text, None) for kind, text in _read_html(token.content))
            elif token.type == "inline":
                text, parent = self._plain(token.content, references), inside[-1]
                if "tr" in tags:
                    cells.append(text)
                elif parent.type == "heading_open":
                    yield "heading", text, None
                elif found := prose_of(body, starts, parent, not marks_headings):
                    title, start, end = found
                    if title:
                        yield "heading", self._plain(title, references), None
                        text = self._plain(body[start:end], references)
                    line_end = starts[parent.map[1]] - 1 if parent.map else end
                    yield "paragraph", text, (first + start, first + line_end)
                else:
                    listed: Kind = "item" if "li" in tags else "paragraph"
                    yield "quote" if "blockquote" in tags else listed, text, None

    def _plain(self, markdown: str, references: dict[str, object]) -> str:
        if self._dialect == "text":
            return " ".join(markdown.split())
        line = self._parser.parseInline(_FOR_THE_GENERATOR.sub("", markdown), references)
        tokens = line[0].children or []
        if any(token.type == "html_inline" for token in tokens):
            page = self._parser.renderer.render(line, self._parser.options, references)
            return " ".join(text for _, text in _read_html(page))
        parts = (" " if t.tag == "br" else t.content for t in tokens if t.type != "image")
        return " ".join("".join(parts).split())


def _read_html(source: str) -> list[tuple[Kind, str]]:
    tree = SourceTree(source)
    body = visible_body(tree.document)
    return [] if body is None else [(block.kind, block.text) for block in read_blocks(tree, body)]
