"""The genuine pairs of labelled sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import _core
from ..arrays import NumpyArray, Vectors, joined, to_numpy
from ..context import Context
from ..errors import InputError
from .similarity import euclidean_scores, score_pairs

BATCH = 1 << 22
BATCH_ROWS = 1 << 15
MOST_PAIRS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class GenuinePairs:
    """Row `left[i]` is paired with the `counts[i]` rows from `right[starts[i]]` on. Pairs count in that order."""

    left: NumpyArray
    starts: NumpyArray
    counts: NumpyArray
    right: NumpyArray

    @classmethod
    def within(cls, context: Context, people: NumpyArray) -> "GenuinePairs":
        _, offsets, order = _core.group_rows(context, people.astype(np.int64))
        starts = np.arange(1, len(order) + 1)
        return cls(order, starts, np.repeat(offsets[1:], np.diff(offsets)) - starts, order)

    @classmethod
    def between(cls, people: NumpyArray, others: NumpyArray) -> "GenuinePairs":
        order = np.argsort(others, kind="stable").astype(np.int32)
        starts, ends = (np.searchsorted(others[order], people, side) for side in ("left", "right"))
        return cls(np.arange(len(people), dtype=np.int32), starts, ends - starts, order)

    @classmethod
    def listed(cls, left: NumpyArray, right: NumpyArray) -> "GenuinePairs":
        return cls(left, np.arange(len(left)), np.ones(len(left), np.int64), right)

    def without(self, left: NumpyArray, right: NumpyArray) -> "GenuinePairs":
        """Leaves out these pairs of rows."""
        if len(left) == 0:
            return self
        rows, columns = self.all_rows()
        kept = ~np.isin(rows.astype(np.int64) << 32 | columns, left.astype(np.int64) << 32 | right)
        ends = np.concatenate([[0], np.cumsum(kept)])[self.offsets]
        return GenuinePairs(self.left, ends[:-1], np.diff(ends), columns[kept])

    def all_rows(self) -> tuple[NumpyArray, NumpyArray]:
        self._check_count()
        return self._rows_between(0, len(self.left))

    def _check_count(self) -> None:
        if (count := self.counts.sum()) > MOST_PAIRS:
            raise InputError(f"the labels give {count:,} genuine pairs, and the limit is {MOST_PAIRS:,}")

    @cached_property
    def offsets(self) -> NumpyArray:
        return np.concatenate([[0], np.cumsum(self.counts)])

    def rows_of(self, numbers: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        offsets = self.offsets
        owner = np.searchsorted(offsets, numbers, "right") - 1
        return self.left[owner], self.right[self.starts[owner] + numbers - offsets[owner]]

    def _rows_between(self, first: int, last: int) -> tuple[NumpyArray, NumpyArray]:
        """Returns the pairs of these entries of `left`."""
        counts = self.counts[first:last]
        places = np.repeat(self.starts[first:last] - (self.offsets[first:last] - self.offsets[first]), counts)
        places += np.arange(len(places))
        return np.repeat(self.left[first:last], counts), self.right[places]

    def _batches(self, most_rows: int) -> Iterator[tuple[NumpyArray, NumpyArray]]:
        offsets = self.offsets
        first = 0
        self._check_count()
        while offsets[first] < offsets[-1]:
            last = min(int(np.searchsorted(offsets, offsets[first] + BATCH)), first + most_rows, len(self.left))
            yield self._rows_between(first, last)
            first = last

    def scores(
        self, context: Context, rows: Vectors, columns: Vectors | None = None, euclidean: bool = False
    ) -> NumpyArray:
        """Both sides are in `rows` unless there are `columns`."""
        found = [np.zeros(0, np.float32)]
        score = euclidean_scores if euclidean else score_pairs
        for left, right in self._batches(len(self.left) if columns is None else BATCH_ROWS):
            vectors = rows
            if columns is not None:  # the kernel takes one matrix, so the rows in use are brought together
                (mine, left), (theirs, right) = _renumbered(left, rows.rows), _renumbered(right, columns.rows)
                vectors = Vectors(joined(rows.values[mine], columns.values[theirs]), rows.name)
                right = right + len(mine)
            found.append(to_numpy(score(context, vectors, left, right), "scores"))
        return np.concatenate(found)


def _renumbered(listed: NumpyArray, rows: int) -> tuple[NumpyArray, NumpyArray]:
    """Returns the rows that are listed, ascending, and each entry's place among them."""
    if rows > 16 * len(listed):
        return np.unique(listed, return_inverse=True)
    is_listed = np.zeros(rows, bool)
    is_listed[listed] = True
    places = np.cumsum(is_listed, dtype=np.int32) - 1
    return np.flatnonzero(is_listed), places[listed]
