"""Stops a run whose default preprocessing is far worse, on a labelled sample, than another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell, spell_together
from ..io.image_sets import ImageSet
from .crops import prepare
from .photos import Photo
from .preprocessing import Preprocessing, other_forms
from .recogniser import Recogniser

PAIRS = 32
FEWEST_PAIRS = 12
_NEIGHBOURS = 32
# In d', the distance between the genuine and the impostor scores in standard deviations.
_HEALTHY = 5.0
_LEAST_GAIN = 1.0
_LEAST_RATIO = 1.4


def genuine_sample(images: ImageSet) -> NumpyArray:
    """Returns pairs of rows, each of another person. Where no one has said who they are, folders stand for people."""
    people = images.labels() if images.people is None else images.people
    rows = np.arange(len(images))
    if people is None and images.named:
        starts = np.linspace(0, len(images), 2 * PAIRS, endpoint=False).astype(int)
        rows = np.unique(np.minimum(starts[:, None] + np.arange(_NEIGHBOURS), len(images) - 1))
        people = np.array([images.names[row].rpartition("/")[0] for row in rows.tolist()])
    if people is None:
        return np.empty((0, 2), int)
    order = np.argsort(people, kind="stable")
    ordered = people[order]
    ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    starts = np.append(0, ends[:-1] + 1)
    is_usable = (ends > starts) & ~np.isin(ordered[ends].astype(str), ("", "-1"))
    pairs: NumpyArray = rows[order[np.stack([starts, ends], axis=1)[is_usable]]]
    return pairs[np.unique(np.linspace(0, len(pairs) - 1, PAIRS).astype(int))] if len(pairs) else pairs


def separation(vectors: NumpyArray) -> float:
    """Returns d' for rows that are genuine pairs in turn, or 0 if they are unusable."""
    with np.errstate(all="ignore"):
        unit = vectors.astype(np.float64)
        unit /= np.linalg.norm(unit, axis=1, keepdims=True)
        scores = unit[::2] @ unit[1::2].T
        is_genuine = np.eye(len(scores), dtype=bool)
        genuine = scores[is_genuine]
        impostor = scores[~is_genuine]
        found = (genuine.mean() - impostor.mean()) / np.sqrt((genuine.var() + impostor.var()) / 2)
    return 0.0 if np.isnan(found) else float(found)


def check_form(model: Recogniser, photos: Sequence[Photo], vectors: NumpyArray) -> None:
    """`photos` are genuine pairs in turn, and `vectors` their embeddings with the model's present preprocessing."""
    if (own := separation(vectors)) > _HEALTHY:
        return
    current = model.preprocessing
    crops = prepare(model, photos, 1, replace(current, colour="rgb", mean=(0, 0, 0), std=(1, 1, 1), channels_last=True))
    found = {
        form: separation(model.embed(_scaled(crops.images, form), crops.points).vectors)
        for form in other_forms(current)
    }
    best = max(found, key=found.__getitem__)
    if found[best] > max(own * _LEAST_RATIO, max(own, 0) + _LEAST_GAIN):
        raise InputError(
            f"{model.network.name}: it was given {current}, but does far better with {best.colour.upper()}, "
            f"{best.scaling}: d' is {found[best]:.1f} in place of {own:.1f} on {len(photos) // 2} genuine pairs. Use "
            f"{spell_together(of='Recogniser', **best.options)}. `fastfaceeval check` compares them on more pairs; "
            f"{spell('preset', current.preset, of='Recogniser')} keeps the default"
        )


def _scaled(pixels: NumpyArray, form: Preprocessing) -> NumpyArray:
    values = ((pixels[..., ::-1] if form.colour == "bgr" else pixels) - form.mean) / form.std
    return np.ascontiguousarray(values if form.channels_last else values.transpose(0, 3, 1, 2), np.float32)
