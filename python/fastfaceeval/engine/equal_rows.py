"""Finds the rows of labelled sets whose vectors are equal. `copies.py` decides what that means."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import NumpyArray, quotient, to_numpy
from ..context import Context
from ..metrics.genuine import GenuinePairs
from .labelled import Faces

# One photo's unit vector moves this far from batch to batch.
TOLERANCE = 1e-5
# It moves further in another precision, by at most this share of the distance between different photos.
_ROUNDING = 2e-3
LEAST_COSINE_OF_COPIES = 1 - 2e-5
FEWEST_TELLING_DIMENSIONS = 32  # coarse vectors of fewer are equal by chance
_UNSHARED_FOR_A_SHARED = 4  # so that one blank frame under many people excuses few copies
_KEY_DIMENSIONS = 8
_TOGETHER = 1 << 14

Pairs = tuple[NumpyArray, NumpyArray]


def as_pairs(pairs: Sequence[tuple[int, int]]) -> Pairs:
    table = np.array(pairs, int).reshape(-1, 2)
    return table[:, 0], table[:, 1]


def usable_rows(faces: Faces) -> NumpyArray:
    """Returns the rows that have both a vector and a label."""
    return np.flatnonzero((faces.slots >= 0) & (faces.people >= 0))


def _unit_rows(faces: Faces, rows: NumpyArray, dimensions: int | None = None) -> NumpyArray:
    slots = faces.slots[rows].astype(np.int64)
    values = to_numpy(faces.vectors.values[:, :dimensions][slots], faces.vectors.name).astype(np.float64)
    return np.asarray(quotient(values, np.linalg.norm(values, axis=1, keepdims=True), 1e-300))


def tolerance_for(faces: Faces, share: float) -> float:
    """Returns that share of the usual distance between the set's rows, which is small for a poor model."""
    rows = faces.rows_with_vectors
    some = _unit_rows(faces, rows[:: len(rows) // 64 + 1])
    usual = np.median(np.linalg.norm(some - np.roll(some, len(some) // 2, axis=0), axis=1)) if len(some) > 1 else 1
    return max(share * float(usual), TOLERANCE)


def are_equal(first: Faces, rows: NumpyArray, second: Faces, columns: NumpyArray, tolerance: float) -> NumpyArray:
    """Returns whether each pair of rows is equal but for length and rounding. Two failures are equal."""
    mine = first.slots[rows] >= 0
    theirs = second.slots[columns] >= 0
    equal = ~mine & ~theirs
    both = np.flatnonzero(mine & theirs)
    for start in range(0, len(both), _TOGETHER):
        some = both[start : start + _TOGETHER]
        gaps = _unit_rows(first, rows[some]) - _unit_rows(second, columns[some])
        equal[some] = np.linalg.norm(gaps, axis=1) < tolerance
    return np.asarray(equal)


def _keys(faces: Faces, rows: NumpyArray) -> NumpyArray:
    """Returns a number for each row that is nearly the same for equal vectors."""
    start = _unit_rows(faces, rows, _KEY_DIMENSIONS)
    return np.asarray(start @ np.sin(np.arange(1, start.shape[1] + 1)))


def runs_of_equals(sets: Sequence[Faces], rows: Sequence[NumpyArray], by_person: bool) -> list[NumpyArray]:
    """Numbers the given rows of one or two sets, so that equal vectors have equal numbers."""
    sides = np.repeat(np.arange(len(sets)), list(map(len, rows)))
    every_row = np.concatenate(rows)
    keys = np.concatenate(list(map(_keys, sets, rows)))
    people = np.concatenate([one.people[some] * by_person for one, some in zip(sets, rows, strict=True)])
    order = np.lexsort((keys, people))
    continues = np.zeros(len(order), bool)
    close = np.flatnonzero((np.diff(people[order]) == 0) & (np.diff(keys[order]) < 100 * TOLERANCE))
    for mine, first in enumerate(sets):
        for theirs, second in enumerate(sets):
            at = close[(sides[order[close]] == mine) & (sides[order[close + 1]] == theirs)]
            continues[at + 1] = are_equal(first, every_row[order[at]], second, every_row[order[at + 1]], TOLERANCE)
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.cumsum(~continues)
    return np.split(numbers, np.cumsum(list(map(len, rows)))[:-1])


def equal_mates(context: Context, first: Faces, second: Faces) -> Pairs:
    """Returns the genuine pairs between two sets whose vectors are equal but for length and precision."""
    mine = first.usable
    theirs = second.usable
    mates = GenuinePairs.between(mine.people, theirs.people)
    close = np.flatnonzero(mates.scores(context, mine.vectors, theirs.vectors) > LEAST_COSINE_OF_COPIES)
    slots, other_slots = mates.rows_of(close)
    rows = first.rows_with_vectors[slots]
    columns = second.rows_with_vectors[other_slots]
    share = _ROUNDING if first.vectors.dim >= FEWEST_TELLING_DIMENSIONS else 0
    equal = are_equal(first, rows, second, columns, tolerance_for(first, share))
    return rows[equal], columns[equal]


def _first_two_values(faces: Faces) -> NumpyArray:
    values = to_numpy(faces.vectors.values[:, :2], faces.vectors.name)
    return np.ascontiguousarray(values, np.float32).view(np.int64).ravel()


def _contents(faces: Faces, slots: NumpyArray) -> Iterator[tuple[bytes, int]]:
    rows = faces.rows_with_vectors
    for start in range(0, len(slots), _TOGETHER):
        some = slots[start : start + _TOGETHER]
        values = to_numpy(faces.vectors.values[some], faces.vectors.name).astype(np.float32)
        yield from zip(map(bytes, values), rows[some].tolist(), strict=True)


def identical_rows(first: Faces, second: Faces) -> Pairs:
    """Pairs each row of a large second set with a row of the first that has the very same values, if there is one."""
    mine = _first_two_values(first)
    theirs = _first_two_values(second)
    candidates = np.flatnonzero(np.isin(theirs, mine))
    row_of = dict(_contents(first, np.flatnonzero(np.isin(mine, theirs[candidates]))))
    return as_pairs([(row_of[values], row) for values, row in _contents(second, candidates) if values in row_of])


def _is_coarse(faces: Faces, row: int) -> bool:
    """Returns whether the row is like a one-hot vector, which many images have."""
    values = np.abs(_unit_rows(faces, np.array([row])))
    return len(np.unique(values)) < 3 and int(np.count_nonzero(values)) < FEWEST_TELLING_DIMENSIONS


def are_coincidences(sets: Sequence[Faces], suspects: NumpyArray) -> bool:
    """Vectors that are often equal by chance are equal across people too. `suspects` are rows of the first set."""
    if _is_coarse(sets[0], suspects[0]):
        return True
    rows = [one.rows_with_vectors for one in sets]
    runs = runs_of_equals(sets, rows, False)
    people = np.concatenate([one.people[some] for one, some in zip(sets, rows, strict=True)])
    run_of_each_owner = np.unique(np.column_stack([np.concatenate(runs), people]), axis=0)[:, 0]
    shared = np.unique(run_of_each_owner[1:][np.diff(run_of_each_owner) == 0])
    unshared = np.setdiff1d(runs[0][sets[0].slots[suspects]], shared)
    return len(unshared) <= _UNSHARED_FOR_A_SHARED * len(shared)
