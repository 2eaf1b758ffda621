"""Intervals and worst pairs for IJB, whose pair list shows which templates share a subject."""

from collections.abc import Sequence

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...engine.analysis import BY_SUBJECT, ListedPairs, rank_draws, tpir_draws, with_intervals, with_listed_pairs
from ...engine.families.ranks import RANKS
from ...io.pair_subjects import linked_groups
from ...metrics.identification import Searches
from ...result import Result
from .search import SearchLists


def subjects_of_templates(ids: NumpyArray, left: NumpyArray, right: NumpyArray) -> NumpyArray:
    """The lowest id that genuine pairs, given as places among the ascending ids, link each template to."""
    return np.asarray(ids[linked_groups(len(ids), left, right)])


def with_verification_details(
    context: Context, result: Result, scores: NumpyArray, ids: NumpyArray, pairs: Sequence[NumpyArray], whole: bool
) -> Result:
    left = pairs[0]
    right = pairs[1]
    genuine = pairs[2] == 1
    subjects = subjects_of_templates(ids, left[genuine], right[genuine])
    listed = ListedPairs(
        scores,
        genuine,
        lambda places: (subjects[left[places]], subjects[right[places]]),
        lambda places: [
            {"first": f"template {ids[left[at]]}", "second": f"template {ids[right[at]]}"} for at in places
        ],
        cosines=not result.settings.get("distance") and bool(np.abs(scores[genuine]).max() <= 1 + 1e-6),
    )
    return with_listed_pairs(context, result, listed, whole)


def with_search_intervals(context: Context, result: Result, lists: SearchLists, searches: Sequence[Searches]) -> Result:
    """`searches` are of the two galleries, and then of both merged."""
    *open_sets, merged = searches
    subjects = lists.subjects[merged.mated]
    ahead = np.where(open_sets[0].mated, open_sets[0].ahead, open_sets[1].ahead)
    draws = rank_draws(context, ahead[merged.mated], subjects, RANKS)
    draws |= rank_draws(context, merged.ahead[merged.mated], subjects, [1], "closed_set_")
    first, second = (tpir_draws(context, one, lists.subjects, result.settings["fpir"]) for one in open_sets)
    draws |= {name: (first[name] + second[name]) / 2 for name in first.keys() & second.keys()}
    return with_intervals(result, BY_SUBJECT, draws, len(subjects), subjects)
