"""`geo cache`: show how much room the cache takes, and prune it."""

import shutil
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from pydantic import ByteSize, TypeAdapter, ValidationError
from rich.console import Console
from rich.filesize import decimal

from geo_env import ConfigError, StorageError
from geo_env.models.cache import CACHE_FILE, CallCache, default_cache_folder

# Whatever `cache` is, the models that were converted to int8 lie here, under the default folder.
_CONVERTED = ("ctranslate2-int8/*/model.bin", "models/encoder-*/model.bin")


def tend_cache(
    folder: Path | None, prune: bool, keep: str | None, drop_models: bool, console: Console
) -> None:
    """Prune as asked, and print what is left. `keep` is a size, such as 500MB."""
    most_bytes = None if keep is None else _size(keep)
    path = (folder or default_cache_folder()).expanduser() / CACHE_FILE
    if folder and not path.exists():
        raise ConfigError(f"There is no {path}. Give the folder that runs have as `cache`.")
    calls = 0
    if path.exists():
        with closing(CallCache(path.parent)) as cache:
            if prune or keep is not None:
                console.print(f"Removed {cache.prune(most_bytes):,} calls.")
            calls = cache.count()
    for model in _converted() if drop_models else ():
        try:
            with FileLock(model.with_suffix(".lock")):
                shutil.rmtree(model)
        except OSError as error:
            raise StorageError(f"Cannot remove {model}: {error}. Check permissions.") from error
    models, stored = _converted(), _bytes(path.parent, f"{CACHE_FILE}*")
    converted = decimal(sum(_bytes(model, "*") for model in models))
    console.print(f"Calls: {calls:,}, {decimal(stored)} in {path}", soft_wrap=True)
    console.print(
        f"Converted models: {len(models)}, {converted} in {default_cache_folder()}", soft_wrap=True
    )


def _size(text: str) -> int:
    try:
        return TypeAdapter(ByteSize).validate_python(text)
    except ValidationError:
        raise ConfigError(f"--keep takes a size such as 500MB, 2GB or 0, not {text!r}.") from None


def _converted() -> list[Path]:
    return [file.parent for pattern in _CONVERTED for file in default_cache_folder().glob(pattern)]


def _bytes(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern))
