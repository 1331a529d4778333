"""The rows of tables: delimited text and Excel workbooks."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from geo_env.encodings import find_encoding
from geo_env.errors import TaskError
from geo_env.tasks.decoding import decode_list
from geo_env.tasks.fields import SOURCE_LISTS, Row, field_name
from geo_env.tasks.task import MAX_FACTS, MAX_SOURCE_CHARACTERS, MAX_SOURCES

_ROWS_ABOVE_HEADER = 20
_MAX_NAMES = 2 * MAX_FACTS
_DELIMITERS = ",;\t"

_Records = Iterator[tuple[int, Sequence[str]]]  # Each row's number, counted from 1, and its cells.


def delimited_rows(path: Path) -> Iterator[Row]:
    """Read a table with whichever delimiter gives it a `query` column."""
    # One cell may hold a list of all the sources.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_SOURCES * MAX_SOURCE_CHARACTERS))
    encoding = find_encoding(path.read_bytes(), path, TaskError)
    for delimiter in _DELIMITERS:
        with path.open(encoding=encoding) as file:
            header = None
            with suppress(csv.Error):
                header = _find_header(csv.reader(file, delimiter=delimiter, skipinitialspace=True))
            if header:
                file.seek(0)
                yield from _rows(_text_records(file, delimiter, path), header, str(path))
                return
    raise _no_header(path)


def workbook_rows(path: Path) -> Iterator[Row]:
    """Read the one sheet that has a `query` column."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in workbook.sheet_names
            }
    except CalamineError as error:
        raise TaskError(
            f"Cannot read the workbook {path}: {error}. Copy its table into a new workbook "
            "without a password, or save it as CSV."
        ) from error
    found = {name: _find_header(map(_texts, cells)) for name, cells in sheets.items()}
    headers = {name: header for name, header in found.items() if header}
    if not headers:
        raise _no_header(path)
    if len(headers) > 1:
        raise TaskError(
            f"{path} has a query column in the sheets {', '.join(map(repr, headers))}. Put all "
            "rows into one sheet, or save each sheet as a file of its own."
        )
    ((name, header),) = headers.items()
    yield from _rows(enumerate(map(_texts, sheets[name]), start=1), header, str(path))


def _texts(cells: Sequence[object]) -> list[str]:
    """A workbook holds every number as a float, though it shows a whole one without `.0`."""
    return [
        str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).replace("\r\n", "\n")
        for cell in cells
    ]


def _text_records(lines: Iterable[str], delimiter: str, path: Path) -> _Records:
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, record in enumerate(records, start=1):
            yield number, record
    except csv.Error as error:
        raise TaskError(
            f"{path}, row {number + 1}: {error}. Close the cell's quotation marks, and double "
            "those inside it."
        ) from error


def _find_header(records: Iterable[Sequence[str]]) -> tuple[int, list[str]] | None:
    """The number and the names of the row that names a `query` column."""
    for number, record in enumerate(islice(records, _ROWS_ABOVE_HEADER + 1), start=1):
        names = list(map(field_name, record))
        if "query" in names and len(set(names) - {""}) > 1:
            return number, names
    return None


def _no_header(path: Path) -> TaskError:
    return TaskError(
        f"{path}, row 1, field 'query': no header names it in the first {_ROWS_ABOVE_HEADER} "
        "rows. Add one such as query,source_1,source_2,target for tasks, or page,query for a "
        "folder of pages, and save the file as UTF-8."
    )


def _rows(records: _Records, header: tuple[int, list[str]], file: str) -> Iterator[Row]:
    header_number, names = header
    if sum(map(bool, names)) > _MAX_NAMES:
        raise TaskError(f"{file} has over {_MAX_NAMES:,} columns. Remove those that are not read.")
    # An outer space tells a repeated name apart, so that it matters only if it is read.
    seen = Counter[str]()
    keys = []
    for name in names:
        keys.append(name and name + " " * seen[name])
        seen[name] += 1
    empty_row = dict.fromkeys(filter(None, keys))
    position = 0
    for number, record in islice(records, header_number, None):
        if any(cells := [cell.strip() for cell in record]):
            place = f"{file}, row {number}"
            yield Row(place, str(position), empty_row | _filled_cells(cells, keys, place))
            position += 1


def _filled_cells(cells: list[str], keys: list[str], place: str) -> dict[str, Any]:
    if any(cells[len(keys) :]):
        raise TaskError(
            f"{place}: there are {len(cells)} cells under {len(keys)} names. Put quotation "
            "marks around a text that holds the delimiter."
        )
    filled: dict[str, Any] = {}
    for column, (key, cell) in enumerate(zip(keys, cells, strict=False), start=1):
        listed = key in SOURCE_LISTS or (key == "facts" and cell.endswith("]"))
        if listed and cell.startswith("["):
            filled[key] = decode_list(cell, f"{place}, field {key!r}")
        elif cell and (key or column > 1):  # pandas puts its index first, without a name.
            filled[key or f"unnamed_column_{column}"] = cell
    return filled
