"""Notices images that have the model's size, but are no aligned crops."""

from collections.abc import Sequence

import numpy as np

from ..arrays import NumpyArray, quotient
from ..errors import spell
from .alignment import WITHOUT_WARP, target_points
from .crops import fitted
from .decoding import as_rgb, decode
from .photos import Photo
from .preprocessing import PUBLISHED
from .recogniser import Recogniser

SAMPLE = 48
_FEWEST = 16
_SMALLEST_SIDE = 64
_LEAST_CONTRAST = 0.08  # aligned faces have about 1, those in full profile 0.15, and whole photos less than 0
# These are often given a detector's box, or any picture.
_NOT_ONLY_FOR_CROPS = ("facenet", PUBLISHED)


def notes(model: Recogniser, photos: Sequence[Photo]) -> list[str]:
    """`photos` are a sample of different images, which a model has been given."""
    form = model.preprocessing
    is_judged = form.template not in WITHOUT_WARP and form.preset not in _NOT_ONLY_FOR_CROPS
    if model.chosen_detector or model.network.takes_photos or not is_judged or min(form.size) < _SMALLEST_SIDE:
        return []
    pictures = (decode(photo.content, photo.name) for photo in photos if photo.landmarks is None)
    crops = [fitted(one, form, form.resize, "") for one in pictures if not model.detector_for(one)]
    eyes = target_points(form.template, form.size)[:2]
    if len(crops) < _FEWEST or eye_contrast([as_rgb(crop) for crop in crops], eyes) > _LEAST_CONTRAST:
        return []
    return [
        f"The images do not look aligned: the average of {len(crops)} of them shows no eyes where the model expects "
        f"them. Unaligned photos give far worse figures. If they are not aligned crops, use "
        f"{spell('detector', ..., of='Recogniser')} or {spell('landmarks', ...)}."
    ]


def eye_contrast(crops: Sequence[NumpyArray], eyes: NumpyArray) -> float:
    """Returns how much darker the eyes are than the forehead and the cheeks, in each crop's standard deviations."""
    greys = np.array([crop.mean(axis=2) for crop in crops])
    deviations = greys.std(axis=(1, 2), keepdims=True)
    average = quotient(greys, deviations).mean(axis=0)
    apart = eyes[1, 0] - eyes[0, 0]

    def brightness(x: float, y: float) -> float:
        left, top = np.clip(np.rint([x - apart / 6, y - apart / 12]), 0, np.array(average.shape[::-1]) - 1).astype(int)
        return float(average[top : top + round(apart / 6) + 1, left : left + round(apart / 3) + 1].mean())

    def contrast(x: float, y: float) -> float:
        return (brightness(x, y - 0.6 * apart) + brightness(x, y + 0.4 * apart)) / 2 - brightness(x, y)

    return min(contrast(x, y) for x, y in eyes)
