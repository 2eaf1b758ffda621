"""Gives a run's figures their 95 % intervals, and keeps the draws for `compare` to pair."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from ..metrics.bootstrap import Draws, interval, margins, mean_draws
from ..metrics.identification import Searches
from ..metrics.trials import Scored, curve_draws
from ..result import is_resolved
from .families import ranks, verification
from .fingerprints import UNITS
from .run import Run

BY_SUBJECT = "bootstrap over subjects"
BY_PAIR = "binomial resampling of pairs, whose subjects are unknown"
BY_LINKED_IMAGES = "bootstrap over people, as the images that genuine pairs share show them"
BY_IMAGE = "bootstrap over images"
BY_SAMPLE = "bootstrap over samples, whose subjects are unknown"
OLD_DRAWS = "by_pair/"  # starts the name of draws that are kept only to pair with results of BY_PAIR
FEW_UNITS = 50
_UNIT_NAMES = {
    BY_SUBJECT: "subjects",
    BY_LINKED_IMAGES: "people",
    BY_IMAGE: "images",
    BY_SAMPLE: "samples",
    BY_PAIR: "genuine pairs",
}


def add_intervals(run: Run, method: str, draws: Draws, units: NumpyArray, trials: int | None = None) -> None:
    """`units` has the resampled unit of each trial. `trials` overrides the numbers that the metrics declare."""
    # A figure by a benchmark's own rule takes the margins of its plain counterpart.
    draws = {f"published_{name}": one for name, one in draws.items()} | draws
    draws = {name: one for name, one in draws.items() if name in run.metrics and is_resolved(name, run.unresolved)}
    for name, one in draws.items():
        bounds = _interval(run, name, one, trials, len(units))
        if not math.isnan(bounds[0]):
            run.intervals[name] = bounds
            run.draws[name] = one
    run.interval_method = method
    run.fingerprint(**{f"{UNITS}of_{'pairs' if 'auc' in draws else 'searches'}": units})
    if (count := np.count_nonzero(np.diff(np.sort(units))) + bool(len(units))) < FEW_UNITS:
        run.note(f"The intervals rest on only {count} {_UNIT_NAMES.get(method, 'units')}, and may be too narrow.")


def add_bounds(run: Run, draws: Draws, trials: Mapping[str, int] | None = None) -> None:
    """Gives intervals to figures that `compare` does not judge, and whose draws are therefore not kept."""
    for name, one in draws.items():
        if is_resolved(name, run.unresolved) and math.isfinite(run.metrics[name]):
            bounds = _interval(run, name, one, trials[name] if trials else None, 0)
            if not math.isnan(bounds[0]):
                run.intervals[name] = bounds


def _interval(run: Run, name: str, draws: NumpyArray, trials: int | None, units: int) -> tuple[float, float]:
    value = run.metrics[name]
    metric = run.declaration.catalogue[name]
    if metric.unit != "fraction" or value < 0 or value > 1 + 1e-9:
        below, above = margins(draws)
        return value + below, value + above
    # The binomial interval is the least for a share of counted trials, and stands in where the draws do not vary.
    is_binomial = metric.trials or value in (0, 1) or not draws.any()
    return interval(value, draws, trials or metric.count_trials(run.counts) or units if is_binomial else None)


def verification_draws(run: Run, genuine: Scored, impostor: Scored) -> Draws:
    """Returns the draws of TAR at each FAR, of AUC and EER, and of the errors at any threshold."""
    targets = {verification.TAR.named(far=rate): rate for rate in run.settings["far"]}
    return curve_draws(run.context, genuine, impostor, targets, run.metrics.get("threshold"))


def rank_draws(
    context: Context, ahead: NumpyArray, subjects: NumpyArray, wanted: Sequence[int], prefix: str = ""
) -> Draws:
    missed = mean_draws(context, subjects, subjects, [ahead >= rank for rank in wanted])
    return {prefix + ranks.RANK.named(rank=rank): -draws for rank, draws in zip(wanted, missed, strict=True)}


def tpir_draws(context: Context, searches: Searches, subjects: NumpyArray, fpirs: Sequence[float]) -> Draws:
    mated = searches.mated
    if mated.all():
        return {}
    found = np.where(searches.mate_scores > searches.best_impostor, searches.mate_scores, -np.inf)
    targets = {ranks.TPIR.named(fpir=rate): rate for rate in fpirs}
    mates = Scored.each(found[mated], subjects[mated])
    strangers = Scored.each(searches.best_impostor[~mated], subjects[~mated])
    draws = curve_draws(context, mates, strangers, targets)
    return {name: draws[name] for name in targets}
