"""Impostor scores at given ranks among all pairs of a labelled set, in bounded memory."""

import math
from dataclasses import replace

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context
from ..errors import InputError
from .search import Comparison

MOST_KEPT = 1 << 24  # deeper ranks are found by counting instead
SAMPLE_STEP = 16
BINS = 1 << 16


def impostors_at_ranks(
    context: Context, comparison: Comparison, impostors: int, ranks: NumpyArray
) -> tuple[NumpyArray, NumpyArray]:
    """The scores at these ranks, 0 being the highest, and how many scores lie above each."""
    depth = int(ranks.max()) + 1
    find = _by_keeping if depth <= MOST_KEPT else _by_counting
    floor = _guess_floor(context, comparison, depth / impostors)
    found = find(context, comparison, ranks, floor) or find(context, comparison, ranks, -1.0)
    assert found is not None  # no score is below -1
    return found


def _guess_floor(context: Context, comparison: Comparison, share: float) -> float:
    """A score that a little more than this share of pairs reach, judged from a sample. It affects only speed."""
    assert comparison.row_labels is not None
    vectors = Vectors(comparison.rows.values[::SAMPLE_STEP], comparison.rows.name)
    labels = np.ascontiguousarray(comparison.row_labels[::SAMPLE_STEP])
    expected = share * vectors.rows * (vectors.rows - 1) / 2
    if not 100 <= expected <= MOST_KEPT / 2:
        return -1.0
    sample = replace(comparison, rows=vectors, columns=vectors, row_labels=labels, column_labels=labels)
    try:
        scores = context.backend.best_pairs(context, sample, int(1.25 * expected + 8 * math.sqrt(expected)), -1.0)[2]
    except InputError:
        return -1.0  # the full pass will name the bad row by its true number
    return float(scores.min(initial=1.0))


def _by_keeping(
    context: Context, comparison: Comparison, ranks: NumpyArray, floor: float
) -> tuple[NumpyArray, NumpyArray] | None:
    depth = int(ranks.max()) + 1
    kept = np.sort(context.backend.best_pairs(context, comparison, depth, floor)[2])
    if len(kept) < depth:
        return None
    scores = kept[depth - 1 - ranks]
    return scores, depth - np.searchsorted(kept, scores, "right")


def _by_counting(
    context: Context, comparison: Comparison, ranks: NumpyArray, floor: float
) -> tuple[NumpyArray, NumpyArray] | None:
    """Narrows each rank's interval of float32 values, a pass at a time, until it holds one value."""
    low, high = np.full(len(ranks), _place_of(floor)), np.full(len(ranks), _place_of(1.0) + 1)
    while True:
        steps = -((low - high) // BINS)
        places = np.unique(np.concatenate([high, *map(np.arange, low, high, steps)]))
        counts = np.empty(len(places), np.int64)
        context.backend.count_scores(context, comparison, _value_at(places), counts)
        from_here = np.cumsum(counts[::-1])[::-1]
        if from_here[0] <= ranks.max():
            return None
        bins = np.searchsorted(-from_here, -ranks) - 1
        low, high = places[bins], places[bins + 1]
        if (high - low == 1).all():
            return _value_at(low), from_here[bins + 1]


def _place_of(value: float) -> int:
    """Numbers the float32 values in order, with zero at 0."""
    return int(math.copysign(int(np.float32(abs(value)).view(np.int32)), value))


def _value_at(places: NumpyArray) -> NumpyArray:
    magnitudes = np.abs(places).astype(np.int32).view(np.float32)
    return np.where(places < 0, -magnitudes, magnitudes)
