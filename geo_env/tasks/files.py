"""The rows of JSON, JSON Lines, CSV, TSV and Parquet files."""

import csv
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from geo_env.errors import TaskError
from geo_env.tasks.fields import Row, field_name
from geo_env.tasks.task import MAX_SOURCE_CHARACTERS, MAX_SOURCES

_ROWS_ABOVE_HEADER = 20
_DELIMITERS = ",;\t"


def file_rows(path: Path) -> Iterator[Row]:
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise TaskError(f"{path} is of an unknown kind. Save the tasks as {', '.join(_READERS)}.")
    try:
        yield from reader(path)
    except UnicodeDecodeError as error:
        lines = path.read_text(encoding="utf-8", errors="replace").partition("\ufffd")[0]
        raise TaskError(
            f"{path}, line {len(lines.splitlines()) or 1}: the encoding is not UTF-8. Save it as "
            'UTF-8 text, which a spreadsheet calls "CSV UTF-8".'
        ) from error
    except OSError as error:
        raise TaskError(f"Cannot read {path}: {error}. Check its permissions.") from error


def decode_json(text: str, place: str) -> Any:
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


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig")


def _json_lines_rows(path: Path) -> Iterator[Row]:
    with _open(path) as file:
        lines = ((number, line) for number, line in enumerate(file, start=1) if line.strip())
        for position, (number, line) in enumerate(lines):
            place = f"{path}, row {number}"
            yield Row(place, str(position), decode_json(line, place))


def _json_rows(path: Path) -> Iterator[Row]:
    with _open(path) as file:
        document = decode_json(file.read(), str(path))
    if isinstance(document, dict) and all(isinstance(row, dict) for row in document.values()):
        for number, (key, row) in enumerate(document.items(), start=1):
            yield Row(f"{path}, row {number} (key {key!r})", key, row)
    else:
        for position, row in enumerate(document if isinstance(document, list) else [document]):
            yield Row(f"{path}, row {position + 1}", str(position), row)


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(256) for row in batch.to_pylist())
            for position, row in enumerate(rows):
                yield Row(f"{path}, row {position + 1}", str(position), row)
    except pyarrow.ArrowException as error:
        raise TaskError(f"{path} is not a valid Parquet file: {error} Export it again.") from error


def _delimited_rows(path: Path) -> Iterator[Row]:
    # One cell may hold a JSON list of all the sources.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_SOURCES * MAX_SOURCE_CHARACTERS))
    delimiter, number, header = _find_header(path)
    with _open(path) as file:
        records = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        position = 0
        try:
            for record in islice(records, number, None):
                number += 1
                if any(cells := [cell.strip() for cell in record]):
                    place = f"{path}, row {number}"
                    yield Row(place, str(position), _name_cells(cells, header, place))
                    position += 1
        except csv.Error as error:
            raise TaskError(
                f"{path}, row {number + 1}: {error}. Close the cell's quotation marks, and double "
                "those inside it."
            ) from error


def _find_header(path: Path) -> tuple[str, int, list[str]]:
    """The delimiter that gives a `query` column, that row's number, and its names."""
    for delimiter in _DELIMITERS:
        with _open(path) as file, suppress(csv.Error):
            records = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            for number, record in enumerate(islice(records, _ROWS_ABOVE_HEADER + 1), start=1):
                names = list(map(field_name, record))
                if "query" in names and len(set(names) - {""}) > 1:
                    return delimiter, number, names
    raise TaskError(
        f"{path}, row 1, field 'query': no header names it in the first {_ROWS_ABOVE_HEADER} "
        "rows. Add one such as query,source_1,source_2,target for tasks, or page,query for a "
        "folder of pages, and save the file as UTF-8."
    )


def _name_cells(cells: list[str], header: list[str], place: str) -> dict[str, Any]:
    if any(cells[len(header) :]):
        raise TaskError(
            f"{place}: there are {len(cells)} cells under {len(header)} names. Put quotation "
            "marks around a text that holds the delimiter."
        )
    row: dict[str, Any] = {}
    for name, cell in zip(header, [*cells, *[""] * len(header)], strict=False):
        # An outer space tells a repeated name apart, so that it matters only if it is read.
        while name in row:
            name += " "
        listed = name in ("text_list", "sources") and cell.startswith("[")
        listed |= name == "facts" and cell.startswith("[") and cell.endswith("]")
        row[name] = decode_json(cell, f"{place}, field {name!r}") if listed else cell or None
    return row


_READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".json": _json_rows,
    ".jsonl": _json_lines_rows,
    ".ndjson": _json_lines_rows,
    ".csv": _delimited_rows,
    ".tsv": _delimited_rows,
    ".parquet": _parquet_rows,
}
