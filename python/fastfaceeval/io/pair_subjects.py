"""Who the images of a pair list show, where their names say so."""

import re
from collections.abc import Callable

import numpy as np

from .images import bare
from .pair_lists import PairList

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
    """One for each image, by the first rule that the labels bear out."""
    paths = {name: ["", "", *bare(name).split("/")] for name in dict.fromkeys(pairs.images or ())}
    for rule in _RULES if pairs.images else ():
        known = {name: rule(parts) for name, parts in paths.items()}
        subjects = [known[name] for name in pairs.images or ()]
        same = np.array([a == b for a, b in zip(subjects[::2], subjects[1::2], strict=True)])
        if min(same[pairs.genuine].mean(), (~same[~pairs.genuine]).mean()) >= AGREEMENT:
            return subjects
    return None
