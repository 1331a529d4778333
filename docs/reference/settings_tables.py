"""An MkDocs hook that writes tables of settings from their classes.

A line `<!-- settings CLASS ... -->` becomes a table of the fields that these classes declare.
`prefix=racing.` goes before each key, and `fields=first..last` keeps only that run of them.
Defaults come from pydantic, so that a reader sees values and not the names of constants.
"""

import json
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import griffe
from pydantic import BaseModel

ROOT = Path(__file__).parents[2]
MARKER = re.compile(r"^<!-- settings (.+) -->$", re.MULTILINE)


def on_page_markdown(markdown: str, **_: Any) -> str:
    return MARKER.sub(lambda marker: _table(marker[1].split()), markdown)


def _table(words: list[str]) -> str:
    options = dict(word.split("=") for word in words if "=" in word)
    rows = {name: row for word in words if "=" not in word for name, row in _rows(word).items()}
    names = list(rows)
    if "fields" in options:
        first, last = map(names.index, options["fields"].split(".."))
        names = names[first : last + 1]
    # Without this, the theme breaks a key in the middle to widen the last column.
    unbroken = '{ style="white-space: nowrap" }'
    lines = [f"| `{options.get('prefix', '')}{name}`{unbroken} | {rows[name]} |" for name in names]
    return "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *lines])


def _rows(path: str) -> dict[str, str]:
    module, _, name = path.rpartition(".")
    (file,) = (
        file
        for folder in (".", "agents", "training")
        if (file := ROOT / folder / f"{module.replace('.', '/')}.py").exists()
    )
    fields = resolve_name(path).model_fields
    declared = griffe.visit(module, file, file.read_text(encoding="utf-8"))[name].members
    return {
        key: f"{_default(fields[key])} | {' '.join(member.docstring.value.split())}"
        for key, member in declared.items()
        if key in fields
    }


def _default(field: Any) -> str:
    """Write a default as a user would in YAML."""
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel):
        # A group is known by its model or its action, where it has one.
        word = getattr(value, "model", None) or getattr(value, "action", None)
        return f"`{word}`" if word else "a group"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"
