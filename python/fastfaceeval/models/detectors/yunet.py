"""YuNet, from its 2023 release on."""

from collections.abc import Iterator

import numpy as np

from ...arrays import NumpyArray
from .family import Decoder, Family, Limits, Outputs, corners, passing_cells
from .framing import Framing


def _rows(outputs: Outputs, least: float) -> Iterator[NumpyArray]:
    named = outputs.named
    for stride in (8, 16, 32):
        scores = named[f"cls_{stride}"] * named[f"obj_{stride}"]
        places, cells = passing_cells(scores, least, outputs.grid(stride))
        box = named[f"bbox_{stride}"][places]
        points = (np.tile(cells, 5) + named[f"kps_{stride}"][places]) * stride
        yield np.hstack([corners((cells + box[:, :2]) * stride, np.exp(box[:, 2:]) * stride), scores[places], points])


YUNET = Family(
    "YuNet",
    lambda outputs: Decoder(_rows) if "cls_8" in outputs.named else None,
    colour="bgr",
    mean=(0, 0, 0),
    std=1,
    framing=Framing(),
    benchmarking=Limits(0.02, 0.45),
    aligning=Limits(0.09, 0.3),
    ignores_declared_size=True,
)
