"""ArcFace's angle statistics of labelled embeddings."""

import math

import numpy as np

from ..arrays import NumpyArray, Vectors, to_numpy
from ..context import Context
from .pooling import Pooling, pool_variants
from .search import ScoreMatrix, nearest

_PAIRS_ALWAYS_ALLOWED = 20_000**2
_ROWS_TOGETHER = 1 << 14


def degrees(cosines: NumpyArray) -> NumpyArray:
    angles = np.asarray(np.clip(cosines, -1, 1))
    return np.asarray(np.degrees(np.arccos(angles, out=angles), out=angles))


def identity_angles(
    context: Context, vectors: Vectors, people: NumpyArray, pairs: int
) -> tuple[NumpyArray, NumpyArray]:
    """Returns the angles from each image to its identity's centre, if it has several; and from each centre to
    the nearest other. If that would be far more work than the run's own `pairs`, evenly spread centres stand for all.
    """
    ids, pooled = pool_variants(context, vectors, None, people, None, None, [Pooling(False, True, False)])
    centres = to_numpy(pooled[0], "centres")
    owners = np.searchsorted(ids, people)
    within = np.empty(len(people))
    for first in range(0, len(people), _ROWS_TOGETHER):
        part = slice(first, first + _ROWS_TOGETHER)
        rows = to_numpy(vectors.values[part], vectors.name).astype(np.float32, copy=False)
        within[part] = np.einsum("ij,ij->i", rows, centres[owners[part]]) / np.linalg.norm(rows, axis=1)
    numbers = np.arange(len(ids), dtype=np.int32)
    step = math.ceil(len(ids) ** 2 / max(2 * pairs, _PAIRS_ALWAYS_ALLOWED))
    sides = (Vectors(one, "the identities' centres") for one in (centres[::step], centres))
    matrix = ScoreMatrix(next(sides), next(sides), False, numbers[::step].copy(), numbers)
    between = nearest(context, matrix, 1)[0][:, 0] if len(ids) > 1 else np.zeros(0)
    return degrees(within[np.bincount(owners)[owners] > 1]), degrees(between)
