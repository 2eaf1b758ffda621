"""The anchor boxes of SSD, from which RetinaFace and Ultra-Light give offsets."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ...arrays import NumpyArray
from .family import Outputs, corners, sigmoid

Anchors: TypeAlias = Mapping[int, Sequence[int]]
"""The sides of the anchors in each cell, by stride."""

LIGHT_ANCHORS: Anchors = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}
CENTRE_VARIANCE = 0.1
_SIDE_VARIANCE = 0.2


class Priors(NamedTuple):
    """Centres and sides in the frame's pixels, as x and y."""

    centres: NumpyArray
    sides: NumpyArray

    def points(self, offsets: NumpyArray) -> NumpyArray:
        count = offsets.shape[1] // 2
        return np.asarray(np.tile(self.centres, count) + offsets * CENTRE_VARIANCE * np.tile(self.sides, count))

    def boxes(self, offsets: NumpyArray) -> NumpyArray:
        return corners(self.points(offsets[:, :2]), self.sides * np.exp(offsets[:, 2:] * _SIDE_VARIANCE))


def count_priors(outputs: Outputs, anchors: Anchors) -> int:
    return sum(len(sides) * outputs.cells([stride]) for stride, sides in anchors.items())


def priors_at(places: NumpyArray, outputs: Outputs, anchors: Anchors, spread: bool = False) -> Priors:
    """`places` ascend. With `spread` the cells divide the frame evenly, where otherwise the last may overhang it."""
    centres = []
    lengths = []
    first = 0
    for stride, sides in anchors.items():
        down, across = outputs.grid(stride)
        end = first + down * across * len(sides)
        cells, kinds = np.divmod(places[(first <= places) & (places < end)] - first, len(sides))
        step = (outputs.width / across, outputs.height / down) if spread else (stride, stride)
        centres.append((np.stack(np.divmod(cells, across)[::-1], axis=1) + 0.5) * step)
        lengths.append(np.array(sides)[kinds])
        first = end
    return Priors(np.concatenate(centres), np.concatenate(lengths)[:, None].repeat(2, axis=1))


def are_shares(classes: NumpyArray) -> bool:
    """Returns whether the scores of background and face have been through a softmax."""
    return bool(np.allclose(classes.sum(axis=1), 1, atol=0.01))


def face_scores(classes: NumpyArray, is_shares: bool) -> NumpyArray:
    return classes[:, 1:] if is_shares else sigmoid(classes[:, 1:] - classes[:, :1])
