"""Where a face is put in a model's input."""

from typing import Any, TypeAlias

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell
from ..io.face_shape import TEMPLATE, centred, inner, likeness

Template: TypeAlias = str | tuple[float, ...]
"""A name, or x and y of five points in the crop's pixels."""

UNMOVED = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
TEMPLATES = ("insightface", "scaled", "box", "none")
WITHOUT_WARP = ("box", "none")
MIRRORED_ORDER = [1, 0, 2, 4, 3]
_BOX_MARGIN = 14 / (160 - 14)  # facenet-pytorch's for LFW, as a share of the box


def checked_template(given: Any, size: tuple[int, int]) -> Template:
    """InsightFace's is called `scaled` at the sizes where the two are one."""
    if isinstance(given, str) and given in TEMPLATES:
        is_special = size[0] == size[1] and size[0] % 128 == 0 and size[0] % 112 != 0
        return "scaled" if given == "insightface" and not is_special else given
    try:
        points = np.array(given.replace(",", " ").split() if isinstance(given, str) else given, float).reshape(5, 2)
    except (ValueError, TypeError):
        raise InputError(
            f"{spell('template')} must be one of {', '.join(TEMPLATES)}, or x and y of five points, not {given!r}"
        ) from None
    if not (likeness(points) > 0.6 and np.ptp(points) > 2 and (points >= 0).all() and (points <= size).all()):
        raise InputError(
            f"{spell('template')} forms no face in {size[0]} x {size[1]}. Give x and y in pixels of the eye on the "
            "image's left, the other eye, the nose, the mouth's corner on the left and the other corner"
        )
    return tuple(points.ravel().tolist())


def target_points(template: Template, size: tuple[int, int]) -> NumpyArray:
    """Returns the places of the five points in the crop. Where there is no warp, they are only the usual ones."""
    width, height = size
    points = TEMPLATE.astype(np.float64)
    if not isinstance(template, str):
        return np.reshape(template, (5, 2))
    if template == "insightface":
        return np.asarray((points + np.array([8, 0])) * (height / 128))
    return np.asarray((points - (56, 0)) * (height / 112) + (width / 2, 0))


def sampling_maps(landmarks: NumpyArray, size: tuple[int, int], template: Template = "scaled") -> NumpyArray:
    """Returns, for each face, the six numbers that take a crop's pixel to the photo.

    They are the inverse of the least-squares similarity from the landmarks to the template.
    """
    source, source_centre = centred(landmarks)
    target, target_centre = centred(target_points(template, size))
    with np.errstate(all="ignore"):
        back = inner(source, source) / inner(source, target)
        shift = source_centre - back * target_centre
    return np.stack([back.real, -back.imag, shift.real, back.imag, back.real, shift.imag], axis=-1)


def with_margin(box: NumpyArray, photo_size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Returns the left, top, right and bottom of what is cut out for a box, which is at least a pixel."""
    margin = (box[2:4] - box[:2]) * _BOX_MARGIN / 2
    left, top = np.clip(box[:2] - margin, 0, np.subtract(photo_size, 1)).astype(int).tolist()
    right, bottom = np.clip(box[2:4] + margin, (left + 1, top + 1), photo_size).astype(int).tolist()
    return left, top, right, bottom
