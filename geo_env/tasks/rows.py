"""The layouts with one row for each task."""

import re
from collections.abc import Mapping
from typing import Any

from geo_env.tasks.facts import read_facts
from geo_env.tasks.fields import SOURCE_LISTS, Fields, Row
from geo_env.tasks.task import MAX_SOURCES, MIN_SOURCES, Task

_SOURCE_COLUMN = re.compile(r"source_?(\d{1,6})")


def parse_row(row: Row) -> Task:
    fields = Fields(row.content, row.place)
    query = fields.text(*fields.require("query"))
    columns = _source_columns(fields)
    if columns and not fields.find(*SOURCE_LISTS):
        first = min(1, min(columns))
        name, entries = f"source_{first}", _column_entries(columns, first)
    else:
        first, (name, listed) = 0, fields.require(*SOURCE_LISTS)
        if not isinstance(listed, list):
            raise fields.error(name, f"expected a list of sources, got {listed!r:.60}.")
        entries = [_list_entry(f"{name}[{i}]", entry, fields) for i, entry in enumerate(listed)]
    if not MIN_SOURCES <= len(entries) <= MAX_SOURCES:
        raise fields.error(
            name, f"expected {MIN_SOURCES} to {MAX_SOURCES} sources, got {len(entries)}."
        )
    sources = tuple(fields.text(*entry) for entry in entries)
    task_id = fields.identifier("query_id", "id") or row.default_id
    return Task(task_id, query, sources, fields.target(len(sources), first), read_facts(fields))


def has_sources(fields: Fields) -> bool:
    return fields.has(*SOURCE_LISTS) or bool(_source_columns(fields))


def _source_columns(fields: Fields) -> dict[int, Any]:
    columns: dict[int, Any] = {}
    for name, value in fields.items:
        if match := _SOURCE_COLUMN.fullmatch(name):
            if int(match[1]) in columns:
                raise fields.error(name, "two columns have this number. Renumber them.")
            columns[int(match[1])] = value
    return columns


def _column_entries(columns: dict[int, Any], first: int) -> list[tuple[str, Any]]:
    """Empty cells at the end mean fewer sources. An earlier one is a mistake."""
    filled = (number for number, value in columns.items() if value not in (None, ""))
    last = max(first + MIN_SOURCES - 1, *filled, 0)
    return [(f"source_{n}", columns.get(n) or "") for n in range(first, last + 1)]


def _list_entry(field: str, entry: Any, fields: Fields) -> tuple[str, Any]:
    if not isinstance(entry, Mapping):
        return field, entry
    page = Fields(entry, fields.place)
    # GEO-Bench has pages of which its cleaning left nothing.
    for name, text in page.find("cleaned_text", "raw_text"):
        if not isinstance(text, str) or text.strip():
            return f"{field}.{name}", text
    return f"{field}.cleaned_text", None
