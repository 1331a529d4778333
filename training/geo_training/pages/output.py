"""The files that an audit and an optimized page leave. Nothing of the user's is overwritten."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

from geo_env import ConfigError, StorageError
from geo_env.storage import read_versioned, write_file, write_versioned
from geo_training.pages import report
from geo_training.pages.findings import Audit
from geo_training.pages.reading import Edited, PageFile
from geo_training.pages.result import PageResult

PAGE_FILE, REPORT_FILE, DIFF_FILE = "optimized.md", "report.html", "changes.diff"
# A record's file, format and version. It has the digests of the files that were written with it.
_RESULT = ("result.json", "geo-page-result", 1)
_AUDIT = ("audit.json", "geo-audit", 1)
_RANKING = ("ranking.json", "geo-page-ranking", 1)

Record = tuple[str, str, int]


def own_file(name: str) -> str:
    """Where a page with this name comes back, in its own format."""
    suffix = Path(name).suffix.lower()
    kinds = {".htm": ".html", ".xhtml": ".html", ".markdown": ".md", ".text": ".txt", "": ".md"}
    return f"optimized{kinds.get(suffix, suffix)}"


def prepare_for_result(folder: Path, inputs: Sequence[Path], page: PageFile) -> None:
    _prepare(folder, inputs, _RESULT, [PAGE_FILE, own_file(page.name), DIFF_FILE])


def prepare_for_audits(folder: Path, inputs: Sequence[Path]) -> None:
    _prepare(folder, inputs, _AUDIT, [])


def prepare_for_ranking(folder: Path, inputs: Sequence[Path]) -> None:
    _prepare(folder, inputs, _RANKING, [])


def write_result(
    folder: Path, result: PageResult, audit: Audit | None, old: PageFile, new: Edited
) -> None:
    files = {PAGE_FILE: result.text.encode()} | {
        own_file(old.name): new.raw,
        DIFF_FILE: old.diff(new),
    }
    _write(folder, _RESULT, asdict(result), files, report.render_result(result, audit))


def write_audits(folder: Path, audits: Sequence[Audit]) -> None:
    _write(folder, _AUDIT, {"pages": list(map(asdict, audits))}, {}, report.render_audits(audits))


def write_ranking(folder: Path, results: Sequence[PageResult]) -> None:
    rows = [{"page": each.page, "verdict": each.verdict, "gain": each.gain} for each in results]
    _write(folder, _RANKING, {"pages": rows}, {}, report.render_ranking(results))


def _prepare(folder: Path, inputs: Sequence[Path], record: Record, pages: Iterable[str]) -> None:
    """Only an earlier result may be replaced, and only if its pages are as they were written."""
    written = _written(folder, record)
    names = dict.fromkeys([*pages, *(written or ()), record[0], REPORT_FILE])
    present = [folder / name for name in names if (folder / name).exists()]
    if clashes := [path for path in inputs if any(map(path.samefile, present))]:
        raise ConfigError(f"The result would overwrite the input {clashes[0]}. Change --out.")
    try:
        for path in present:
            is_record = path.name in (record[0], REPORT_FILE)
            if written is None or not (
                is_record or written.get(path.name) == _digest(path.read_bytes())
            ):
                raise ConfigError(
                    f"{path} was edited, or is not from this command. Move it, or change --out."
                )
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot use {folder} for the result: {error}. Change --out.") from error


def _write(
    folder: Path, record: Record, content: Mapping[str, Any], files: dict[str, bytes], page: str
) -> None:
    # Without the old pages, a failure at any point leaves a folder that the next run accepts.
    for name in _written(folder, record) or ():
        (folder / name).unlink(missing_ok=True)
    digests = {name: _digest(data) for name, data in files.items()}
    write_versioned(folder / record[0], *record[1:], {**content, "files": digests})
    for name, data in (files | {REPORT_FILE: page.encode()}).items():
        write_file(folder / name, data)


def _written(folder: Path, record: Record) -> dict[str, str] | None:
    """The digests of an earlier result's files, if there is one."""
    try:
        with read_versioned(folder / record[0], *record[1:]) as saved:
            if "files" not in saved:  # the first release wrote only this one
                return {PAGE_FILE: _digest(saved["text"].encode())}
            return {Path(name).name: digest for name, digest in saved["files"].items()}
    except StorageError:
        return None


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()
