"""Warnings about fields that nothing reads, though they look meant to be read."""

import difflib
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from geo_env.tasks.fields import Row, field_name

log = logging.getLogger(__name__)

_MOST_WARNINGS = 20
_LONGEST_NAME = 100
_NUMBER = re.compile(r"_?\d{1,6}$")


def warn_of_misspellings(
    rows: Iterable[Row], names: Sequence[str], numbered: Sequence[str]
) -> Iterator[Row]:
    """Pass the rows on, and name each filled field that resembles a known one or has a number.

    `names` are the fields that are read, and `numbered` those that are read as `name_1` and so on.
    """
    seen: set[str] = set()
    warnings = 0
    for row in rows:
        for key, value in row.content.items() if isinstance(row.content, Mapping) else ():
            if key in seen or value is None or warnings == _MOST_WARNINGS:
                continue
            seen.add(key)
            if remedy := _remedy(field_name(key)[:_LONGEST_NAME], names, numbered):
                log.warning("%s: the field %.100r is not read. %s", row.place, key, remedy)
                warnings += 1
        yield row


def _remedy(name: str, names: Sequence[str], numbered: Sequence[str]) -> str | None:
    stem = _NUMBER.sub("", name)
    if name in names or (stem != name and stem in numbered):
        return None
    if stem != name:
        meant = difflib.get_close_matches(stem, numbered, n=1)
        if not meant:
            return f"If it should be, give it a name such as {numbered[0]}_3."
        return f"Did you mean '{meant[0]}{name.removeprefix(stem)}'?"
    meant = difflib.get_close_matches(name, [*names, *(f"{n}_1" for n in numbered)], 1, 0.75)
    return f"Did you mean {meant[0]!r}?" if meant else None
