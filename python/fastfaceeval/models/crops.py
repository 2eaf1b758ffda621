"""From photos to a batch of a recogniser's input."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..errors import InputError, spell
from .alignment import UNMOVED, sampling_maps
from .decoding import decode, resized
from .detector import Detector
from .preprocessing import Preprocessing
from .recogniser import Recogniser

FACE, NO_FACE, DOUBTFUL_FACE = range(3)


class Photo(NamedTuple):
    name: str
    content: bytes | NumpyArray
    landmarks: NumpyArray | None  # NaN where a detector has found no face
    key: bytes = b""  # equal for equal content and landmarks


class _Face(NamedTuple):
    """`affine` takes each pixel of the crop to its place in `pixels`."""

    pixels: NumpyArray
    affine: Sequence[float]
    kind: int


def prepare(
    model: Recogniser, photos: Sequence[Photo], views: int, form: Preprocessing | None = None
) -> tuple[NumpyArray, list[int]]:
    """Returns each photo's plain view and, with two views, its mirror image; and what kind of face it has."""
    form = form or model.preprocessing
    inputs = np.empty((len(photos), views, *form.shape), np.float32)
    kinds = []
    given = [photo.landmarks for photo in photos if photo.landmarks is not None]
    maps = iter(sampling_maps(np.array(given), form.size).tolist() if given else ())
    for photo, out in zip(photos, inputs, strict=True):
        affine = None if photo.landmarks is None else next(maps)
        face = (_shared_face if model.shared_crops and photo.key else _find_face)(model, form, photo, affine)
        kinds.append(face.kind)
        _core.prepare_input(
            face.pixels, face.affine, form.colour == "bgr", form.channels_last, form.mean, form.std, out
        )
    return inputs.reshape(-1, *form.shape), kinds


def _find_face(model: Recogniser, form: Preprocessing, photo: Photo, affine: Sequence[float] | None) -> _Face:
    pixels = decode(photo.content, photo.name)
    doubtful = False
    if affine is None and model.detector:
        points, doubtful = _detect(model, model.detector, photo, pixels)
        affine = None if points is None else sampling_maps(points, form.size).tolist()
    if affine is not None and abs(affine[0]) < np.inf:
        return _Face(pixels, affine, DOUBTFUL_FACE if doubtful else FACE)
    missed = affine is not None or model.detector is not None
    fitted = _fitted(pixels, form, "crop" if missed else form.resize, photo.name)
    return _Face(fitted, UNMOVED, NO_FACE if missed else FACE)


def _detect(model: Recogniser, detector: Detector, photo: Photo, pixels: NumpyArray) -> tuple[NumpyArray | None, bool]:
    """Models that take crops of different sizes still share the faces."""
    if model.shared_crops is None or not photo.key:
        return detector.choose(pixels, model.face)
    faces = model.shared_crops.faces
    key = photo.key, detector, model.face
    if key not in faces:
        points, doubtful = detector.choose(pixels, model.face)
        faces[key] = None if points is None else points.copy(), doubtful
    return faces[key]


def _shared_face(model: Recogniser, form: Preprocessing, photo: Photo, affine: Sequence[float] | None) -> _Face:
    """Keeps only what was aligned. To decode a ready crop again costs no more than to store and fetch it."""
    shared = model.shared_crops
    assert shared
    key = photo.key, form.size, model.detector, model.face
    if found := shared.find(key, form.size):
        return _Face(found[0], UNMOVED, found[1])
    face = _find_face(model, form, photo, affine)
    if face.affine is UNMOVED or not shared.takes_more:
        return face
    # The warp rounds to whole pixel values, so the crop gives the same input as the photo.
    width, height = form.size
    values = np.empty((1, height, width, 3), np.float32)
    _core.prepare_input(face.pixels, face.affine, False, True, (0, 0, 0), (1, 1, 1), values)
    crop = np.zeros((height, width, 4), np.uint8)
    crop[..., :3] = values[0]
    shared.keep(key, crop, face.kind)
    return _Face(crop.view(np.uint32)[..., 0], UNMOVED, face.kind)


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
