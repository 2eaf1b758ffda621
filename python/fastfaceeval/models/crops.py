"""From photos to a batch of a recogniser's input."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..errors import InputError, spell
from .alignment import MIRRORED_ORDER, UNMOVED, WITHOUT_WARP, sampling_maps, target_points, with_margin
from .buffers import Buffers
from .decoding import decode, resized
from .detector import FACE_COLUMNS, Detector
from .photos import Photo
from .preprocessing import Preprocessing
from .recogniser import Recogniser

FACE, NO_FACE, DOUBTFUL_FACE = range(3)
_UNKNOWN = np.full(FACE_COLUMNS, np.nan, np.float32)
_PIXELS_TOGETHER = 100_000


class Face(NamedTuple):
    """`row` is the box, score and points in the photo, with NaN for what is not known."""

    kind: int = FACE
    row: NumpyArray = _UNKNOWN
    points: NumpyArray | None = None  # in the crop, as shares of its sides, if the model takes them


_AS_GIVEN = Face()


class Batch(NamedTuple):
    """Each photo has a row of `points` for each view, and likewise of `images` unless they are packed pixels."""

    images: NumpyArray
    points: NumpyArray | None
    faces: list[Face]


class _Crop(NamedTuple):
    """`affine` takes each pixel of the crop to its place in `pixels`."""

    pixels: NumpyArray
    affine: Sequence[float]
    face: Face


def prepare(
    model: Recogniser,
    photos: Sequence[Photo],
    views: int,
    form: Preprocessing | None = None,
    buffers: Buffers | None = None,
) -> Batch:
    """Gives each photo's plain view and, with two views, its mirror image."""
    form = form or model.preprocessing
    images = (buffers or Buffers()).floats((len(photos), views, *form.shape))
    scaling = form.as_scaling
    faces: list[Face] = []
    for crops in _cacheable_groups(_crops(model, photos, form)):
        pictures, affines, their_faces = zip(*crops, strict=True)
        _core.prepare_inputs(pictures, affines, *scaling, images[len(faces) : len(faces) + len(crops)])
        faces += their_faces
    return Batch(images.reshape(-1, *form.shape), _key_points(model, photos, faces, views), faces)


def prepare_crops(model: Recogniser, photos: Sequence[Photo], views: int) -> Batch:
    """Gives each photo's crop once, as packed pixels, for a GPU to mirror and scale."""
    width, height = model.preprocessing.size
    images = np.empty((len(photos), height, width), np.uint32)
    faces = []
    for crop, out in zip(_crops(model, photos, model.preprocessing), images, strict=True):
        faces.append(crop.face)
        _core.warp_picture(crop.pixels, crop.affine, out)
    return Batch(images, _key_points(model, photos, faces, views), faces)


def _crops(model: Recogniser, photos: Sequence[Photo], form: Preprocessing) -> Iterator[_Crop]:
    given = [photo.landmarks for photo in photos if photo.landmarks is not None]
    maps = iter(sampling_maps(np.array(given), form.size, form.template).tolist() if given else ())
    for photo in photos:
        affine = None if photo.landmarks is None else next(maps)
        yield (_shared_crop if model.shared_crops and photo.key else _crop)(model, form, photo, affine)


def _cacheable_groups(crops: Iterator[_Crop]) -> Iterator[list[_Crop]]:
    """Taking the GIL back costs as much as scaling a crop, so one call takes as many as stay in a core's cache."""
    group = []
    pixels = 0
    for crop in crops:
        group.append(crop)
        pixels += crop.pixels.size
        if pixels >= _PIXELS_TOGETHER:
            yield group
            group = []
            pixels = 0
    if group:
        yield group


def _key_points(model: Recogniser, photos: Sequence[Photo], faces: Sequence[Face], views: int) -> NumpyArray | None:
    if not model.network.takes_points:
        return None
    for photo, face in zip(photos, faces, strict=True):
        if face.points is None or np.isnan(face.points).any():
            raise InputError(
                f"{model.network.name} takes each face's key points, and those of {photo.name} are not known. Give "
                f"{spell('landmarks', ...)}, or a {spell('detector', ..., of='Recogniser')} that finds them; "
                f"with {spell('template', 'none', of='Recogniser')}, aligned crops are not warped again"
            )
    plain = np.array([face.points for face in faces], np.float32)
    mirrored = plain[:, MIRRORED_ORDER]
    mirrored[..., 0] = 1 - mirrored[..., 0]
    return np.stack([plain, mirrored][:views], axis=1).reshape(-1, 5, 2)


def _crop(model: Recogniser, form: Preprocessing, photo: Photo, affine: Sequence[float] | None) -> _Crop:
    """`affine` is that of the photo's own landmarks, if it has any."""
    pixels = decode(photo.content, photo.name)
    kind = FACE
    if photo.landmarks is not None:
        row = np.concatenate([_UNKNOWN[:5] if photo.box is None else photo.box, photo.landmarks.ravel()])
    elif detector := model.detector_for(pixels):
        row = _detect(model, detector, photo, pixels)
        kind = DOUBTFUL_FACE if detector.doubts(row) else FACE
    else:
        return _Crop(fitted(pixels, form, form.resize, photo.name), UNMOVED, _AS_GIVEN)
    is_found = not (math.isnan(row[0]) and math.isnan(row[5]))
    if is_found and form.template in WITHOUT_WARP:
        return _cut_out(pixels, form, Face(kind, row))
    if is_found and math.isnan(row[5]):
        raise InputError(
            f"{model.detector.settings['name'] if model.detector else 'the detector'} gives no landmarks, so it "
            f"cannot align faces. For a model that takes boxes, use {spell('template', 'box', of='Recogniser')}"
        )
    if is_found:
        affine = affine or sampling_maps(row[5:].reshape(5, 2), form.size, form.template).tolist()
    if affine is None or not math.isfinite(affine[0]):
        usual = target_points(form.template, form.size) / form.size
        return _Crop(fitted(pixels, form, "crop", photo.name), UNMOVED, Face(NO_FACE, _UNKNOWN, usual))
    points = _warped_points(row, affine) / form.size if model.network.takes_points else None
    return _Crop(pixels, affine, Face(kind, row, points))


def _warped_points(row: NumpyArray, affine: Sequence[float]) -> NumpyArray:
    matrix = np.reshape(affine, (2, 3))
    return np.linalg.solve(matrix[:, :2], (row[5:].reshape(5, 2) - matrix[:, 2]).T).T


def _cut_out(pixels: NumpyArray, form: Preprocessing, face: Face) -> _Crop:
    """Stretches the face's box, or without a template the whole image."""
    height, width = pixels.shape
    if form.template == "box" and np.isnan(face.row[0]):
        raise InputError(
            f"the template 'box' cuts out a detector's box, and landmarks have none. Give a detector, "
            f"or {spell('template', 'insightface', of='Recogniser')}"
        )
    left, top, right, bottom = (
        with_margin(face.row, (width, height)) if form.template == "box" else (0, 0, width, height)
    )
    points = (face.row[5:].reshape(5, 2) - (left, top)) / (right - left, bottom - top)
    part = np.ascontiguousarray(pixels[top:bottom, left:right])
    return _Crop(fitted(part, form, "stretch", ""), UNMOVED, face._replace(points=points))


def _detect(model: Recogniser, detector: Detector, photo: Photo, pixels: NumpyArray) -> NumpyArray:
    """Models that take crops of different sizes still share the faces."""
    faces = model.shared_crops.faces if model.shared_crops and photo.key else {}
    key = photo.key, detector, model.face
    if key not in faces:
        row = detector.choose(pixels, model.face)
        faces[key] = _UNKNOWN if row is None else row
    return faces[key]


def _shared_crop(model: Recogniser, form: Preprocessing, photo: Photo, affine: Sequence[float] | None) -> _Crop:
    """Keeps only what was warped. To decode a ready crop again costs no more than to store and fetch it."""
    shared = model.shared_crops
    assert shared
    key = photo.key, form.size, form.template, model.detector, model.face, model.network.takes_points
    if found := shared.find(key, form.size):
        return _Crop(found[0], UNMOVED, found[1])
    crop = _crop(model, form, photo, affine)
    if crop.affine is UNMOVED or not shared.takes_more:
        return crop
    warped = np.empty(form.size[::-1], np.uint32)
    _core.warp_picture(crop.pixels, crop.affine, warped)
    shared.keep(key, warped, crop.face)
    return _Crop(warped, UNMOVED, crop.face)


def fitted(pixels: NumpyArray, form: Preprocessing, resize: str | None, name: str) -> NumpyArray:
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
