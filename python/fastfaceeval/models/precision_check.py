"""Stops a run whose lower precision changes a sample's embeddings."""

import copy
from collections.abc import Sequence

import numpy as np

from ..errors import InputError, spell
from .crops import prepare
from .photos import Photo
from .recogniser import Recogniser

LEAST_COSINE = 0.999


def check_precision(model: Recogniser, photos: Sequence[Photo]) -> None:
    """Call it inside `network.in_use()`, for a network that has `in_float32`."""
    assert model.network.in_float32
    batch = prepare(model, photos, 1)
    found = model.embed(batch.images, batch.points).vectors.astype(np.float64)
    exact = copy.copy(model)
    exact.network = model.network.in_float32()
    if model.takes_any_batch:
        exact.batch = min(len(photos), model.batch)
    with exact.network.in_use():
        expected = exact.embed(batch.images, batch.points).vectors.astype(np.float64)
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(expected, axis=1)
        cosines = (found * expected).sum(axis=1) / (np.linalg.norm(found, axis=1) * lengths)
    # What is unusable in float32 too has another cause, which the run goes on to name.
    is_changed = np.isfinite(lengths) & (lengths > 0) & ~(cosines >= LEAST_COSINE)
    if is_changed.any():
        at = int(is_changed.argmax())
        change = f"has a cosine of only {cosines[at]:.4f} with" if np.isfinite(cosines[at]) else "is unusable, unlike"
        raise InputError(
            f"{model.network.name}: in {model.network.precision}, the embedding of {photos[at].name} {change} "
            f"that in float32. Use {spell('dtype', 'float32', of='Recogniser')}"
        )
