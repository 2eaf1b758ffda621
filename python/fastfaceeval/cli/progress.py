"""A progress bar on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE_SECONDS = 1.0


class ProgressBar:
    """Appears only once the work has proved long, so that short runs do not pay for loading it."""

    def __init__(self) -> None:
        self._due = time.monotonic() + PATIENCE_SECONDS
        self._display: Progress | None = None

    def __call__(self, stage: str, done: float) -> None:
        if time.monotonic() < self._due:
            return
        if self._display is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
            self._display = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
            self._display.add_task(stage, total=1)
            self._display.start()
        self._display.update(self._display.task_ids[0], description=stage, completed=done, refresh=True)

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()


@contextmanager
def progress_bar(quiet: bool) -> Iterator[ProgressBar | None]:
    """There is one only on a terminal."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    with closing(ProgressBar()) as bar:
        yield bar
