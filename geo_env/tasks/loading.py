"""Find and read task sets: the built-in one, JSON and JSON Lines files, and the Hub's."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from geo_env.errors import ConfigError, TaskError
from geo_env.tasks.rows import parse_row
from geo_env.tasks.task import Task

_BUILTIN = Path(__file__).parent / "builtin"
_SPLITS = ("train", "test")
_GEO_BENCH = "GEO-Optim/geo-bench"
_HUB_REPOSITORIES = {
    "geo-bench": _GEO_BENCH,
    "e-commerce": "cx-cmu/E-commerce",
    "researchy-geo": "cx-cmu/Researchy-GEO",
}
_HUB_NAMES = _HUB_REPOSITORIES | {
    name.lower(): name for name in (*_HUB_REPOSITORIES.values(), "cx-cmu/GEO-Bench")
}

# Where the row is, the id that it gets if it has none, and its content.
Row = tuple[str, str, Any]


def load_tasks(source: str | os.PathLike[str] = "builtin", split: str = "all") -> list[Task]:
    """Read "builtin", a .json or .jsonl file, or a Hub data set such as "geo-bench".

    `split` is "all", "train", "test", or 0-based positions such as "500-699", both ends
    included. A file's test split is its last fifth.
    """
    positions = re.fullmatch(r"(\d{1,9})-(\d{1,9})", str(split))
    if split not in ("all", *_SPLITS) and not positions:
        raise ConfigError(f'Unknown split {split!r}. Use "all", "train", "test" or "0-499".')
    parts = (split,) if split in _SPLITS else _SPLITS
    name = os.fspath(source)
    if name == "builtin":
        tasks = _parse(row for part in parts for row in _file_rows(_BUILTIN / f"{part}.jsonl"))
    elif name.lower() in _HUB_NAMES:
        tasks = _parse(row for part in parts for row in _hub_rows(_HUB_NAMES[name.lower()], part))
    else:
        tasks = _parse(_file_rows(Path(name).expanduser()))
        boundary = len(tasks) * 4 // 5
        tasks = {"train": tasks[:boundary], "test": tasks[boundary:]}.get(split, tasks)
    if positions:
        first, last = map(int, positions.groups())
        if not first <= last < len(tasks):
            raise ConfigError(f"Split {split!r} is not within {name}'s tasks 0-{len(tasks) - 1}.")
        tasks = tasks[first : last + 1]
    if not tasks:
        raise TaskError(f"{name} has no tasks in split {split!r}. Add rows, or use another split.")
    return tasks


def _parse(rows: Iterable[Row]) -> list[Task]:
    tasks = []
    first_seen: dict[str, str] = {}
    for place, default_id, row in rows:
        task = parse_row(row, place, default_id)
        if task.id in first_seen:
            raise TaskError(
                f"{place}, field 'query_id': {task.id!r} is also the id at "
                f"{first_seen[task.id]}. Give each task its own id."
            )
        first_seen[task.id] = place
        tasks.append(task)
    return tasks


def _file_rows(path: Path) -> Iterator[Row]:
    if not path.is_file():
        raise TaskError(
            f"There is no task file {path}. Give a .json or .jsonl file, or one of the names "
            f"builtin, {', '.join(_HUB_REPOSITORIES)}."
        )
    suffix = path.suffix.lower()
    if suffix not in (".json", ".jsonl", ".ndjson"):
        raise TaskError(f"{path} is of an unknown kind. Save the tasks as .json or .jsonl.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise TaskError(f"Cannot read {path}: {error}. Save it as UTF-8 text.") from error
    yield from _json_rows(text, path) if suffix == ".json" else _json_lines_rows(text, path)


def _json_lines_rows(text: str, path: Path) -> Iterator[Row]:
    # Not splitlines(): JSON strings may hold U+2028 and its like unescaped.
    lines = ((n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip())
    for position, (number, line) in enumerate(lines):
        place = f"{path}, row {number}"
        yield place, str(position), _decode(line, place)


def _json_rows(text: str, path: Path) -> Iterator[Row]:
    document = _decode(text, str(path))
    if isinstance(document, dict) and all(isinstance(row, dict) for row in document.values()):
        for number, (key, row) in enumerate(document.items(), start=1):
            yield f"{path}, row {number} (key {key!r})", key, row
    else:
        for position, row in enumerate(document if isinstance(document, list) else [document]):
            yield f"{path}, row {position + 1}", str(position), row


def _decode(text: str, place: str) -> Any:
    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in pairs:
            if key in fields:
                raise ValueError(f"the key {key!r} appears twice in one object")
            fields[key] = value
        return fields

    try:
        return json.loads(text, object_pairs_hook=refuse_repeats)
    except (ValueError, RecursionError) as error:
        raise TaskError(
            f"{place}: not valid JSON ({error}). A .json file holds one list or object; "
            "a .jsonl file holds one object a line."
        ) from error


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
        yield f"{repository} ({split}), row {position + 1}", f"{split}-{position}", row
