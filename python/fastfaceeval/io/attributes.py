"""A number or a category for each image, such as its pose, and the bins that it falls into."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .cells import is_missing, is_number, number
from .columns import Input
from .groups import Entries, GroupList, Groups, group_list, name_groups, read_entries
from .labels import distinct_spellings, tidy

ROLE = "by"
MOST_BINS = 20
MOST_PLAIN_NUMBERS = 8  # so few distinct numbers are a bin each
UNKNOWN = "unknown"
MIXED = "mixed"


@dataclass(frozen=True, eq=False)
class Attribute:
    """`values` are numbers, or with `categories` places among those. NaN is for a value that is not known."""

    entries: Entries
    values: NumpyArray
    categories: list[str] | None

    @cached_property
    def listed(self) -> GroupList:
        """Finds, for each image, the place of an entry that has its value."""
        _, firsts, places = np.unique(self.values, return_index=True, return_inverse=True)
        return group_list(self.entries, Groups([], firsts[places]))

    def take(self, places: NumpyArray) -> "Attribute":
        return replace(self, values=self.values[places])

    def pooled(self, owners: NumpyArray) -> "Attribute":
        """Returns, for each owner of some values, the mean of its known numbers, or the category that they share."""
        count = int(owners.max()) + 1
        values = self.values
        is_known = ~np.isnan(values)
        if self.categories is None:
            with np.errstate(invalid="ignore"):
                means = np.bincount(owners[is_known], values[is_known], count) / np.bincount(owners, is_known, count)
            return replace(self, values=means)
        lowest, highest = np.full((2, count), np.nan)
        np.fmin.at(lowest, owners, values)
        np.fmax.at(highest, owners, values)
        if not (is_mixed := lowest < highest).any():
            return replace(self, values=lowest)
        categories = list(dict.fromkeys([*self.categories, MIXED]))
        return replace(self, values=np.where(is_mixed, categories.index(MIXED), lowest), categories=categories)

    def binned(self, edges: Sequence[float] | None) -> Groups:
        is_known = ~np.isnan(self.values)
        if not is_known.any():
            raise InputError(f"{self.entries.source}: every value is missing")
        if self.categories is None:
            names, places = _bins(self.values[is_known], edges)
        elif edges is None:
            used, places = np.unique(self.values[is_known].astype(np.int8), return_inverse=True)
            names = [self.categories[at] for at in used]
        else:
            word = next(name for name in self.categories if not is_number(name))
            raise InputError(f"{self.entries.source}: bins are for numbers, and it has the category {word!r}")
        names = names if is_known.all() else list(dict.fromkeys([*names, UNKNOWN]))
        members = np.full(len(is_known), names.index(UNKNOWN) if UNKNOWN in names else 0, np.int8)
        members[is_known] = places
        return Groups(names, members)


def load_attribute(given: Any) -> Attribute:
    source = Input.of(given, ROLE)
    entries = read_entries(source, ROLE)
    if entries.values.dtype.kind in "iu":
        return Attribute(entries, entries.values.astype(np.float64), None)
    spellings, places = distinct_spellings(entries.values)
    known = [spelling for spelling in spellings if not is_missing(tidy(spelling))]
    words = [spelling for spelling in known if not is_number(tidy(spelling))]
    if not words:
        values: dict[str, float] = {spelling: number(tidy(spelling)) for spelling in known}
        categories = None
    elif len(known) <= MOST_BINS:
        categories, place_of = name_groups(source, known)
        values = dict(place_of)
    elif 4 * len(words) <= 3 * len(known):
        raise InputError(f"{source}: it has {words[0]!r:.100} among its numbers")
    else:
        raise InputError(
            f"{source}: it has {len(known):,} categories, such as {words[0]!r:.100}; the limit is {MOST_BINS}"
        )
    return Attribute(entries, np.array([values.get(spelling, np.nan) for spelling in spellings])[places], categories)


def _bins(values: NumpyArray, edges: Sequence[float] | None) -> tuple[list[str], NumpyArray]:
    """Returns the bins' names, and each value's place among them. An edge belongs to the bin above it."""
    if edges is None:
        distinct = np.unique(values)
        if len(distinct) <= MOST_PLAIN_NUMBERS:
            return list(map(_written, distinct.tolist())), np.searchsorted(distinct, values)
        edges = _round_quartiles(values[np.isfinite(values)])
    texts = list(map(_written, edges))
    names = [f"under {texts[0]}", *(f"{low} to {high}" for low, high in pairwise(texts)), f"from {texts[-1]}"]
    return names, np.searchsorted(edges, values, "right")


def _round_quartiles(values: NumpyArray) -> list[float]:
    """If most values are the lowest, the quartiles are those of the others."""
    lowest = values.min()
    quartiles = np.quantile(values, [0.25, 0.5, 0.75])
    if quartiles[-1] == lowest:
        quartiles = np.quantile(values[values > lowest], [0, 1 / 3, 2 / 3])
    spread = np.ptp(quartiles) or np.ptp(values)
    decimals = 1 - math.floor(math.log10(spread))
    rounded = sorted({round(one, decimals) for one in quartiles.tolist()})
    return [edge for edge in rounded if edge > lowest] or [float(values[values > lowest].min())]


def _written(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")
