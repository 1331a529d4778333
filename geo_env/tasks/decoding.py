"""JSON, and the lists that a table holds in one cell."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from geo_env.errors import TaskError

# A string as Python writes it, or another item's end. NumPy puts no comma before the next item.
_PYTHON_ITEM = re.compile(
    r"""(?:(?P<string>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|(?P<null>None|nan)|\})"""
    r"""(?P<gap>\s++(?=['"{Nn]))?"""
)


def decode_json(text: str, place: str) -> Any:
    """Decode JSON in which no object has a key twice."""
    try:
        return json.loads(text, object_pairs_hook=_refuse_repeats)
    except (ValueError, RecursionError) as error:
        raise TaskError(
            f"{place}: not valid JSON ({error}). A .json file holds one list or object; "
            "a .jsonl file holds one object a line."
        ) from error


def decode_list(cell: str, place: str) -> Any:
    """Decode a list that is written as JSON, or as pandas writes a list or an array."""
    with suppress(TaskError):
        return decode_json(cell, place)
    try:
        with warnings.catch_warnings(action="ignore"):  # of unknown escapes, which stay as written
            return decode_json(_PYTHON_ITEM.sub(_as_json, cell), place)
    except (ValueError, SyntaxError) as error:
        raise TaskError(
            f'{place}: cannot read {cell!r:.60} as a list. Write it as ["One.", "Two."], or give '
            "each text a numbered column, such as source_1 or fact_1."
        ) from error


def _as_json(item: re.Match[str]) -> str:
    written = "null" if item["null"] else "}"
    if item["string"]:
        written = json.dumps(ast.literal_eval(item["string"]))
    return f"{written}," if item["gap"] else written


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} appears twice in one object")
        fields[key] = value
    return fields
