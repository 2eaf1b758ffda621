"""Tries a model on a few images, to stop a run whose result would mean nothing."""

from collections.abc import Sequence

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell, spell_together
from ..io.face_shape import likeness
from .decoding import decode
from .photos import Photo
from .recogniser import Recogniser

SAMPLE = 16
FEWEST = 6
COLLAPSED_COSINE = 0.97


def _override() -> str:
    return f"If this is intended, use {spell('sample_check', False, of='Recogniser')}"


def _scaling(mean: float, std: float) -> str:
    return spell_together(of="Recogniser", mean=mean, std=std)


def check_landmarks(photos: Sequence[Photo]) -> None:
    marked = [
        (photo, photo.landmarks)
        for photo in photos
        if photo.landmarks is not None and np.isfinite(photo.landmarks).all()
    ]
    if not marked:
        return
    sizes = np.array([decode(photo.content, photo.name).shape[::-1] for photo, _ in marked])
    points = np.array([landmarks for _, landmarks in marked])
    centres = points.mean(axis=1)
    for faulty, cause in (
        (
            np.ptp(points, axis=1).max(axis=1) <= 1,
            "span no more than a pixel; they must be pixels, not shares of the image",
        ),
        (
            ((centres < 0) | (centres > sizes)).any(axis=1),
            "lie outside the images; are they for photos of another size?",
        ),
        (
            likeness(points.reshape(-1, 2, 5).transpose(0, 2, 1)) > likeness(points).clip(0.6),
            "seem to list all five x and then all five y, as MTCNN does; give x and y of each point in turn",
        ),
        (
            likeness(points) < 0.4,
            "do not form a face; give x and y of the eye on the image's left, the other eye, "
            "the nose, the mouth's corner on the left and the other corner",
        ),
    ):
        if faulty.mean() > 0.5:
            raise InputError(
                f"the landmarks of {marked[faulty.argmax()][0].name} and most others {cause}. {_override()}"
            )


def check_faces(model: Recogniser, found: int, count: int) -> None:
    finder = model.detector.settings["name"] if model.detector else model.network.name
    if count >= FEWEST and found < count / 2 and (model.detector or model.network.takes_photos):
        raise InputError(f"{finder} finds no face in {count - found} of {count} sample images. {_override()}")


def check_embeddings(model: Recogniser, embeddings: NumpyArray) -> None:
    """`embeddings` are of different images."""
    wide = embeddings.astype(np.float64)
    if len(wide) < 3 or model.network.takes_photos:  # such a model does its own preprocessing
        return
    unit = wide / np.linalg.norm(wide, axis=1, keepdims=True)
    if (cosine := np.median((unit @ unit.T)[np.triu_indices(len(unit), 1)])) > COLLAPSED_COSINE:
        form = model.preprocessing
        cause = (
            f"the model wants scaled values: try {_scaling(127.5, 127.5)}"
            if max(form.std) == 1
            else f"the model scales its input for itself: try {_scaling(0, 1)}"
        )
        raise InputError(
            f"{model.network.name}: the embeddings of {len(unit)} different images are all alike (median cosine "
            f"{cosine:.3f}) with {form}. Most likely {cause}, or its weights are not loaded. `fastfaceeval check` "
            f"tries each scaling. {_override()}"
        )
