"""What a user brings: a page with its queries, rivals and facts, or a folder of such pages."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from geo_env import ConfigError
from geo_env.tasks.fields import Fields
from geo_env.tasks.files import file_rows
from geo_env.tasks.misspellings import warn_of_misspellings
from geo_env.tasks.task import MAX_FACTS, MAX_SOURCES
from geo_training.pages.contest import sentences_of
from geo_training.pages.passages import body_start
from geo_training.pages.placing import Places
from geo_training.pages.reading import Edited, PageFile, open_page

File = str | os.PathLike[str]

MAX_PAGES = 1000
_MAX_QUERIES = 20
_MAX_QUERY_CHARACTERS = 1000
_COLUMNS = ("page", "file", "query", "facts", "rival", "rivals")
_RIVAL_COLUMN = re.compile(r"rivals?_?\d{0,3}")
_HEADING = re.compile(r"\s*#+(\s|$)")
_BULLET = re.compile(r"^\s*(?:[-*+•]|\d{1,3}[.)])\s+")


@dataclass(frozen=True)
class Inputs:
    name: str
    page: PageFile
    # For each query, the pages that compete for it.
    rivals: dict[str, list[PageFile]]
    facts: list[str]
    paths: list[Path]

    @property
    def queries(self) -> list[str]:
        return list(self.rivals)

    @cached_property
    def sentences(self) -> list[str]:
        return prose(self.page)

    @cached_property
    def places(self) -> Places:
        return Places(self.page.blocks)


def plain(page: PageFile, edited: Edited | None = None) -> str:
    """What an engine is given."""
    blocks = page.blocks_of(edited) if edited else page.blocks
    return "\n\n".join(block.text for block in blocks if block.kind != "code")


def prose(page: PageFile) -> list[str]:
    return sentences_of([plain(page)])


def read_inputs(
    page: File, queries: str | Sequence[str], rivals: File | Sequence[File], facts: File | None
) -> Inputs:
    path, others = Path(page).expanduser(), _paths(rivals)
    if path.is_dir():
        raise ConfigError(f"{path} is a folder. Name its pages in a CSV file, with --queries.")
    listed = [queries] if isinstance(queries, str) else queries
    return _inputs(path.name, path, [(query, others) for query in listed], _paths(facts), open_page)


def read_folder(
    folder: File, table: File, rivals: File | Sequence[File], facts: File | None
) -> list[Inputs]:
    """A row has a `page` and a `query`, and may have `rival` columns and `facts`.

    Their paths start from the folder, and where a row has none the given ones count.
    """
    folder, table = Path(folder).expanduser(), Path(table).expanduser()
    if not folder.is_dir() or not table.is_file():
        raise ConfigError(f"Give a folder of pages and a CSV file; got {folder} and {table}.")
    asked: dict[str, list[tuple[str, list[Path]]]] = {}
    sheets: dict[str, list[Path]] = {}
    for row in warn_of_misspellings(file_rows(table), _COLUMNS, ("rival", "rivals")):
        fields = Fields(row.content, row.place)
        name = Path(fields.text(*fields.require("page", "file")).replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts:
            raise fields.error("page", f"{name} lies outside {folder}. Give a path within it.")
        columns = dict.fromkeys(key for key, _ in fields.items if _RIVAL_COLUMN.fullmatch(key))
        own, sheet = (
            [folder / fields.text(*cell).replace("\\", "/") for cell in fields.find(*names)]
            for names in (columns, ["facts"])
        )
        query = fields.text(*fields.require("query"))
        asked.setdefault(name.as_posix(), []).append((query, own or _paths(rivals)))
        sheets.setdefault(name.as_posix(), []).extend(sheet)
    if not 0 < len(asked) <= MAX_PAGES:
        raise ConfigError(f"{table} names {len(asked):,} pages. Give 1 to {MAX_PAGES:,}.")
    opening = cache(open_page)  # pages share their rivals
    return [
        _inputs(name, folder / name, rows, sheets[name] or _paths(facts), opening, table)
        for name, rows in asked.items()
    ]


def _paths(files: File | Sequence[File] | None) -> list[Path]:
    listed = [files] if isinstance(files, str | os.PathLike) else files or ()
    return [Path(file).expanduser() for file in listed]


def _inputs(
    name: str,
    path: Path,
    asked: Sequence[tuple[str, list[Path]]],
    sheets: Sequence[Path],
    opening: Callable[[Path], PageFile],
    *also_read: Path,
) -> Inputs:
    by_query: dict[str, dict[Path, None]] = {}
    for query, rivals in asked:
        by_query.setdefault(" ".join(query.split()), {}).update(dict.fromkeys(rivals))
    sound = all(0 < len(query) <= _MAX_QUERY_CHARACTERS for query in by_query)
    if not (sound and 0 < len(by_query) <= _MAX_QUERIES):
        raise ConfigError(
            f"Give 1 to {_MAX_QUERIES} queries for {name}, each of 1 to "
            f"{_MAX_QUERY_CHARACTERS:,} characters."
        )
    if (most := max(map(len, by_query.values()))) >= MAX_SOURCES:
        raise ConfigError(f"There are {most} rivals. Give at most {MAX_SOURCES - 1}.")
    pages = [path, *(rival for rivals in by_query.values() for rival in rivals)]
    opened = {each: opening(each) for each in dict.fromkeys(pages)}
    facts = list(dict.fromkeys(fact for sheet in sheets for fact in _facts(opening(sheet))))
    if len(facts) > MAX_FACTS:
        raise ConfigError(f"There are {len(facts):,} facts. Give at most {MAX_FACTS:,}.")
    competing = {query: [opened[rival] for rival in rivals] for query, rivals in by_query.items()}
    return Inputs(name, opened[path], competing, facts, [*opened, *sheets, *also_read])


def _facts(sheet: PageFile) -> list[str]:
    """One on each line, or in HTML in each block. A heading is none, and a bullet is left out."""
    if sheet.is_html:
        return [block.text for block in sheet.blocks if block.kind != "heading"]
    lines = (line for line in sheet.text[body_start(sheet.text) :].splitlines() if line.strip())
    return [" ".join(_BULLET.sub("", line).split()) for line in lines if not _HEADING.match(line)]
