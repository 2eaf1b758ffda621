"""The comparison with the CPU that a GPU must pass before `auto` will use it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context
from .box_batch import BoxBatch
from .identification import search_gallery
from .pooling import Pooling, pool_variants
from .roc import build_roc
from .search import ScoreMatrix, nearest
from .similarity import score_pairs

_Check: TypeAlias = Callable[[Context], Any]
_TILE = 256
_GALLERY = 900
# A block keeps its rows in shared memory if they fit. The first always do, the last never, and 512 on some cards.
_DIMENSIONS = 72, 512, 840


def _overlaps(context: Context, boxes: NumpyArray) -> NumpyArray:
    offsets = np.array([0, len(boxes)])
    table = np.empty(len(boxes) ** 2)
    context.backend.box_iou(context, BoxBatch(boxes, boxes, offsets, offsets, plus_one=False), table)
    return table


def _counts(context: Context, matrix: ScoreMatrix, thresholds: NumpyArray) -> NumpyArray:
    counts = np.empty(len(thresholds), np.int64)
    context.backend.count_scores(context, matrix, thresholds, counts)
    return counts


def _ranks(context: Context, matrix: ScoreMatrix, mate_score: float) -> tuple[NumpyArray, NumpyArray]:
    count = matrix.rows.rows
    found = search_gallery(context, matrix.rows, matrix.columns, np.arange(count), np.full(count, mate_score, "f4"))
    return found.ahead, found.best_impostor


def _search_checks(values: NumpyArray) -> dict[str, _Check]:
    """The cut-offs are high enough for the screen to be used, and the probes fill a tile."""
    short, usual, long = (
        ScoreMatrix(Vectors(values[:_TILE, :dim], "probes"), Vectors(values[_TILE:, :dim], "gallery"))
        for dim in _DIMENSIONS
    )
    rare = 2.8 / np.sqrt(_DIMENSIONS)  # one score in 400 is above these
    return {
        "search": lambda on: nearest(on, short, 2),
        "ranks": lambda on: _ranks(on, short, rare[0]),
        "counts": lambda on: _counts(on, short, np.array([1, 1.2], np.float32) * np.float32(rare[0])),
        "search in 512 dimensions": lambda on: on.backend.pairs_in_range(on, usual, rare[1], 1 << 20),
        "search in long vectors": lambda on: on.backend.pairs_in_range(on, long, rare[2], 1 << 20),
    }


def first_difference(gpu: Context) -> str | None:
    """Returns the first kernel whose bits differ from the CPU's, if any."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((_TILE + _GALLERY, max(_DIMENSIONS)), dtype=np.float32)
    left, right = rng.integers(40, size=(2, 500))
    boxes = np.sort(rng.random((20, 2, 2)), axis=1).reshape(-1, 4)
    images = Vectors(values[:40, : _DIMENSIONS[1]], "images")
    plain = Pooling(flip=False, normalize=False, detector_score=False)
    checks = _search_checks(values) | {
        "pair scores": lambda on: score_pairs(on, images, left, right),
        "pooling": lambda on: pool_variants(on, images, None, left[:40] % 5, None, None, [plain])[1],
        "curves": lambda on: build_roc(on, values[:500, 0], left % 2).auc,
        "box overlap": lambda on: _overlaps(on, boxes),
    }
    cpu = Context(gpu.threads)
    return next((name for name, check in checks.items() if not np.array_equal(check(gpu), check(cpu))), None)
