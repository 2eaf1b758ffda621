"""Exact order statistics of genuine and impostor scores, from which every curve is read."""

import threading
from typing import Protocol

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..context import Context
from .rates import just_above

MOST_CELLS = 1 << 17  # a thread's counts stay in its second-level cache
_SCORES_AT_ONCE = 1 << 16
MOST_PASSES = 12  # after this many, sorting all the rest is cheaper than more passes


class Ranking(Protocol):
    """Counts come as four rows: genuine above, genuine at or above, impostor above, impostor at or above."""

    genuine: int
    impostor: int

    def doubled_wins(self) -> int:
        """Sums over all genuine and impostor pairs: 2 where the genuine score is higher, 1 for a tie."""

    def count(self, thresholds: NumpyArray, /) -> NumpyArray: ...

    def at_ranks(self, genuine: bool, ranks: NumpyArray, /) -> tuple[NumpyArray, NumpyArray]:
        """Returns one class's scores at these ranks, 0 being the highest, and the counts at those scores."""


def split(context: Context, scores: NumpyArray, labels: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Returns checked copies of the genuine and the impostor scores."""
    parted = np.empty_like(scores)
    impostors = _core.split_scores(context, scores, labels, parted)
    return parted[impostors:], parted[:impostors]


def sort_both(context: Context, genuine: NumpyArray, impostor: NumpyArray) -> None:
    if context.threads > 1 and min(len(genuine), len(impostor)) > 50_000:
        helper = threading.Thread(target=genuine.sort)
        helper.start()
        impostor.sort()
        helper.join()
    else:
        genuine.sort()
        impostor.sort()


class HostRanking:
    """Counts impostor scores in narrow cells, and sorts only the cells that a question looks into.

    Those are the cells that hold a genuine score, and later those around an operating point.
    """

    def __init__(self, context: Context, scores: NumpyArray, labels: NumpyArray) -> None:
        self._context = Context(context.threads)
        self._genuine, self._impostor = split(context, scores, labels)
        self.genuine = len(self._genuine)
        self.impostor = len(self._impostor)
        self._grid = self._choose_grid()
        # For each cell, which of the sorted runs holds its scores; -1 if none does yet.
        self._run_of = np.full(self._grid[2], -1, np.int8)
        self._runs: list[NumpyArray] = []
        self._counts = np.array([self.impostor])
        self._ends = self._counts  # impostors in each cell and those below it
        self._lacking = np.zeros(self._grid[2], np.int64)  # those of them that the cell's run does not hold
        self._lock = threading.Lock()
        if self._grid[2] == 1:
            sort_both(context, self._genuine, self._impostor)
            self._runs.append(self._impostor)
        else:
            self._genuine.sort()
            self._sort_cells(self._cells_of(self._genuine))

    def _choose_grid(self) -> tuple[float, float, int]:
        cells = min(MOST_CELLS, self.impostor // 64)
        if cells >= 256 and 0 < self.genuine < self.impostor // 16:
            sample = np.sort(self._impostor[:: self.impostor // 4096])
            low = float(sample[2])
            high = float(sample[-3])
            spread = high - low
            low -= spread / 8
            high += spread / 2
            if 1e-30 < high - low < 1e30:
                return low, cells / (high - low), cells
        return 0.0, 0.0, 1

    def _cells_of(self, scores: NumpyArray) -> NumpyArray:
        cells = np.empty(len(scores), np.int32)
        _core.find_cells(self._context, scores, self._grid, cells)
        return cells

    def _sort_cells(self, cells: NumpyArray) -> None:
        cells = cells[self._run_of[cells] < 0]
        if len(cells) == 0:
            return
        wanted = (self._run_of < 0) & (len(self._runs) >= MOST_PASSES)
        wanted[cells] = True
        counts = None if self._runs else np.empty(len(wanted), np.int64)
        picked = np.empty_like(self._impostor)
        run = picked[: _core.sift_scores(self._context, self._impostor, self._grid, wanted, counts, picked)]
        run.sort()
        if counts is not None:
            self._counts = counts
            self._ends = np.cumsum(counts)
        cells = np.flatnonzero(wanted)
        self._lacking[cells] = self._ends[cells] - np.cumsum(self._counts[cells])
        self._runs.append(run)
        self._run_of[cells] = len(self._runs) - 1

    def _by_run(self, cells: NumpyArray) -> list[tuple[NumpyArray, NumpyArray | slice, NumpyArray | int]]:
        """Yields each sorted run, which of the cells it holds, and how many lower impostors it lacks for those."""
        if self._grid[2] == 1:
            return [(self._runs[0], slice(None), 0)]
        with self._lock:
            self._sort_cells(cells)
        run_of = self._run_of[cells]
        holdings = ((index, np.flatnonzero(run_of == index)) for index in np.flatnonzero(np.bincount(run_of)))
        return [(self._runs[index], held, self._lacking[cells[held]]) for index, held in holdings]

    def doubled_wins(self) -> int:
        cells = self._cells_of(self._genuine) if self._grid[2] > 1 else np.zeros(0, np.int32)
        return sum(
            _core.doubled_wins(self._context, self._genuine[held], run) + 2 * int(np.sum(lacking))
            for run, held, lacking in self._by_run(cells)
        )

    def count(self, thresholds: NumpyArray, /) -> NumpyArray:
        counts = np.empty((4, len(thresholds)), np.int64)
        counts[0] = self.genuine - np.searchsorted(self._genuine, thresholds, "right")
        counts[1] = self.genuine - np.searchsorted(self._genuine, thresholds, "left")
        for run, held, lacking in self._by_run(self._cells_of(thresholds)):
            counts[2, held] = self.impostor - lacking - np.searchsorted(run, thresholds[held], "right")
            counts[3, held] = self.impostor - lacking - np.searchsorted(run, thresholds[held], "left")
        return counts

    def at_ranks(self, genuine: bool, ranks: NumpyArray, /) -> tuple[NumpyArray, NumpyArray]:
        if genuine:
            scores = self._genuine[self.genuine - 1 - ranks]
        else:
            scores = np.empty(len(ranks), self._impostor.dtype)
            places = self.impostor - 1 - ranks
            for run, held, lacking in self._by_run(np.searchsorted(self._ends, places, "right")):
                scores[held] = run[places[held] - lacking]
        return scores, self.count(scores)


class CountedRanking:
    """For impostor scores that were counted and never kept. It can answer only at genuine scores."""

    def __init__(self, genuine: NumpyArray, impostor_counts: NumpyArray, impostor: int) -> None:
        """`genuine` ascends; `impostor_counts` are of the intervals that start at `thresholds(genuine)`."""
        self._genuine = genuine
        self._thresholds = self.thresholds(genuine)
        self._from_here = np.cumsum(impostor_counts[::-1])[::-1]
        self.genuine = len(genuine)
        self.impostor = impostor

    @staticmethod
    def thresholds(genuine: NumpyArray) -> NumpyArray:
        both = np.concatenate([genuine, just_above(genuine)])
        both.sort()
        return np.asarray(both[np.append(True, both[1:] != both[:-1])])

    def doubled_wins(self) -> int:
        pieces = np.array_split(self._genuine, self.genuine // _SCORES_AT_ONCE + 1)
        losses = (sum(self.count(piece)[2:].sum(axis=0).tolist()) for piece in pieces)
        return int(2 * self.genuine * self.impostor - sum(losses))

    def count(self, thresholds: NumpyArray, /) -> NumpyArray:
        at = np.searchsorted(self._thresholds, thresholds)
        above, from_here = (
            self.genuine - np.searchsorted(self._genuine, thresholds, side) for side in ("right", "left")
        )
        return np.stack([above, from_here, self._from_here[at + 1], self._from_here[at]])

    def at_ranks(self, genuine: bool, ranks: NumpyArray, /) -> tuple[NumpyArray, NumpyArray]:
        assert genuine
        scores = self._genuine[self.genuine - 1 - ranks]
        return scores, self.count(scores)
