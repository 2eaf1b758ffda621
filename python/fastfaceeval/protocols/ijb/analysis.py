"""Intervals and worst pairs for IJB, whose pair list shows which templates share a subject."""

from collections.abc import Sequence

import numpy as np

from ...arrays import NumpyArray
from ...engine.families.groups import Splits
from ...engine.families.ranks import RANKS
from ...engine.intervals import BY_SUBJECT, add_intervals, rank_draws, tpir_draws
from ...engine.pair_analysis import ListedPairs, analyse_listed_pairs
from ...engine.run import Analysis, Run
from ...io.pair_subjects import linked_groups
from ...metrics.identification import Searches
from .search import SearchLists


def subjects_of_templates(ids: NumpyArray, left: NumpyArray, right: NumpyArray) -> NumpyArray:
    """Returns the lowest id that genuine pairs, given as places among the ascending ids, link each template to."""
    return np.asarray(ids[linked_groups(len(ids), left, right)])


def analyse_verification(
    run: Run, scores: NumpyArray, ids: NumpyArray, pairs: Sequence[NumpyArray], splits: Splits, analysis: Analysis
) -> None:
    left, right, labels = pairs
    genuine = labels == 1
    subjects = subjects_of_templates(ids, left[genuine], right[genuine])
    listed = ListedPairs(
        scores,
        genuine,
        lambda places: (subjects[left[places]], subjects[right[places]]),
        lambda places: [
            {"first": f"template {ids[left[at]]}", "second": f"template {ids[right[at]]}"} for at in places
        ],
        cosines=not run.settings.get("distance") and bool(np.abs(scores[genuine]).max() <= 1 + 1e-6),
        splits=splits,
    )
    analyse_listed_pairs(run, listed, analysis)


def analyse_searches(run: Run, lists: SearchLists, searches: Sequence[Searches]) -> None:
    """`searches` are of the two galleries, and then of both merged."""
    *open_sets, merged = searches
    context = run.context
    subjects = lists.subjects[merged.mated]
    ahead = np.where(open_sets[0].mated, open_sets[0].ahead, open_sets[1].ahead)
    draws = rank_draws(context, ahead[merged.mated], subjects, RANKS)
    draws |= rank_draws(context, merged.ahead[merged.mated], subjects, [1], "closed_set_")
    first, second = (tpir_draws(context, one, lists.subjects, run.settings["fpir"]) for one in open_sets)
    draws |= {name: (first[name] + second[name]) / 2 for name in first if name in second}
    add_intervals(run, BY_SUBJECT, draws, subjects)
