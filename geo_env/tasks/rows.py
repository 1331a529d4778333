"""Turn a row in any of the three public schemas into a Task."""

import re
from collections.abc import Mapping
from typing import Any

from geo_env.errors import TaskError
from geo_env.tasks.task import MAX_SOURCES, MIN_SOURCES, Task

_ID_FIELDS = ("query_id", "id")
_SOURCE_FIELDS = ("text_list", "sources")
_TARGET_FIELDS = ("target_id", "suggest_id", "sugg_idx", "target")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_row(row: Any, place: str, default_id: str) -> Task:
    """`place` names the file and the row in errors."""
    if not isinstance(row, Mapping):
        raise TaskError(f"{place}: expected an object with a query, sources and a target.")
    fields = _Fields(row, place)
    query = fields.text(*fields.require("query"))
    sources = _sources(fields)
    return Task(_id(fields, default_id), query, sources, _target(fields, len(sources)))


class _Fields:
    def __init__(self, row: Mapping[str, Any], place: str) -> None:
        self._present = [(k.strip().lower(), v) for k, v in row.items() if v is not None]
        self.place = place

    def error(self, field: str, problem: str) -> TaskError:
        return TaskError(f"{self.place}, field {field!r}: {problem}")

    def find(self, *names: str) -> list[tuple[str, Any]]:
        return [(key, value) for name in names for key, value in self._present if key == name]

    def require(self, *names: str) -> tuple[str, Any]:
        found = self.find(*names)
        if not found:
            raise self.error(names[0], f"missing. Add {' or '.join(map(repr, names))}.")
        for name, value in found[1:]:
            if value != found[0][1]:
                raise self.error(name, f"contradicts {found[0][0]!r}. Keep one of the two.")
        return found[0]

    def text(self, field: str, value: Any) -> str:
        if not isinstance(value, str) or not value.strip():
            raise self.error(field, f"expected text that is not empty, got {value!r:.60}.")
        if _LONE_SURROGATE.search(value):
            raise self.error(field, "holds half of a Unicode surrogate pair. Remove it.")
        return value


def _whole_number(value: Any) -> int | None:
    if isinstance(value, str | int | float):
        match = re.fullmatch(r"(-?\d{1,30})(\.0*)?", str(value).strip())
        return int(match[1]) if match else None
    return None


def _id(fields: _Fields, default: str) -> str:
    for name, value in fields.find(*_ID_FIELDS):
        number = None if isinstance(value, str) else _whole_number(value)
        return fields.text(name, value).strip() if number is None else str(number)
    return default


def _sources(fields: _Fields) -> tuple[str, ...]:
    name, entries = fields.require(*_SOURCE_FIELDS)
    if not isinstance(entries, list) or not MIN_SOURCES <= len(entries) <= MAX_SOURCES:
        got = len(entries) if isinstance(entries, list) else f"{entries!r:.60}"
        raise fields.error(
            name, f"expected a list of {MIN_SOURCES} to {MAX_SOURCES} sources, got {got}."
        )
    texts = []
    for position, entry in enumerate(entries):
        field = f"{name}[{position}]"
        if isinstance(entry, Mapping):
            field += ".cleaned_text"
            found = _Fields(entry, fields.place).find("cleaned_text")
            entry = found[0][1] if found else None
        texts.append(fields.text(field, entry))
    return tuple(texts)


def _target(fields: _Fields, n_sources: int) -> int:
    name, value = fields.require(*_TARGET_FIELDS)
    target = _whole_number(value)
    if target is None or not 0 <= target < n_sources:
        raise fields.error(
            name, f"expected a 0-based position from 0 to {n_sources - 1}, got {value!r:.60}."
        )
    return target
