"""The rows of a file of any kind: JSON, JSON Lines, a table or Parquet."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from geo_env.encodings import find_encoding
from geo_env.errors import TaskError
from geo_env.tasks.decoding import decode_json
from geo_env.tasks.fields import Row
from geo_env.tasks.tables import delimited_rows, workbook_rows


def file_rows(path: Path) -> Iterator[Row]:
    """Read the rows of a file, whose suffix tells its kind."""
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise TaskError(f"{path} is of an unknown kind. Save the tasks as {', '.join(_READERS)}.")
    try:
        yield from reader(path)
    except OSError as error:
        raise TaskError(f"Cannot read {path}: {error}. Check its permissions.") from error


def _open(path: Path) -> TextIO:
    return path.open(encoding=find_encoding(path.read_bytes(), path, TaskError))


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
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise TaskError(f"{path} is not a valid Parquet file: {error} Export it again.") from error


_READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".json": _json_rows,
    ".jsonl": _json_lines_rows,
    ".ndjson": _json_lines_rows,
    ".csv": delimited_rows,
    ".tsv": delimited_rows,
    ".txt": delimited_rows,  # Excel's "Unicode text"
    ".xlsx": workbook_rows,
    ".parquet": _parquet_rows,
}
