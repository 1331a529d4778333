"""C-SEO Bench's layout, with one row for each document."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from geo_env.hashing import derive_seed
from geo_env.tasks.facts import read_facts
from geo_env.tasks.fields import TARGET_FIELDS, Fields, Row, whole_number
from geo_env.tasks.rows import has_sources
from geo_env.tasks.task import MAX_SOURCES, MIN_SOURCES, Task

log = logging.getLogger(__name__)

_YES, _NO = ("1", "true", "yes", "y", "x"), ("0", "false", "no", "n", "")


def is_document(row: Row) -> bool:
    fields = Fields(row.content, row.place)
    return fields.has("document") and not has_sources(fields)


def parse_documents(rows: Iterable[Row], name: str) -> Iterator[tuple[str, Task]]:
    """Each task, and the place of its first row. Its rows need not be adjacent."""
    groups: dict[str, list[Fields]] = {}
    by_id: bool | None = None
    marked = False
    for row in rows:
        fields = Fields(row.content, row.place)
        by_id = fields.has("query_id") if by_id is None else by_id
        key, _ = fields.require("query_id" if by_id else "query")
        groups.setdefault(fields.identifier(key) or "", []).append(fields)
        marked = marked or fields.has("is_target", *TARGET_FIELDS)
    if not marked:
        log.warning(
            "%s names no targets, so each task's is drawn from its query, the same every time. "
            "To choose them, add an is_target column.",
            name,
        )
    for position, (key, group) in enumerate(groups.items()):
        yield group[0].place, _task(key if by_id else str(position), group, marked)


def _task(task_id: str, group: Sequence[Fields], marked: bool) -> Task:
    query = group[0].text(*group[0].require("query"))
    for fields in group:
        if fields.text(*fields.require("query")) != query:
            raise fields.error(
                "query_id", f"{task_id!r} has another query at {group[0].place}. Give it its own."
            )
    if not MIN_SOURCES <= len(group) <= MAX_SOURCES:
        raise group[-1].error(
            "document", f"this query has {len(group)}. Give it {MIN_SOURCES} to {MAX_SOURCES} rows."
        )
    sources = tuple(fields.text(*fields.require("document")) for fields in group)
    target = _target(group) if marked else derive_seed(query, "target") % len(group)
    # Facts in a rival's row are another owner's.
    return Task(task_id, query, sources, target, read_facts(group[target]))


def _target(group: Sequence[Fields]) -> int:
    named = {fields.target(len(group)) for fields in group if fields.find(*TARGET_FIELDS)}
    named |= {position for position, fields in enumerate(group) if _is_flagged(fields)}
    if len(named) != 1:
        field = next((name for name in TARGET_FIELDS if group[0].has(name)), "is_target")
        raise group[0].error(
            field,
            f"this query has {len(named)} targets. Mark one of its rows in is_target, or give "
            "them all the same 0-based target.",
        )
    return named.pop()


def _is_flagged(fields: Fields) -> bool:
    for name, value in fields.find("is_target"):
        number = whole_number(value)
        written = str(value if number is None else number).strip().lower()
        if written not in (*_YES, *_NO):
            raise fields.error(name, f"expected 1 or 0, true or false, got {value!r:.60}.")
        return written in _YES
    return False
