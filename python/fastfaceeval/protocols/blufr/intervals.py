"""Intervals of the published figures. A person has one weight in all the trials of a draw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import NumpyArray
from ...engine.families import ranks
from ...engine.intervals import BY_SUBJECT, add_intervals, tpir_draws
from ...engine.run import Run
from ...metrics.bootstrap import Draws
from ...metrics.identification import Searches
from ...metrics.rates import rate_name
from ...metrics.similarity import FAILED_COSINE
from ...metrics.trials import Scored, curve_draws, thinned
from .config import Trial
from .trials import Verification

_SAMPLED_PAIRS = 20_000


def add_trial_intervals(
    run: Run,
    people: NumpyArray,
    listed: Sequence[Trial],
    verified: Sequence[Verification],
    searched: Sequence[Searches],
) -> None:
    by_trial = [
        _verification_draws(run, people, trial, pairs) | _search_draws(run, people[trial.probes], searches)
        for trial, pairs, searches in zip(listed, verified, searched, strict=True)
    ]
    draws = {}
    for name in by_trial[0]:
        rows = min(len(one[name]) for one in by_trial)
        drawn = np.array([one[name][:rows] for one in by_trial]) + run.curves["trials"][name][:, None, None]
        published = drawn.mean(axis=0) - drawn.std(axis=0, ddof=1)
        draws[f"published_{name}"] = (published - run.metrics[f"published_{name}"]).astype(np.float32)
    add_intervals(run, BY_SUBJECT, draws, people)


def _verification_draws(run: Run, people: NumpyArray, trial: Trial, pairs: Verification) -> Draws:
    """A sample of pairs stands for all those below the highest, whose scores do not matter."""
    highest = pairs.highest
    places, amounts = thinned(highest.scores, np.ones(len(highest.scores), bool))
    tail = Scored(highest.scores[places], people[highest.left[places]], people[highest.right[places]], amounts)
    first, second = people[np.random.default_rng(0).choice(trial.test, (2, _SAMPLED_PAIRS))]
    rest = Scored.each(np.full(_SAMPLED_PAIRS, FAILED_COSINE), first, second)
    rest = replace(rest, amounts=rest.amounts * (pairs.impostors - len(highest.scores)) / _SAMPLED_PAIRS)
    genuine = Scored.each(pairs.genuine.scores, people[pairs.genuine.left])
    targets = {f"vr_at_far_{rate_name(rate)}": rate for rate in run.settings["far"]}
    draws = curve_draws(run.context, genuine, Scored.joined(tail, rest), targets)
    return {name: draws[name] for name in targets}


def _search_draws(run: Run, people: NumpyArray, searches: Searches) -> Draws:
    draws = tpir_draws(run.context, searches, people, run.settings["fpir"])
    return {f"dir_at_fpir_{rate_name(rate)}": draws[ranks.TPIR.named(fpir=rate)] for rate in run.settings["fpir"]}
