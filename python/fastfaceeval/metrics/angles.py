"""ArcFace's angle statistics of labelled embeddings."""

import numpy as np

from ..arrays import NumpyArray, Vectors, to_numpy
from ..context import Context
from .pooling import Pooling, pool_variants
from .search import ScoreMatrix, nearest

_ROWS_TOGETHER = 1 << 14


def degrees(cosines: NumpyArray) -> NumpyArray:
    return np.asarray(np.degrees(np.arccos(np.clip(cosines, -1, 1))))


def identity_angles(context: Context, vectors: Vectors, people: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Returns the angles from each image to its identity's centre, if it has several; and from each centre to
    the nearest other.
    """
    ids, pooled = pool_variants(context, vectors, None, people, None, None, [Pooling(False, True, False)])
    centres = to_numpy(pooled[0], "centres")
    owners = np.searchsorted(ids, people)
    within = np.empty(len(people))
    for first in range(0, len(people), _ROWS_TOGETHER):
        part = slice(first, first + _ROWS_TOGETHER)
        rows = to_numpy(vectors.values[part], vectors.name).astype(np.float32, copy=False)
        within[part] = np.einsum("ij,ij->i", rows, centres[owners[part]]) / np.linalg.norm(rows, axis=1)
    side = Vectors(centres, "the identities' centres")
    numbers = np.arange(len(ids), dtype=np.int32)
    between = (
        nearest(context, ScoreMatrix(side, side, False, numbers, numbers), 1)[0][:, 0] if len(ids) > 1 else np.zeros(0)
    )
    return degrees(within[np.bincount(owners)[owners] > 1]), degrees(between)
