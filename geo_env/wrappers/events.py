"""Scalars for TensorBoard. Its own writer is used, since torch's would load torch."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from geo_env.errors import StorageError


class EventWriter:
    def __init__(self, folder: Path, replace: bool = False) -> None:
        """With `replace`, the curves that are in `folder` are drawn from the start again."""
        self._folder = folder
        with self._writing():
            for earlier in folder.glob("events.out.tfevents.*") if replace else ():
                earlier.unlink()
            self._writer = EventFileWriter(str(folder), max_queue_size=1000, flush_secs=10)
        if replace:  # a TensorBoard that is open then forgets the old points
            self._add(0, session_log=SessionLog(status=SessionLog.START))

    def log(self, tag: str, value: float, step: int) -> None:
        self._add(step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=value)]))

    def close(self) -> None:
        with self._writing():
            self._writer.close()

    def _add(self, step: int, **content: object) -> None:
        with self._writing():
            self._writer.add_event(Event(wall_time=time.time(), step=step, **content))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"Cannot write to {self._folder}: {error}. Check space and permissions."
            ) from error
