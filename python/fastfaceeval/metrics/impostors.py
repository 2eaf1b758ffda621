"""Impostor scores at given ranks among all pairs of a labelled set, in bounded memory."""

import math

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context
from ..errors import InputError
from .search import ScoreMatrix

MOST_KEPT = 1 << 24  # deeper ranks are found by counting instead
SAMPLE_STEP = 16
BINS = 1 << 16
THRESHOLDS_AT_ONCE = 1 << 22  # each thread keeps a count for each


def best_impostors(context: Context, matrix: ScoreMatrix, count: int) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
    """Returns the rows, columns and scores of the highest pairs, in no order; fewer if there are no more."""
    floor = _guess_floor(context, matrix, count)
    found = context.backend.best_pairs(context, matrix, count, floor)
    lowest = matrix.score_range[0]
    if floor > lowest and len(found[2]) < count:
        return context.backend.best_pairs(context, matrix, count, lowest)
    return found


def impostors_at_ranks(context: Context, matrix: ScoreMatrix, ranks: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Returns the scores at these ranks, 0 being the highest, and how many lie above each.

    It takes two or three passes.
    """
    floor = _guess_floor(context, matrix, int(ranks.max()) + 1)
    lowest = matrix.score_range[0]
    found = _by_counting(context, matrix, ranks, floor) or _by_counting(context, matrix, ranks, lowest)
    assert found is not None
    return found


def count_impostors(context: Context, matrix: ScoreMatrix, thresholds: NumpyArray) -> NumpyArray:
    """Returns how many scores lie from each of the ascending thresholds up to the next."""
    counts = np.empty(len(thresholds), np.int64)
    for first in range(0, len(thresholds), THRESHOLDS_AT_ONCE):
        # The extra threshold ends the last interval, and the next pass counts its own.
        some = slice(first, first + THRESHOLDS_AT_ONCE + 1)
        context.backend.count_scores(context, matrix, thresholds[some], counts[some])
    return counts


def deep_enough(rank: int) -> int:
    """Returns how many scores to keep for a bootstrap, whose draws may leave out the people behind many of the
    highest scores.
    """
    return 3 * rank + 300 if rank < 100_000 else rank * 13 // 10 + 170_300


def among_highest(scores: NumpyArray, ranks: NumpyArray, failed_score: float) -> tuple[NumpyArray, NumpyArray]:
    """Works as `impostors_at_ranks` does, from scores that include all the highest.

    A rank beyond all scores is that of a failed pair.
    """
    ascending = np.sort(np.append(scores, np.float32(failed_score)))
    found = ascending[np.maximum(len(ascending) - 1 - ranks, 0)]
    return found, len(ascending) - np.searchsorted(ascending, found, "right")


def _guess_floor(context: Context, matrix: ScoreMatrix, count: int) -> float:
    """Returns a score that a little more than `count` pairs reach, judged from a sample. It affects only speed."""
    expected = count / SAMPLE_STEP**2
    lowest = matrix.score_range[0]
    if not 100 <= expected <= MOST_KEPT / 2:
        return lowest
    rows, columns = (Vectors(side.values[::SAMPLE_STEP], side.name) for side in (matrix.rows, matrix.columns))
    labels = (None if one is None else one[::SAMPLE_STEP].copy() for one in (matrix.row_labels, matrix.column_labels))
    sample = ScoreMatrix(rows, columns, matrix.upper_triangle, next(labels), next(labels), matrix.euclidean)
    wanted = int(1.25 * expected + 8 * math.sqrt(expected))
    try:
        scores = context.backend.best_pairs(context, sample, wanted, lowest)[2]
    except InputError:
        return lowest  # the full pass will name the bad row by its true number
    return float(scores.min()) if len(scores) == wanted else lowest


def _by_counting(
    context: Context, matrix: ScoreMatrix, ranks: NumpyArray, floor: float
) -> tuple[NumpyArray, NumpyArray] | None:
    """Narrows each rank's interval of float32 values, a pass at a time, until it holds one value."""
    low = np.full(len(ranks), _place_of(floor))
    high = np.full(len(ranks), _place_of(matrix.score_range[1]) + 1)
    while True:
        steps = -((low - high) // BINS)
        places = np.unique(np.concatenate([high, *map(np.arange, low, high, steps)]))
        from_here = np.cumsum(count_impostors(context, matrix, _value_at(places))[::-1])[::-1]
        if from_here[0] <= ranks.max():
            return None
        bins = np.searchsorted(-from_here, -ranks) - 1
        low = places[bins]
        high = places[bins + 1]
        if (high - low == 1).all():
            return _value_at(low), from_here[bins + 1]


def _place_of(value: float) -> int:
    """Numbers the float32 values in order, with zero at 0."""
    return int(math.copysign(int(np.float32(abs(value)).view(np.int32)), value))


def _value_at(places: NumpyArray) -> NumpyArray:
    magnitudes = np.abs(places).astype(np.int32).view(np.float32)
    return np.where(places < 0, -magnitudes, magnitudes)
