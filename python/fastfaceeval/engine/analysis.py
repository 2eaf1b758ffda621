"""What a report adds to a Result: intervals, distributions, the worst errors and digests of the inputs."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from ..io.files import file_digest
from ..metrics.angles import degrees
from ..metrics.bootstrap import Draws, interval, mean_draws
from ..metrics.identification import Searches
from ..metrics.rates import rate_name
from ..metrics.trials import Scored, curve_draws, histogram, rates_by_threshold, thinned
from ..result import Result
from .fingerprints import fingerprints

BY_SUBJECT = "bootstrap over subjects"
BY_PAIR = "binomial resampling of pairs, whose subjects are unknown"
BY_LINKED_IMAGES = "bootstrap over people, as the images that genuine pairs share show them"
OLD_DRAWS = "by_pair/"  # starts the name of draws that are kept only to pair with results of BY_PAIR
BY_IMAGE = "bootstrap over images"
FEW_SUBJECTS = 50
WORST_LISTED = 20
HISTOGRAM_BINS = 100
_RATES = ("tar_", "published_tar_", "tpir_", "published_tpir_", "frr", "rank_", "closed_set_rank_")

Pair = dict[str, Any]


@dataclass(frozen=True)
class ListedPairs:
    """Both functions take places in the list. `subjects` gives each side's, as numbers."""

    scores: NumpyArray
    genuine: NumpyArray
    subjects: Callable[[NumpyArray], Sequence[NumpyArray]] | None
    describe: Callable[[NumpyArray], list[Pair]]
    cosines: bool = True
    correct: NumpyArray | None = None  # under cross-validation

    def sides(self, places: NumpyArray) -> Sequence[NumpyArray]:
        return self.subjects(places) if self.subjects else (places, places)


def with_intervals(result: Result, method: str, draws: Draws, trials: int, units: NumpyArray) -> Result:
    """`trials` counts those that the rates are shares of, and `units` are theirs."""
    metrics = result.metrics
    counts = result.counts
    draws = {f"published_{name}": one for name, one in draws.items()} | draws
    draws = {name: one for name, one in draws.items() if name in metrics and result.resolves(name)}
    pairs = counts.get("genuine", 0) + counts.get("impostor", 0)
    intervals = {}
    sizes = {"far": counts.get("impostor"), "accuracy": pairs, "accuracy_at_threshold": pairs}
    for name, one in draws.items():
        size = sizes.get(name, trials if name.startswith(_RATES) or metrics[name] in (0, 1) or not one.any() else None)
        if not math.isnan((bounds := interval(metrics[name], one, size))[0]):
            intervals[name] = bounds
    count = len(np.unique(units))
    kind = {BY_SUBJECT: "subjects", BY_LINKED_IMAGES: "people", BY_IMAGE: "images", BY_PAIR: "genuine pairs"}[method]
    few = f"The intervals rest on only {count} {kind}, and may be too narrow."
    return replace(
        result,
        intervals=result.intervals | intervals,
        interval_method=method,
        data=result.data | fingerprints(**{f"units_of_{'pairs' if 'auc' in draws else 'searches'}": units}),
        draws=result.draws | {name: draws[name] for name in intervals},
        notes=tuple(dict.fromkeys(result.notes + (few,) * (count < FEW_SUBJECTS))),
    )


def with_curve_intervals(
    context: Context, result: Result, genuine: Scored, impostor: Scored, method: str, more: Draws | None = None
) -> Result:
    targets = {f"tar_at_far_{rate_name(rate)}": rate for rate in result.settings["far"]}
    draws = curve_draws(context, genuine, impostor, targets, result.metrics.get("threshold"))
    return with_intervals(result, method, draws | (more or {}), len(genuine.scores), genuine.first)


def with_listed_pairs(
    context: Context, result: Result, pairs: ListedPairs, whole: bool, method: str | None = None
) -> Result:
    """The intervals; and with `whole`, the distributions and the worst pairs too."""
    mates = np.flatnonzero(pairs.genuine)
    others, amounts = thinned(pairs.scores, ~pairs.genuine)
    genuine = Scored.each(pairs.scores[mates], *pairs.sides(mates))
    impostor = replace(Scored.each(pairs.scores[others], *pairs.sides(others)), amounts=amounts)
    more = {}
    if pairs.correct is not None:
        first, second = pairs.sides(np.arange(len(pairs.scores)))
        more["accuracy"] = -mean_draws(context, first, second, [~pairs.correct])[0]
    method = method or (BY_SUBJECT if pairs.subjects else BY_PAIR)
    result = with_curve_intervals(context, result, genuine, impostor, method, more)
    if not whole:
        return result
    highest = others[np.lexsort((others, -impostor.scores))[:WORST_LISTED]]
    lowest = mates[np.argsort(genuine.scores, kind="stable")[:WORST_LISTED]]
    places = np.concatenate([highest, lowest])
    listed = [
        pair | {"score": score}
        for pair, score in zip(pairs.describe(places), pairs.scores[places].tolist(), strict=True)
    ]
    worst: Any = {"impostor": listed[: len(highest)], "genuine": listed[len(highest) :]}
    return with_distributions(replace(result, worst=result.worst | worst), genuine, impostor, pairs.cosines)


def with_distributions(result: Result, genuine: Scored, impostor: Scored, cosines: bool) -> Result:
    """Also marks those of the worst pairs that score as the other class usually does."""
    rates = rates_by_threshold(genuine, impostor)
    grid = rates["threshold"]
    curves = {
        "rates": rates,
        "distribution": histogram(
            np.linspace(grid[0], grid[-1], HISTOGRAM_BINS + 1), genuine.scores, impostor.scores, impostor.amounts
        ),
    }
    if cosines:
        curves["angle_distribution"] = histogram(
            np.arange(181.0), degrees(genuine.scores), degrees(impostor.scores), impostor.amounts
        )
    if "roc" not in result.curves:
        curves["sampled_roc"] = {"threshold": grid[::-1], "far": rates["far"][::-1], "tar": 1 - rates["frr"][::-1]}
    # Only a model that separates the classes well can tell a wrong label from its own error.
    trusted = np.maximum(rates["far"], rates["frr"]).min() < 0.1
    usual_mate = np.median(genuine.scores)
    usual_other = grid[np.argmax(rates["far"] <= 0.25)]
    worst = dict(result.worst)
    worst["impostor"] = [
        pair | {"suspect_label": bool(trusted and pair["score"] >= usual_mate)} for pair in worst["impostor"]
    ]
    worst["genuine"] = [
        pair | {"suspect_label": bool(trusted and pair["score"] < usual_other)} for pair in worst["genuine"]
    ]
    return replace(result, curves=result.curves | curves, worst=worst)


def with_angles(result: Result, within: NumpyArray, between: NumpyArray) -> Result:
    kinds = {kind: angles for kind, angles in (("within_class", within), ("between_class", between)) if len(angles)}
    table = {"kind": np.array(list(kinds), str), "count": np.array([len(one) for one in kinds.values()])}
    table |= {name: np.array([measure(one) for one in kinds.values()]) for name, measure in _SUMMARIES.items()}
    return replace(result, curves=result.curves | {"identity_angles": table})


_SUMMARIES: dict[str, Callable[[NumpyArray], Any]] = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max}


def rank_draws(
    context: Context, ahead: NumpyArray, subjects: NumpyArray, ranks: Sequence[int], prefix: str = ""
) -> Draws:
    missed = mean_draws(context, subjects, subjects, [ahead >= rank for rank in ranks])
    return {f"{prefix}rank_{rank}": -draws for rank, draws in zip(ranks, missed, strict=True)}


def tpir_draws(context: Context, searches: Searches, subjects: NumpyArray, fpirs: Sequence[float]) -> Draws:
    mated = searches.mated
    if mated.all():
        return {}
    found = np.where(searches.mate_scores > searches.best_impostor, searches.mate_scores, -np.inf)
    targets: Mapping[str, float] = {f"tpir_at_fpir_{rate_name(rate)}": rate for rate in fpirs}
    draws = curve_draws(
        context,
        Scored.each(found[mated], subjects[mated]),
        Scored.each(searches.best_impostor[~mated], subjects[~mated]),
        targets,
    )
    return {name: draws[name] for name in targets}


def with_digests(inputs: dict[str, Any]) -> dict[str, Any]:
    files = {role: one["path"] for role, one in inputs.items() if one.get("path") and os.path.isfile(one["path"])}
    with ThreadPoolExecutor(4) as pool:
        digests = dict(zip(files, pool.map(file_digest, files.values()), strict=True))
    return {role: one | digests.get(role, {}) for role, one in inputs.items()}
