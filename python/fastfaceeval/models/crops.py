"""From photos to a batch of a recogniser's input."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..errors import InputError, spell
from .alignment import UNMOVED, sampling_maps
from .decoding import decode, resized
from .preprocessing import Preprocessing
from .recogniser import Recogniser

FACE, NO_FACE, DOUBTFUL_FACE = range(3)


class Photo(NamedTuple):
    name: str
    content: bytes | NumpyArray
    landmarks: NumpyArray | None  # NaN where a detector has found no face


def prepare(
    model: Recogniser, photos: Sequence[Photo], views: int, form: Preprocessing | None = None
) -> tuple[NumpyArray, list[int]]:
    """Returns each photo's plain view and, with two views, its mirror image; and what kind of face it has."""
    form = form or model.preprocessing
    inputs = np.empty((len(photos), views, *form.shape), np.float32)
    faces = []
    given = [photo.landmarks for photo in photos if photo.landmarks is not None]
    maps = iter(sampling_maps(np.array(given), form.size).tolist() if given else ())
    for photo, out in zip(photos, inputs, strict=True):
        pixels = decode(photo.content, photo.name)
        affine = None
        doubtful = False
        if photo.landmarks is not None:
            affine = next(maps)
        elif model.detector:
            points, doubtful = model.detector.choose(pixels, model.face)
            affine = None if points is None else sampling_maps(points, form.size).tolist()
        aligned = affine is not None and abs(affine[0]) < np.inf
        missed = not aligned and (affine is not None or model.detector is not None)
        faces.append(NO_FACE if missed else DOUBTFUL_FACE if doubtful else FACE)
        if not aligned:
            pixels = _fitted(pixels, form, "crop" if missed else form.resize, photo.name)
            affine = UNMOVED
        _core.prepare_input(pixels, affine or (), form.colour == "bgr", form.channels_last, form.mean, form.std, out)
    return inputs.reshape(-1, *form.shape), faces


def _fitted(pixels: NumpyArray, form: Preprocessing, resize: str | None, name: str) -> NumpyArray:
    height, width = pixels.shape
    size = form.size
    if (width, height) == size:
        return pixels
    if resize is None:
        raise InputError(
            f"{name}: it is {width} x {height}, but the model takes aligned crops of {size[0]} x {size[1]}. "
            f"Photos need {spell('detector', ..., of='Recogniser')} or {spell('landmarks', ...)}; "
            f"for aligned crops of another size use {spell('resize', 'stretch', 'crop', of='Recogniser')}"
        )
    zoom = min(width / size[0], height / size[1])
    left, top = (max(0, (side - zoom * wanted) / 2) for side, wanted in zip((width, height), size, strict=True))
    return resized(pixels, size, (left, top, width - left, height - top) if resize == "crop" else None)
