"""A saved page as a browser shows it, and edits written back into the user's own file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from geo_env import ConfigError
from geo_env.encodings import find_encoding
from geo_training.pages.blocks import Block
from geo_training.pages.diffs import unified_diff
from geo_training.pages.html_file import HtmlFile
from geo_training.pages.markdown_file import MarkdownFile
from geo_training.pages.passages import Passage

__all__ = ["Block", "Edited", "PageFile", "Passage", "open_page", "read_page"]

MAX_FILE_BYTES = 5_000_000
MAX_PAGE_CHARACTERS = 200_000

_HTML = (".html", ".htm", ".xhtml")
_DIALECTS = {".md": "markdown", ".markdown": "markdown", "": "markdown", ".mdx": "mdx"}
_DIALECTS |= {".txt": "text", ".text": "text"}


@dataclass(frozen=True)
class Edited:
    """A page after its edits, both as a file and as text."""

    raw: bytes
    """The user's file with the edits."""
    text: str
    """The page's text with the same edits, in the form of `PageFile.text`."""


@dataclass(frozen=True)
class PageFile:
    """A saved page that has been read, and that can be edited in its own format."""

    name: str
    suffix: str
    is_html: bool
    raw: bytes = field(repr=False)
    encoding: str
    text: str = field(repr=False)
    """The whole file with `\\n` line ends, or an HTML page's main content as Markdown."""
    blocks: tuple[Block, ...] = field(repr=False)
    passages: tuple[Passage, ...] = field(repr=False)
    """The spans of `text` that may be reworded."""
    _file: HtmlFile | MarkdownFile = field(repr=False, compare=False)

    def edited(
        self, additions: Mapping[int, Sequence[str]] = {}, rewordings: Mapping[Passage, str] = {}
    ) -> Edited:
        """Return the page with new paragraphs and rewordings, and every other byte as it was.

        `additions` maps a block's index to plain sentences, which form a new paragraph after it.
        `rewordings` maps a passage to its new Markdown.
        """
        open_blocks = {index for index, block in enumerate(self.blocks) if block.takes_facts}
        if closed := additions.keys() - open_blocks:
            raise ValueError(f"Blocks {sorted(closed)} of {self.name} take no facts.")
        if foreign := rewordings.keys() - set(self.passages):
            raise ValueError(f"{foreign} are not passages of {self.name}.")
        added = {i: text for i, sentences in additions.items() if (text := _paragraph(sentences))}
        reworded = {
            passage: re.sub(r"\r\n?", "\n", new)
            for passage, new in rewordings.items()
            if new != self.text[passage.start : passage.end]
        }
        if not (added or reworded):
            return Edited(self.raw, self.text)
        return Edited(*self._file.edit(added, reworded))

    def blocks_of(self, edited: Edited) -> Sequence[Block]:
        """Return the blocks that the page has after these edits."""
        if edited.raw == self.raw:
            return self.blocks
        return _parse(edited.raw, self.suffix, self.encoding).blocks

    def diff(self, edited: Edited) -> bytes:
        """Return the edits as a unified diff, which `patch` applies to the original file."""
        return unified_diff(self.name, self.raw, edited.raw)


def open_page(path: Path) -> PageFile:
    """Read a saved HTML, Markdown, MDX or text file, and find its main content."""
    suffix = path.suffix.lower()
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ConfigError(f"{path} has {size:,} bytes, over {MAX_FILE_BYTES:,}. Split it.")
        if suffix not in (*_HTML, *_DIALECTS):
            raise ConfigError(f"{path} is of an unknown kind. Save it as .md, .txt or .html.")
        raw, is_html = path.read_bytes(), suffix in _HTML
        file = _parse(raw, suffix, None if is_html else find_encoding(raw, path, ConfigError))
        _check_text(path, file.text)
        blocks, passages = tuple(file.blocks), tuple(file.passages)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Give a saved file.") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except RecursionError as error:
        raise ConfigError(
            f"{path} nests its elements hundreds deep. Save its content as Markdown."
        ) from error
    return PageFile(
        path.name, suffix, is_html, raw, file.encoding, file.text, blocks, passages, file
    )


def read_page(path: Path) -> str:
    """Return the text of a saved page. For HTML it is the main content, as Markdown."""
    return open_page(path).text


def _parse(raw: bytes, suffix: str, encoding: str | None) -> HtmlFile | MarkdownFile:
    """HTML names its own encoding."""
    if suffix in _HTML or encoding is None:
        return HtmlFile(raw)
    return MarkdownFile(raw, _DIALECTS[suffix], encoding)


def _check_text(path: Path, text: str) -> None:
    if "\0" in text:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if not text.strip():
        raise ConfigError(f"{path} has no text. Give a file with its content in it.")
    if len(text) > MAX_PAGE_CHARACTERS:
        raise ConfigError(
            f"{path} has {len(text):,} characters of text, over {MAX_PAGE_CHARACTERS:,}. Split it."
        )


def _paragraph(sentences: Sequence[str]) -> str:
    """Chinese and Japanese put no space between sentences."""
    tidy = filter(None, (" ".join(sentence.split()) for sentence in sentences))
    return "".join(s if s[-1] in "。！？" else f"{s} " for s in tidy).rstrip()
