"""How far a suite has come, and how long it will still take."""

import time
from collections.abc import Mapping
from statistics import fmean

from ...context import Progress
from .cells import Cell

_LONG_STAGES = ("Embedding", "Detecting")
_LEAST_SECONDS = 1.0  # of a cell, before its pace counts


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Estimate:
    """Each model is taken to keep its pace for an image. One that has not run yet gets the mean of the others'."""

    def __init__(self, images: Mapping[Cell, int], progress: Progress | None) -> None:
        self._waiting = dict(images)
        self._total = len(images)
        self._progress = progress
        self._paces: dict[str, float] = {}
        self._start = self._cell_start = time.monotonic()
        self._share = 0.0

    def begin(self, cell: Cell) -> Progress:
        """Returns what hears of the cell's progress."""
        self._cell_start = time.monotonic()
        self._share = 0.0

        def hear(stage: str, done: float) -> None:
            if stage in _LONG_STAGES:
                self._share = max(self._share, done)
            seconds = time.monotonic() - self._cell_start
            if self._share and seconds > _LEAST_SECONDS:
                self._paces[cell.model_name] = seconds / self._share / max(self._waiting[cell], 1)
            if self._progress:
                left = self._left(cell)
                spent = time.monotonic() - self._start
                text = f"{self._place(1)} {cell}: {stage}{self._words(left)}"
                self._progress(text, 0.0 if left is None else spent / (spent + left + 1e-9))

        return hear

    def end(self, cell: Cell, failed: bool) -> str:
        """Returns a line on the cell that has ended."""
        seconds = time.monotonic() - self._cell_start
        images = self._waiting.pop(cell)
        if not failed:
            self._paces[cell.model_name] = seconds / max(images, 1)
        rest = self._words(self._left(None)) if self._waiting else ""
        return f"{self._place(0)} {cell}: {'failed after ' if failed else ''}{duration(seconds)}{rest}"

    def _place(self, begun: int) -> str:
        return f"[{self._total - len(self._waiting) + begun}/{self._total}]"

    def _left(self, running: Cell | None) -> float | None:
        if not self._paces:
            return None
        usual = fmean(self._paces.values())
        return sum(
            self._paces.get(cell.model_name, usual) * images * (1 - self._share if cell is running else 1)
            for cell, images in self._waiting.items()
        )

    @staticmethod
    def _words(left: float | None) -> str:
        return "" if left is None else f"; about {duration(left)} left"
