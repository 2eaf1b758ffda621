"""Verification from ready-made scores."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray, flat, joined
from ..context import Context, Progress
from ..errors import InputError, check_choice
from ..io.files import describe, is_path
from ..io.score_files import ScoreSet, read_column, read_score_file
from ..metrics.counts import balanced_threshold, count_table, d_prime, decision_metrics, probe_ranks
from ..metrics.devices import choose
from ..metrics.identification import found_within
from ..metrics.rates import checked_rates, unresolved
from ..metrics.roc import Roc, build_roc
from ..result import Result, timed
from .common import CMC_RANKS, CURVE_POINTS, RANKS, as_distances, chance_notes, check_direction, machine_settings
from .cross_validation import Rule, choose_folds, cross_validate, fold_notes

FARS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
CRITERIA = ("eer", "min-hter")


def evaluate_scores(
    scores: Any = None,
    labels: Any = None,
    *,
    genuine: Any = None,
    impostor: Any = None,
    distance: bool = False,
    score_column: str | None = None,
    group: str | None = None,
    threshold: float | None = None,
    dev: Any = None,
    criterion: str | float | None = None,
    rule: str | None = None,
    folds: int | str | None = None,
    far: Any = FARS,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Curves and error rates. docs/scores.md has the formats and options.

    Give a file with both scores and labels; or `scores` and `labels`; or `genuine` and `impostor`. Each may be a
    file or an array. `criterion` ("eer", "min-hter" or a FAR) fixes a threshold on the `dev` file, or on these scores.
    """
    context, fars = choose(device, threads, progress), checked_rates(far, "far")
    if threshold is not None and (dev is not None or criterion is not None):
        raise InputError("give either threshold, or dev and criterion")
    timings: dict[str, float] = {}
    with timed(timings, "read"):
        given = _load(context, scores, labels, genuine, impostor, score_column, group)
        development = None if dev is None else read_score_file(context, dev, score_column, group)
    with timed(timings, "roc"):
        data, curve = _ranked(context, given, distance)
        metrics = curve.metrics(fars) | {"d_prime": d_prime(context, data.scores, data.labels)}
        curves = {"roc": curve.points(CURVE_POINTS)}
    counts = {"genuine": curve.genuine, "impostor": curve.impostor, "failures_to_acquire": data.failures}
    settings = {
        "dataset": Path(data.name).name,
        "format": data.format,
        "distance": bool(distance),
        "group": group,
        "far": fars,
    }
    notes = chance_notes(curve.auc)
    if data.failures:
        metrics["fta"] = data.failures / (data.failures + len(data.scores))

    with timed(timings, "metrics"):
        if dev is not None or criterion is not None:
            settings["criterion"] = criterion = "eer" if criterion is None else criterion
            chosen = _fix_threshold(
                context, *(_ranked(context, development, distance) if development else (data, curve)), criterion
            )
            metrics |= decision_metrics(curve.at_threshold(chosen), metrics.get("fta", 0))
        elif threshold is not None:
            metrics |= decision_metrics(
                curve.at_threshold(-threshold if distance else threshold), metrics.get("fta", 0)
            )

        if data.folds is not None or folds is not None or rule is not None:
            method, distances = _rule_for(given, rule, distance)
            same = np.asarray(data.labels == 1)
            split = choose_folds(same, folds, data.folds, None)
            figures = cross_validate(context, method, data.scores, same, split, distances)
            cuts = figures.thresholds
            if method.has_fixed_grid:
                cuts = -cuts if distance else 1 - cuts / 2
            metrics |= figures.metrics | {"threshold_at_best_accuracy": float(cuts.mean())}
            curves |= {"mean_roc": figures.mean_roc, "folds": {"accuracy": figures.accuracies, "threshold": cuts}}
            settings["rule"], counts["folds"], notes = method.name, len(split.tests), notes + fold_notes(split)

        if data.probes is not None:
            ranks, counts["non_mated_probes"] = probe_ranks(data.scores, data.labels == 1, data.probes)
            rates = found_within(ranks - 1, CMC_RANKS) / len(ranks)
            metrics |= {f"rank_{rank}": float(rates[rank - 1]) for rank in RANKS}
            curves["cmc"], counts["mated_probes"] = {"rank": np.arange(1, CMC_RANKS + 1), "rate": rates}, len(ranks)

    sources = {"scores": scores, "labels": labels, "genuine": genuine, "impostor": impostor, "dev": dev}
    result = Result(
        protocol="scores",
        metrics=metrics,
        settings=settings | machine_settings(context),
        inputs={role: describe(source) for role, source in sources.items() if source is not None},
        timings=timings,
        counts=counts,
        curves=curves,
        unresolved=unresolved("far", fars, curve.impostor),
        notes=notes,
        scores=given.scores,
    )
    return as_distances(result, given.scores) if distance else result


def _load(
    context: Context, scores: Any, labels: Any, genuine: Any, impostor: Any, score_column: str | None, group: str | None
) -> ScoreSet:
    def column(source: Any, name: str) -> NumpyArray:
        values = read_column(context, source, "label" if name == "labels" else "score") if is_path(source) else source
        return np.asarray(flat(values, str(source) if is_path(source) else name))

    given = [source is not None for source in (scores, labels, genuine, impostor)]
    if given == [True, False, False, False] and is_path(scores):
        return read_score_file(context, scores, score_column, group)
    if score_column or group:
        raise InputError("score_column and group need one file with a header")
    if given == [True, True, False, False]:
        return ScoreSet(
            str(scores) if is_path(scores) else "scores",
            "scores and labels",
            column(scores, "scores"),
            column(labels, "labels"),
        )
    if given != [False, False, True, True]:
        raise InputError("give a score file, or scores and labels, or genuine and impostor")
    first, second = column(genuine, "genuine"), column(impostor, "impostor")
    classes = np.repeat([True, False], [len(first), len(second)])
    return ScoreSet(
        str(genuine) if is_path(genuine) else "scores", "one list for each class", joined(first, second), classes
    )


def _ranked(context: Context, given: ScoreSet, distance: bool) -> tuple[ScoreSet, Roc]:
    """The scores with higher meaning more alike, and their curve."""
    data = replace(given, scores=np.negative(given.scores, dtype=float)) if distance else given
    try:
        curve = build_roc(context, data.scores, data.labels)
    except InputError as error:
        raise InputError(f"{data.name}: {error}") from None
    check_direction(data.name, curve.auc, distance)
    return data, curve


def _fix_threshold(context: Context, data: ScoreSet, curve: Roc, criterion: str | float) -> float:
    if not isinstance(criterion, str) or criterion[:1] in "0123456789.":
        return curve.threshold_at_far(checked_rates([criterion], "criterion")[0])
    check_choice("criterion", criterion, CRITERIA)
    return balanced_threshold(count_table(context, data.scores, data.labels), criterion)


def _rule_for(given: ScoreSet, name: str | None, distance: bool) -> tuple[Rule, NumpyArray]:
    """The rule, and the squared distances that a fixed grid needs."""
    distances = given.scores.astype(np.float64) if distance else 2 - 2 * given.scores.astype(np.float64)
    on_grid = distances.min() >= -1e-5 and distances.max() <= 4 + 1e-5
    rule = Rule(name or ("insightface" if on_grid else "exact"))
    if rule.has_fixed_grid and not on_grid:
        raise InputError(
            f"{given.name}: the {rule.name} rule needs cosines, or squared distances from 0 to 4; use --rule exact"
        )
    return rule, distances
