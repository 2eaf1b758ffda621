"""The Ultra-Light detector, with or without its decoding in the graph. It gives no points."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...arrays import NumpyArray
from .family import Decoder, Family, Limits, Outputs, passing
from .framing import Framing
from .priors import LIGHT_ANCHORS, are_shares, count_priors, face_scores, priors_at


def _decoder_for(outputs: Outputs) -> Decoder | None:
    count = count_priors(outputs, LIGHT_ANCHORS)
    if sorted(outputs.shapes) != [(count, 2), (count, 4)]:
        return None
    (classes,), (boxes,) = map(outputs.with_columns, (2, 4))
    # Decoded boxes are shares of the frame, and lie about their anchors. Offsets lie about zero.
    centres = priors_at(np.arange(count), outputs, LIGHT_ANCHORS, spread=True).centres / (outputs.width, outputs.height)
    is_decoded = np.median(abs((boxes[:, :2] + boxes[:, 2:]) / 2 - centres)) < 0.1
    return Decoder(partial(_rows, are_shares(classes), bool(is_decoded)), unit=1)


def _rows(is_shares: bool, is_decoded: bool, outputs: Outputs, least: float) -> Iterator[NumpyArray]:
    (classes,), (boxes,) = map(outputs.with_columns, (2, 4))
    scores = face_scores(classes, is_shares)
    places = passing(scores, least)
    size = np.array([outputs.width, outputs.height])
    if is_decoded:
        yield np.hstack([boxes[places] * np.tile(size, 2), scores[places]])
        return
    priors = priors_at(places, outputs, LIGHT_ANCHORS, spread=True)
    yield np.hstack([priors._replace(sides=np.minimum(priors.sides, size)).boxes(boxes[places]), scores[places]])


ULTRALIGHT = Family(
    "Ultra-Light",
    _decoder_for,
    colour="rgb",
    mean=(127, 127, 127),
    std=128,
    framing=Framing(usual_size=(320, 240), stretches=True),
    benchmarking=Limits(0.1, 0.3, candidates=800, faces=400),
    aligning=Limits(0.5, 0.3),
)
