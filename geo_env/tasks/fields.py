"""A row's fields, under any spelling of their names, with errors that say where they are."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from geo_env.errors import TaskError
from geo_env.tasks.task import MAX_SOURCE_CHARACTERS

TARGET_FIELDS = ("target_id", "suggest_id", "sugg_idx", "target")
SOURCE_LISTS = ("text_list", "sources")

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Row(NamedTuple):
    place: str  # the file and the row, for errors
    default_id: str
    content: Any


def field_name(written: str) -> str:
    return re.sub(r"[\s_-]+", "_", written.strip().lower())


def whole_number(value: Any) -> int | None:
    if isinstance(value, str | int | float):
        match = re.fullmatch(r"([-+]?\d{1,30})([.,]0*)?", str(value).strip())
        return int(match[1]) if match else None
    return None


class Fields:
    def __init__(self, content: Any, place: str) -> None:
        if not isinstance(content, Mapping):
            raise TaskError(f"{place}: expected an object with a query, sources and a target.")
        self.items = [(field_name(key), value) for key, value in content.items()]
        self.place = place

    def error(self, field: str, problem: str) -> TaskError:
        return TaskError(f"{self.place}, field {field!r}: {problem}")

    def has(self, *names: str) -> bool:
        """Whether such a field is there, even if empty."""
        return any(key in names for key, _ in self.items)

    def find(self, *names: str) -> list[tuple[str, Any]]:
        return [(k, v) for name in names for k, v in self.items if k == name and v is not None]

    def require(self, *names: str) -> tuple[str, Any]:
        found = self.find(*names)
        if not found:
            if empty := [name for name in names if self.has(name)]:
                raise self.error(empty[0], "empty. Fill it in.")
            raise self.error(names[0], f"missing. Add {' or '.join(map(repr, names))}.")
        for name, value in found[1:]:
            if value != found[0][1]:
                raise self.error(name, f"contradicts {found[0][0]!r}. Keep one of the two.")
        return found[0]

    def text(self, field: str, value: Any) -> str:
        if not isinstance(value, str) or not value.strip():
            raise self.error(field, f"expected text that is not empty, got {value!r:.60}.")
        if len(value) > MAX_SOURCE_CHARACTERS:
            raise self.error(field, f"has over {MAX_SOURCE_CHARACTERS:,} characters. Shorten it.")
        if not value.isascii() and _LONE_SURROGATE.search(value):
            raise self.error(field, "holds half of a Unicode surrogate pair. Remove it.")
        return value

    def identifier(self, *names: str) -> str | None:
        for name, value in self.find(*names):
            number = None if isinstance(value, str) else whole_number(value)
            return self.text(name, value).strip() if number is None else str(number)
        return None

    def target(self, sources: int, first: int = 0) -> int:
        """As a 0-based position. `first` is the number that the row gives its first source."""
        name, value = self.require(*TARGET_FIELDS)
        number = whole_number(value)
        if first and name != "target":
            raise self.error(
                name,
                "it counts from 0, and the source columns from 1. Number those from source_0, or "
                "call it 'target' and give the number in the column's name.",
            )
        if number is None or not first <= number < first + sources:
            expected = "a source column's number" if first else "a 0-based position"
            raise self.error(
                name,
                f"expected {expected} from {first} to {first + sources - 1}, got {value!r:.60}.",
            )
        return number - first
