"""Progress with time left: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 20


class Display:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(quiet=True)
        self.seconds: dict[str, float] = {}

    def track(self, items: Iterable[T], stage: str, total: int) -> Iterator[T]:
        console = self._console
        columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
        started = last_line = time.monotonic()
        # Steps can take minutes, so the speed is averaged over the whole stage.
        with Progress(
            *columns, console=console, speed_estimate_period=1e9, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task(stage, total=total)
            for done, item in enumerate(items, start=1):
                yield item
                bar.advance(task)
                now = time.monotonic()
                self.seconds[stage] = round(now - started, 1)
                due = now - last_line > _SECONDS_BETWEEN_LINES or done == total
                if due and not console.is_terminal:
                    left = timedelta(seconds=round((now - started) / done * (total - done)))
                    console.print(f"{stage}: {done}/{total}, {left} left", highlight=False)
                    last_line = now

    def batches(self, items: Sequence[T], size: int, stage: str) -> Iterator[Sequence[T]]:
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        return self.track(batches, stage, len(batches))
