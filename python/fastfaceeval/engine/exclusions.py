"""Leaves listed images and identities out of a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from ..io.columns import Input
from ..io.files import PathLike
from .options import option
from .protocol import Protocol
from .run import Run

if TYPE_CHECKING:
    from ..io.exclusions import Listing
    from ..io.pair_lists import PairList


class WithExclusions(Protocol):
    """For a protocol that can leave out what an audit has found."""

    exclude: Sequence[PathLike] | None = option(
        "Leave out the images or identities in these lists, such as audit writes.", default=None, role="input"
    )


def excluded_images(run: Run, sets: "Sequence[Listing]") -> list[NumpyArray]:
    """Returns a mask for each set, and tells the run what is left out."""
    from ..io.exclusions import read_exclusions

    masks = [np.zeros(one.size, bool) for one in sets]
    for path in run.input("exclude").value:
        found, unknown = read_exclusions(Input("exclude", path)).among(sets)
        masks = [mask | more for mask, more in zip(masks, found, strict=True)]
        if unknown:
            run.note(f"Entries of {path} that are not in the data: {len(unknown):,}, such as {unknown[0]!r}.")
    if any(mask.all() for mask in masks):
        raise InputError("every image of a set is excluded")
    if (every := np.concatenate(masks)).any():
        run.fingerprint(excluded=every)
    return masks


def excluded_pairs(run: Run, lists: "Sequence[PairList]") -> NumpyArray:
    """Returns the mask of the lists' pairs, one list after another, that have an excluded image."""
    if run.optional_input("exclude") is None:
        return np.zeros(sum(len(pairs.genuine) for pairs in lists), bool)
    from ..io.exclusions import Listing
    from ..io.labels import text_column
    from ..io.pair_subjects import subjects_of

    sets = []
    for pairs in lists:
        subjects = subjects_of(pairs)
        sets.append(Listing(2 * len(pairs.genuine), pairs.images, text_column(subjects) if subjects else None))
    return note_excluded_pairs(run, np.concatenate(excluded_images(run, sets)).reshape(-1, 2).any(axis=1))


def note_excluded_pairs(run: Run, excluded: NumpyArray) -> NumpyArray:
    run.counts["excluded_pairs"] = int(excluded.sum())
    run.note(f"Pairs left out for an excluded image: {excluded.sum():,}.")
    return excluded
