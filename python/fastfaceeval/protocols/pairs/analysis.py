"""Intervals, worst pairs and angles for a pair protocol."""

from dataclasses import replace

import numpy as np

from ... import _core
from ...arrays import NumpyArray, Vectors
from ...context import Context
from ...engine.analysis import (
    BY_LINKED_IMAGES,
    BY_PAIR,
    BY_SUBJECT,
    OLD_DRAWS,
    ListedPairs,
    with_angles,
    with_listed_pairs,
)
from ...io.pair_lists import PairList
from ...io.pair_subjects import people_by_shared_images, subjects_of
from ...metrics.angles import identity_angles
from ...result import Result
from .vectors import PairedVectors


def analysed(
    context: Context, result: Result, pairs: PairList, paired: PairedVectors, correct: NumpyArray, whole: bool
) -> Result:
    assert result.scores is not None
    subjects = subjects_of(pairs)
    names = pairs.images or range(2 * len(correct))
    people = np.array([_core.hash_text(name.encode("utf-8", "replace")) for name in subjects or ()], np.int64)
    linked = None if subjects else people_by_shared_images(pairs)
    units = people if subjects else linked
    listed = ListedPairs(
        result.scores,
        pairs.genuine,
        None if units is None else lambda places: (units[2 * places], units[2 * places + 1]),
        lambda places: [{"first": names[2 * at], "second": names[2 * at + 1]} for at in places.tolist()],
        cosines=not result.settings.get("distance"),
        correct=correct,
    )
    method = BY_SUBJECT if subjects else BY_PAIR if linked is None else BY_LINKED_IMAGES
    plain = result
    result = with_listed_pairs(context, result, listed, whole, method)
    if linked is not None:
        # 0.1.0 drew such lists pair by pair, and its results pair only with those draws.
        old = with_listed_pairs(context, plain, replace(listed, subjects=None), False).draws
        result = replace(result, draws=result.draws | {OLD_DRAWS + name: rows for name, rows in old.items()})
    if not (whole and subjects) or paired.fused is None:
        return result
    usable = paired.usable[-len(correct) :]
    rows, slots = np.unique(paired.fused.rows[len(paired.fused.rows) - usable.sum() :], return_index=True)
    vectors = Vectors(paired.fused.vectors(rows), "the embeddings")
    return with_angles(result, *identity_angles(context, vectors, people[np.repeat(usable, 2)][slots]))
