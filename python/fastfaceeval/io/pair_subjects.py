"""Who the images of a pair list show, where their names say so."""

import re
from collections.abc import Callable

import numpy as np

from ..arrays import NumpyArray
from .names import path_of
from .pair_lists import PairList, numbered_in_order

AGREEMENT = 0.98  # lists have a few wrong labels

# From the parts of an image's path: its folder (LFW, RFW, YTF), the folder above (CFP),
# its name before a number (CALFW), or the name inside number_name_age_sex (AgeDB).
_RULES: tuple[Callable[[list[str]], str], ...] = (
    lambda parts: parts[-2],
    lambda parts: parts[-3],
    lambda parts: re.sub(r"[_-]\d+$", "", parts[-1]),
    lambda parts: parts[-1].partition("_")[2].partition("_")[0],
)


def subjects_of(pairs: PairList) -> list[str] | None:
    """Returns the subject of each image, by the first rule that the labels bear out."""
    paths = {name: ["", "", *path_of(name).split("/")] for name in dict.fromkeys(pairs.images or ())}
    for rule in _RULES if pairs.images else ():
        known = {name: rule(parts) for name, parts in paths.items()}
        subjects = [known[name] for name in pairs.images or ()]
        same = np.array([a == b for a, b in zip(subjects[::2], subjects[1::2], strict=True)])
        if min(same[pairs.genuine].mean(), (~same[~pairs.genuine]).mean()) >= AGREEMENT:
            return subjects
    return None


def linked_groups(count: int, left: NumpyArray, right: NumpyArray) -> NumpyArray:
    """Returns, for each of `count` items, the lowest item that a chain of the given pairs links it to."""
    roots = np.arange(count)
    while (roots[left] != roots[right]).any():
        np.minimum.at(roots, np.maximum(roots[left], roots[right]), np.minimum(roots[left], roots[right]))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots


def people_by_shared_images(pairs: PairList) -> NumpyArray | None:
    """Returns a number for each image, equal where genuine pairs link them; None if no image is used twice."""
    images = pairs.image_numbers if pairs.images is None else numbered_in_order(pairs.images)
    if images is None or images.max() + 1 == len(images):
        return None
    sides = images.reshape(-1, 2)[pairs.genuine]
    return np.asarray(linked_groups(int(images.max()) + 1, sides[:, 0], sides[:, 1])[images])
