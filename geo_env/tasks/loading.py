"""Find and read task sets: the built-in one, files, and the Hub's."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from geo_env.errors import ConfigError, TaskError
from geo_env.storage import as_path
from geo_env.tasks.documents import is_document, parse_documents
from geo_env.tasks.facts import with_facts
from geo_env.tasks.fields import SOURCE_LISTS, TARGET_FIELDS, Row
from geo_env.tasks.files import file_rows
from geo_env.tasks.misspellings import warn_of_misspellings
from geo_env.tasks.rows import parse_row
from geo_env.tasks.splits import SPLITS, cut, last_fifth
from geo_env.tasks.task import Task

_BUILTIN = {name: Path(__file__).parent / name for name in ("builtin", "builtin-facts")}
_FIELDS = (
    *("id", "query_id", "query", "document", "is_target", "facts", "fact"),
    *SOURCE_LISTS,
    *TARGET_FIELDS,
)
_NUMBERED_FIELDS = ("source", "fact")
_GEO_BENCH = "GEO-Optim/geo-bench"
_HUB_REPOSITORIES = {
    "geo-bench": _GEO_BENCH,
    "e-commerce": "cx-cmu/E-commerce",
    "researchy-geo": "cx-cmu/Researchy-GEO",
}
_HUB_NAMES = _HUB_REPOSITORIES | {
    name.lower(): name for name in (*_HUB_REPOSITORIES.values(), "cx-cmu/GEO-Bench")
}


def load_tasks(
    source: str | os.PathLike[str] = "builtin", split: str = "all", withhold: int = 0
) -> list[Task]:
    """Load tasks from a JSON, CSV, Excel or Parquet file, or from a named data set.

    `"builtin"` and `"builtin-facts"` ship with the package. The other names are sets on the Hub.

    `split` is `"all"`, `"train"`, `"test"`, or 0-based positions such as `"500-699"`, both ends
    included. A file's test split is its last fifth. `"validation"` is the last fifth of train, and
    `"fit"` is the rest of train.

    A task without facts gets as its facts the sentences of `withhold` rivals, which leave its
    sources.
    """
    positions = re.fullmatch(r"(\d{1,9})-(\d{1,9})", str(split))
    if str(split) not in SPLITS and not positions:
        raise ConfigError(f"Unknown split {split!r}. Use {', '.join(SPLITS)}, or rows like 0-499.")
    parts = SPLITS.get(split, SPLITS["all"])
    path, name = as_path(source, "dataset"), os.fspath(source)
    if folder := _BUILTIN.get(name):
        tasks = _parse(chain(*(file_rows(folder / f"{part}.jsonl") for part in parts)), name)
    elif name.lower() in _HUB_NAMES:
        tasks = _parse(chain(*(_hub_rows(_HUB_NAMES[name.lower()], part) for part in parts)), name)
    elif not path.is_file():
        raise TaskError(
            f"There is no task file {path}. Give a file, or one of the names "
            f"{', '.join([*_BUILTIN, *_HUB_REPOSITORIES])}."
        )
    else:
        rows = warn_of_misspellings(file_rows(path), _FIELDS, _NUMBERED_FIELDS)
        stored = dict(zip(SPLITS["all"], last_fifth(_parse(rows, name)), strict=True))
        tasks = [task for part in parts for task in stored[part]]
    tasks = cut(tasks, split)
    if positions:
        first, last = map(int, positions.groups())
        if not first <= last < len(tasks):
            raise ConfigError(f"Split {split!r} is not within {name}'s tasks 0-{len(tasks) - 1}.")
        tasks = tasks[first : last + 1]
    if not tasks:
        raise TaskError(f"{name} has no tasks in split {split!r}. Add rows, or use another split.")
    return with_facts(tasks, withhold)


def _parse(rows: Iterator[Row], name: str) -> list[Task]:
    first = list(islice(rows, 1))
    placed: Iterable[tuple[str, Task]]
    if first and is_document(first[0]):
        placed = parse_documents(chain(first, rows), name)
    else:
        placed = ((row.place, parse_row(row)) for row in chain(first, rows))
    tasks = []
    first_seen: dict[str, str] = {}
    for place, task in placed:
        if task.id in first_seen:
            raise TaskError(
                f"{place}, field 'query_id': {task.id!r} is also the id at "
                f"{first_seen[task.id]}. Give each task its own id."
            )
        first_seen[task.id] = place
        tasks.append(task)
    return tasks


def _hub_rows(repository: str, split: str) -> Iterator[Row]:
    import datasets

    config = split if repository == _GEO_BENCH else "main"
    try:
        rows = datasets.load_dataset(repository, config, split=split)
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise TaskError(
            f"Cannot load {repository} from the Hugging Face Hub: {error}. Check the "
            "connection, or download its rows and give the .jsonl file."
        ) from error
    for position, row in enumerate(rows):
        yield Row(f"{repository} ({split}), row {position + 1}", f"{split}-{position}", row)
