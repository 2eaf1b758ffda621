"""The comparison with the CPU that a GPU must pass before `auto` will use it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context
from .box_batch import BoxBatch
from .pooling import Pooling, pool_variants
from .roc import build_roc
from .search import ScoreMatrix, nearest
from .similarity import score_pairs


def _overlaps(context: Context, boxes: NumpyArray) -> NumpyArray:
    offsets = np.array([0, len(boxes)])
    table = np.empty(len(boxes) ** 2)
    context.backend.box_iou(context, BoxBatch(boxes, boxes, offsets, offsets, plus_one=False), table)
    return table


def first_difference(gpu: Context) -> str | None:
    """Returns the first kernel whose bits differ from the CPU's, if any."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((1100, 72), dtype=np.float32)
    left, right = rng.integers(40, size=(2, 500))
    boxes = np.sort(rng.random((20, 2, 2)), axis=1).reshape(-1, 4)
    vectors = Vectors(values, "vectors")
    probes = Vectors(values[:8], "probes")
    images = Vectors(values[:40], "images")
    plain = Pooling(flip=False, normalize=False, detector_score=False)
    checks: dict[str, Callable[[Context], Any]] = {
        "search": lambda on: nearest(on, ScoreMatrix(probes, vectors), 2),
        "pair scores": lambda on: score_pairs(on, vectors, left, right),
        "pooling": lambda on: pool_variants(on, images, None, left[:40] % 5, None, None, [plain])[1],
        "curves": lambda on: build_roc(on, values[:500, 0], left % 2).auc,
        "box overlap": lambda on: _overlaps(on, boxes),
    }
    cpu = Context(gpu.threads)
    return next((name for name, check in checks.items() if not np.array_equal(check(gpu), check(cpu))), None)
