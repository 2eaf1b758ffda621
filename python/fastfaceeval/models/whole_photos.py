"""Runs a model that takes a photo, finds and aligns the face for itself, and returns a vector or nothing."""

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .answers import Answer, answer_among
from .decoding import as_rgb, decode
from .photos import Photo
from .recogniser import Recogniser


def embed_whole(model: Recogniser, photo: Photo, views: int) -> Answer | None:
    """Returns a row for each view, or None if there is no face. If only the mirrored photo has none, it is left out."""
    pixels = as_rgb(decode(photo.content, photo.name))
    mirrored = np.ascontiguousarray(pixels[:, ::-1])
    plain = _answer_of(model, pixels, photo)
    if plain is None or views == 1:
        return plain
    return Answer.joined([plain, _answer_of(model, mirrored, photo) or plain])


def _answer_of(model: Recogniser, pixels: NumpyArray, photo: Photo) -> Answer | None:
    name = f"{model.network.name}, on {photo.name}"
    try:
        outputs = model.network.run(pixels)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise RuntimeError(f"{name}: it has raised {error!r}. If that means no face, return None instead") from error
    if not any(one.size for one in outputs.values()):
        return None
    for one in outputs.values():
        if one.ndim == 2 and len(one) > 1 and len(outputs) == 1:
            raise InputError(f"{name}: it gives {len(one)} vectors; return that of one face, or None")
    return answer_among({key: one.reshape(1, -1) for key, one in outputs.items()}, 1, model.output, name)
