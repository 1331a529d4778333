"""The three files that optimizing a page leaves."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from geo_env import ConfigError, StorageError
from geo_env.storage import read_versioned, write_file, write_versioned
from geo_training.pages.report import render_report
from geo_training.pages.result import PageResult

PAGE_FILE, RESULT_FILE, REPORT_FILE = _FILES = ("optimized.md", "result.json", "report.html")
_FORMAT = ("geo-page-result", 1)


def prepare_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Only an earlier result may be replaced, and only if its page is as it was written."""
    present = [folder / name for name in _FILES if (folder / name).exists()]
    if clashes := [path for path in inputs if any(map(path.samefile, present))]:
        raise ConfigError(f"The result would overwrite the input {clashes[0]}. Change --out.")
    if present and not _is_untouched(folder):
        raise ConfigError(
            f"{present[0]} was edited, or is not from geo optimize. Move it, or change --out."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot use {folder} for the result: {error}. Change --out.") from error


def write_result(folder: Path, result: PageResult) -> None:
    # Without the old page, a failure at any point leaves a folder that the next run accepts.
    (folder / PAGE_FILE).unlink(missing_ok=True)
    write_versioned(folder / RESULT_FILE, *_FORMAT, asdict(result))
    write_file(folder / PAGE_FILE, result.text.encode())
    write_file(folder / REPORT_FILE, render_report(result).encode())


def _is_untouched(folder: Path) -> bool:
    page = folder / PAGE_FILE
    try:
        with read_versioned(folder / RESULT_FILE, *_FORMAT) as saved:
            return not page.exists() or bool(page.read_bytes() == saved["text"].encode())
    except (StorageError, OSError):
        return False
