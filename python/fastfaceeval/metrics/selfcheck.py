"""The comparison with the CPU that a GPU must pass before `auto` will use it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .boxes import box_iou
from .pooling import pool_templates
from .roc import roc
from .search import topk
from .similarity import pair_scores


def first_difference(device: str) -> str | None:
    """The first kernel whose bits differ from the CPU's, if any."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((1100, 72), dtype=np.float32)
    left, right = rng.integers(40, size=(2, 500))
    boxes = np.sort(rng.random((20, 2, 2)), axis=1).reshape(-1, 4)
    checks: dict[str, Callable[[str], Any]] = {
        "search": lambda on: topk(vectors[:8], vectors, 2, device=on),
        "pair scores": lambda on: pair_scores(vectors, left, right, device=on),
        "pooling": lambda on: pool_templates(vectors[:40], left[:40] % 5, device=on)[1],
        "curves": lambda on: roc(scores=vectors[:500, 0], labels=left % 2, device=on).auc,
        "box overlap": lambda on: box_iou(boxes, boxes, device=on),
    }
    return next((name for name, check in checks.items() if not np.array_equal(check(device), check("cpu"))), None)
