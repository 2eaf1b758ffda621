"""The images that a pair protocol needs."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import InputError, spell
from ...io.columns import Input
from ...io.image_sets import ImageSet, load_images
from ...io.names import NameIndex
from ...io.pair_lists import PairList
from ...io.stores.memfiles import LABELS_ENDING
from .videos import natural_order

_MARKED_PAIRS = 256


def with_some_people(images: ImageSet, pairs: PairList) -> ImageSet:
    """Marks the images of some genuine pairs, on which a model's preprocessing can be tried."""
    genuine = np.flatnonzero(pairs.genuine)
    some = genuine[:: -(-len(genuine) // _MARKED_PAIRS)]
    slots = np.stack([2 * some, 2 * some + 1], axis=1)
    if pairs.videos or (not images.named and len(images) != 2 * len(pairs.genuine)):
        return images
    if images.named and pairs.images is not None:
        found = NameIndex(images.names).find_all([pairs.images[slot] for slot in slots.ravel().tolist()])
        slots = np.array([-1 if row is None else row for row in found]).reshape(-1, 2)
    people = np.full(len(images), -1)
    for person, rows in enumerate(slots):
        if rows.min() >= 0 and rows.max() < len(images) and (people[rows] < 0).all():
            people[rows] = person
    return images.showing(people)


def images_for(
    lists: Sequence[PairList], given: Any, max_frames: int | None = None, may_lack: bool = False
) -> ImageSet:
    """Missing ones are refused here, before any inference, unless the run `may_lack` some."""
    pairs = lists[-1]
    source = Input.of(given, "images").value
    if pairs.format == "array" and pairs.images is None and source is not None:
        return load_images(given)
    if pairs.images is None:
        if source is not None and not isinstance(source, ImageSet):
            raise InputError(f"{pairs.source}: it holds its own images, so it takes no others")
        if pairs.format == "array":
            if pairs.source.endswith(LABELS_ENDING) and os.path.isdir(folder := pairs.source[: -len(LABELS_ENDING)]):
                return load_images(folder)
            raise InputError(f"{pairs.source}: it has only labels; give the images, two for each pair")
        return source if isinstance(source, ImageSet) else load_images(pairs.source)
    if source is None:
        raise InputError(f"{pairs.source}: it only names its images; give their folder with {spell('images', ...)}")
    images = load_images(given)
    wanted = [name for one in lists for name in one.images or ()]
    if not images.named:
        return images
    if not pairs.videos:
        return images.only(wanted, pairs.source, may_lack)
    frames: dict[str, list[int]] = {}
    for row, name in enumerate(images.names):
        frames.setdefault(name.rpartition("/")[0], []).append(row)
    videos = list(frames.values())
    wanted = list(dict.fromkeys(wanted))
    found = NameIndex(list(frames)).find_all(wanted)
    if None in found and not (may_lack and found.count(None) < len(found)):
        raise InputError(
            f"{pairs.source}: {found.count(None)} of its videos have no frames in {images.source}, "
            f"such as {wanted[found.index(None)]!r}"
        )
    ordered = (
        sorted(videos[at], key=lambda row: natural_order(images.names[row]))
        for at in dict.fromkeys(found)
        if at is not None
    )
    return images.part([row for rows in ordered for row in rows[:max_frames]])
