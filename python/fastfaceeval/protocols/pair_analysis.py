"""Intervals, worst pairs and angles for a pair protocol."""

import numpy as np

from .. import _core
from ..arrays import NumpyArray, Vectors
from ..context import Context
from ..io.pair_lists import PairList
from ..io.pair_subjects import subjects_of
from ..metrics.angles import identity_angles
from ..result import Result
from .analysis import ListedPairs, with_angles, with_listed_pairs
from .pair_vectors import Compared


def analysed(
    context: Context, result: Result, pairs: PairList, compared: Compared, correct: NumpyArray, whole: bool
) -> Result:
    assert result.scores is not None
    subjects, names = subjects_of(pairs), pairs.images or range(2 * len(correct))
    people = np.array([_core.hash_text(name.encode("utf-8", "replace")) for name in subjects or ()], np.int64)
    listed = ListedPairs(
        result.scores,
        pairs.genuine,
        (lambda places: (people[2 * places], people[2 * places + 1])) if subjects else None,
        lambda places: [{"first": names[2 * at], "second": names[2 * at + 1]} for at in places.tolist()],
        correct=correct,
    )
    result = with_listed_pairs(context, result, listed, whole)
    if not (whole and subjects) or compared.fused is None:
        return result
    rows, slots = np.unique(compared.fused.rows[-len(correct) :], return_index=True)
    return with_angles(
        result, *identity_angles(context, Vectors(compared.fused.vectors(rows), "the embeddings"), people[slots])
    )
