"""Intervals, worst pairs and angles for a pair protocol."""

import numpy as np

from ... import _core
from ...arrays import NumpyArray, Vectors
from ...engine.families.groups import Splits
from ...engine.intervals import BY_LINKED_IMAGES, BY_PAIR, BY_SUBJECT, OLD_DRAWS
from ...engine.pair_analysis import ListedPairs, add_identity_angles, analyse_listed_pairs
from ...engine.run import Analysis, Run
from ...io.pair_lists import PairList
from ...io.pair_subjects import people_by_shared_images, subjects_of
from ...metrics.angles import identity_angles
from ...metrics.distances import FusedPairs
from .vectors import PairedVectors


def analyse_pairs(
    run: Run,
    pairs: PairList,
    paired: PairedVectors,
    scores: NumpyArray,
    correct: NumpyArray,
    splits: Splits,
    analysis: Analysis,
) -> None:
    names = pairs.images or range(2 * len(scores))
    by_pair = ListedPairs(
        scores,
        pairs.genuine,
        None,
        lambda places: [{"first": names[2 * at], "second": names[2 * at + 1]} for at in places.tolist()],
        cosines=not run.settings.get("distance"),
        correct=correct,
        splits=splits,
    )
    method, people = people_of(pairs)
    if people is None:
        analyse_listed_pairs(run, by_pair, analysis)
    elif method == BY_SUBJECT:
        analyse_listed_pairs(run, _among(by_pair, people), analysis)
        if analysis is Analysis.WHOLE and paired.fused is not None:
            _measure_angles(run, paired.fused, people[np.repeat(paired.usable[-len(scores) :], 2)])
    else:
        # 0.1.0 drew such lists pair by pair, and its results pair only with those draws.
        old = run.branch()
        analyse_listed_pairs(old, by_pair._replace(splits=()), Analysis.INTERVALS)
        analyse_listed_pairs(run, _among(by_pair, people), analysis, method)
        run.draws |= {OLD_DRAWS + name: rows for name, rows in old.draws.items()}


def people_of(pairs: PairList) -> tuple[str, NumpyArray | None]:
    """Returns how intervals can be drawn and, unless that is pair by pair, a number for each image of each pair."""
    if subjects := subjects_of(pairs):
        return BY_SUBJECT, np.array([_core.hash_text(name.encode("utf-8", "replace")) for name in subjects], np.int64)
    linked = people_by_shared_images(pairs)
    return BY_PAIR if linked is None else BY_LINKED_IMAGES, linked


def _among(pairs: ListedPairs, people: NumpyArray) -> ListedPairs:
    """`people` has a number for each image of each pair."""
    return pairs._replace(subjects=lambda places: (people[2 * places], people[2 * places + 1]))


def _measure_angles(run: Run, fused: FusedPairs, people: NumpyArray) -> None:
    """`people` are those of the last usable pairs, which are the tested ones."""
    rows, first_uses = np.unique(fused.rows[len(fused.rows) - len(people) // 2 :], return_index=True)
    vectors = Vectors(fused.vectors(rows), "the embeddings")
    add_identity_angles(run, *identity_angles(run.context, vectors, people[first_uses], len(fused.rows)))
