"""RetinaFace as biubug6's PyTorch code exports it, and that author's slim and RFB networks."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...arrays import NumpyArray
from ...errors import InputError
from .family import Decoder, Family, Limits, Outputs, passing
from .framing import Framing
from .priors import CENTRE_VARIANCE, LIGHT_ANCHORS, Anchors, are_shares, count_priors, face_scores, priors_at

_ANCHORS: Anchors = {8: (16, 32), 16: (64, 128), 32: (256, 512)}
_SURE_SCORE = 0.9
_FEWEST_NEIGHBOURS = 8
_MOST_MISMATCH = 1.4


def _decoder_for(outputs: Outputs) -> Decoder | None:
    for anchors in (_ANCHORS, LIGHT_ANCHORS):
        count = count_priors(outputs, anchors)
        if sorted(outputs.shapes) == [(count, 2), (count, 4), (count, 10)]:
            return Decoder(partial(_rows, anchors, are_shares(outputs.with_columns(2)[0])), unit=1)
    return None


def _rows(anchors: Anchors, is_shares: bool, outputs: Outputs, least: float) -> Iterator[NumpyArray]:
    (classes,), (boxes,), (points,) = map(outputs.with_columns, (2, 4, 10))
    scores = face_scores(classes.reshape(count_priors(outputs, anchors), 2), is_shares)
    if anchors is _ANCHORS:
        _check_anchors(outputs, passing(scores, _SURE_SCORE), boxes)
    places = passing(scores, least)
    priors = priors_at(places, outputs, anchors)
    yield np.hstack([priors.boxes(boxes[places]), scores[places], priors.points(points[places])])


def _check_anchors(outputs: Outputs, places: NumpyArray, boxes: NumpyArray) -> None:
    """A graph does not record its anchors. But adjoining cells that see one face agree only with the right ones."""
    left = places[np.isin(places + 2, places)]
    if len(left) < _FEWEST_NEIGHBOURS:
        return
    first, second = (priors_at(one, outputs, _ANCHORS) for one in (left, left + 2))
    made_up = (boxes[left, 0] - boxes[left + 2, 0]) * CENTRE_VARIANCE * first.sides[:, 0]
    ratio = np.median(made_up / (second.centres - first.centres)[:, 0])
    if ratio > _MOST_MISMATCH:
        raise InputError(
            f"the detector was trained with anchors about {1 / ratio:.1f} times the size of RetinaFace's, so its "
            "boxes would be wrong. Give its own code as the detector, as file.py:factory"
        )


RETINAFACE = Family(
    "RetinaFace",
    _decoder_for,
    colour="bgr",
    mean=(104, 117, 123),
    std=1,
    framing=Framing(),
    benchmarking=Limits(0.02, 0.4),
    aligning=Limits(0.3, 0.4),
    plus_one=True,
    ignores_declared_size=True,
)
