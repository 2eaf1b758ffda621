"""Intervals and worst pairs for ready-made scores."""

from functools import partial

import numpy as np

from ...arrays import NumpyArray
from ...engine.families.groups import Splits
from ...engine.families.ranks import RANKS
from ...engine.intervals import add_intervals, rank_draws
from ...engine.pair_analysis import ListedPairs, analyse_listed_pairs
from ...engine.run import Analysis, Run
from ...io.score_files import ScoreSet
from ...metrics.counts import probe_ranks

_LARGEST_COSINE = 1 + 1e-6


def analyse_scores(run: Run, data: ScoreSet, correct: NumpyArray | None, splits: Splits, analysis: Analysis) -> None:
    sides = data.subjects
    same = np.asarray(data.labels == 1)
    look_like_cosines = -_LARGEST_COSINE <= data.scores.min() < 0 and data.scores.max() <= _LARGEST_COSINE
    pairs = ListedPairs(
        data.scores,
        same,
        (lambda at: (sides[0][at], sides[1][at])) if sides else None,
        partial(data.describe, run.context),
        bool(look_like_cosines and not run.settings["distance"]),
        correct,
        splits,
    )
    analyse_listed_pairs(run, pairs, analysis)
    if data.probes is not None:
        first_mates = np.flatnonzero(same)[np.unique(data.probes[same], return_index=True)[1]]
        units = pairs.sides(first_mates)[1]
        ahead = probe_ranks(data.scores, same, data.probes)[0] - 1
        add_intervals(run, pairs.method, rank_draws(run.context, ahead, units, RANKS), units)
