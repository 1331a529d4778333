"""Progress with time left: a bar on a terminal, and a line now and then in a log."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta
from itertools import islice
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 20


class Display:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(quiet=True)
        self.seconds: dict[str, float] = {}
        self.stage = ""
        self._new_work: Callable[[], int] | None = None

    def watch(self, new_work: Callable[[], int] | None) -> None:
        """Steps before `new_work` first grows are replayed, and say nothing of the time left."""
        self._new_work = new_work

    def track(self, items: Iterable[T], stage: str, total: int) -> Generator[T, None, None]:
        console = self._console
        columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
        started = timed_from = last_line = time.monotonic()
        self.stage, replayed, work = stage, 0, self._new_work and self._new_work()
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
                if self._new_work and self._new_work() == work:
                    replayed, timed_from = done, now
                    bar.reset(task, completed=done)
                due = now - last_line > _SECONDS_BETWEEN_LINES or done == total
                if due and not console.is_terminal:
                    pace = (now - timed_from) / max(1, done - replayed)
                    left = timedelta(seconds=round(pace * max(0, total - done)))
                    console.print(f"{stage}: {done}/{total}, {left} left", highlight=False)
                    last_line = now

    @contextmanager
    def counting(self, stage: str, total: int) -> Iterator[Callable[[int], None]]:
        """For a loop that is not ours: yields a function that takes the count so far."""
        steps, done = self.track(range(total), stage, total), -1

        def count(now: int) -> None:
            nonlocal done
            deque(islice(steps, now - done), maxlen=0)
            done = now

        with closing(steps):
            count(0)
            yield count

    def batches(self, items: Sequence[T], size: int, stage: str) -> Iterator[Sequence[T]]:
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        return self.track(batches, stage, len(batches))
