"""Scalars for TensorBoard."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from geo_env import StorageError


class EventWriter:
    def __init__(self, folder: Path, replace: bool = False) -> None:
        """With `replace`, the curves that are in `folder` are drawn from the start again."""
        self._folder = folder
        with self._writing():
            for earlier in folder.glob("events.out.tfevents.*") if replace else ():
                earlier.unlink()
            purge = 0 if replace else None
            self._writer = SummaryWriter(str(folder), purge_step=purge, flush_secs=10)

    def log(self, tag: str, value: float, step: int) -> None:
        with self._writing():
            self._writer.add_scalar(tag, value, step)

    def close(self) -> None:
        with self._writing():
            self._writer.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"Cannot write to {self._folder}: {error}. Check space and permissions."
            ) from error
