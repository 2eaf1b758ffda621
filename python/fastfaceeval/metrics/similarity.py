"""Scores of listed pairs."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from ..arrays import Array, NumpyArray, Vectors, contiguous, empty, gpu_of, integers, type_name
from ..context import Context
from ..errors import InputError

# What a pair scores if one of its images has no embedding: less than any cosine, so it matches nothing.
FAILED_COSINE = float(np.nextafter(np.float32(-1), np.float32(-2)))


def score_pairs(context: Context, vectors: Vectors, left: Array, right: Array) -> Array:
    left = integers(left, "left", context)
    right = integers(right, "right", context)
    if len(left) != len(right):
        raise InputError(f"left lists {len(left)} rows but right lists {len(right)}")
    dtype = "int32" if type_name(left) == type_name(right) == "int32" else "int64"
    scores = empty((len(left),), "float32", vectors.values, left, right)
    context.backend.pair_scores(
        context.during("Scoring pairs"), vectors, contiguous(left, dtype), contiguous(right, dtype), scores
    )
    return scores


def euclidean_scores(context: Context, vectors: Vectors, left: NumpyArray, right: NumpyArray) -> NumpyArray:
    """Returns each pair's distance, negated so that higher means more alike."""
    scores = np.empty(len(left), np.float32)
    _core.euclidean_scores(
        Context(context.threads), vectors, contiguous(left, "int64"), contiguous(right, "int64"), scores
    )
    return scores


def failed_score(sets: Sequence[Vectors], euclidean: bool, threshold: float | None) -> float:
    """Returns a score that is below that of every pair of these vectors, and that the threshold rejects."""
    if not euclidean:
        return FAILED_COSINE
    longest = max(np.einsum("ij,ij->i", one.values, one.values, dtype=np.float64).max(initial=0) for one in sets) ** 0.5
    return float(np.float32(-1.01 * max(2 * longest, threshold or 0)))


def check_rows(context: Context, vectors: Vectors) -> None:
    """Refuses an unusable row by its number in the whole matrix, before work on parts of it could misnumber it."""
    rows = np.arange(vectors.rows, dtype=np.int32)
    score_pairs(context if gpu_of(vectors.values) is not None else Context(context.threads), vectors, rows, rows)
