"""Verification from ready-made scores."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import NumpyArray, flat, joined
from ...context import Context, Progress
from ...engine.common import (
    as_distances,
    chance_notes,
    check_direction,
    curve_points,
    machine_settings,
    recorded,
    wants_intervals,
)
from ...engine.cross_validation import Rule, choose_folds, cross_validate, fold_notes
from ...engine.families.ranks import CMC_RANKS, RANKS
from ...engine.fingerprints import fingerprints
from ...errors import InputError, check_choice
from ...io.columns import Input, Inputs
from ...io.score_files import ScoreSet, read_column, read_score_file
from ...metrics.counts import balanced_threshold, count_table, d_prime, decision_metrics, probe_ranks
from ...metrics.devices import choose
from ...metrics.identification import found_within
from ...metrics.rates import checked_rates, unresolved
from ...metrics.roc import Roc, build_roc
from ...result import Result, timed
from .figures import ScoreFigures

if TYPE_CHECKING:
    from ...io.groups import GroupList

FARS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
CRITERIA = ("eer", "min-hter")


class Scores(ScoreFigures, name="scores"):
    pass


def evaluate_scores(
    scores: Any = None,
    labels: Any = None,
    *,
    genuine: Any = None,
    impostor: Any = None,
    distance: bool = False,
    score_column: str | None = None,
    columns: Any = None,
    group: str | None = None,
    threshold: float | None = None,
    dev: Any = None,
    criterion: str | float | None = None,
    rule: str | None = None,
    folds: int | str | None = None,
    far: Any = FARS,
    groups: Any = None,
    group_far: float | None = None,
    analyse: bool | None = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Curves and error rates. docs/scores.md has the formats and options.

    Give a file with both scores and labels; or `scores` and `labels`; or `genuine` and `impostor`. Each may be a
    file or an array. `criterion` ("eer", "min-hter" or a FAR) fixes a threshold on the `dev` file, or on these scores.
    """
    context = choose(device, threads, progress)
    fars = checked_rates(far, "far")
    if threshold is not None and (dev is not None or criterion is not None):
        raise InputError("give either threshold, or dev and criterion")
    inputs = Inputs(columns)
    if score_column is not None:
        inputs.want("score", score_column)
    timings: dict[str, float] = {}
    with timed(timings, "read"):
        given = _load(context, inputs, scores, labels, genuine, impostor, distance, group)
        development = None if dev is None else read_score_file(context, inputs.add("dev", dev), distance, group)
        listed = None if groups is None else _load_groups(inputs.add("groups", groups))
    inputs.check_columns_used()
    with timed(timings, "roc"):
        data, curve = _ranked(context, given, distance)
        metrics = curve.metrics(fars) | {"d_prime": d_prime(context, data.scores, data.labels)}
        curves = {"roc": curve.points(curve_points(analyse))}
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

    correct = None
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
            same = np.asarray(data.labels == 1)
            method, distances = _rule_for(given, same, rule, distance)
            split = choose_folds(same, folds, data.folds, None)
            figures = cross_validate(context, method, data.scores, same, split, distances)
            cuts = figures.thresholds
            correct = figures.correct
            if method.has_fixed_grid:
                cuts = -cuts if distance else 1 - cuts / 2
            metrics |= figures.metrics | {"threshold_at_best_accuracy": float(cuts.mean())}
            curves |= {"mean_roc": figures.mean_roc, "folds": {"accuracy": figures.accuracies, "threshold": cuts}}
            settings["rule"] = method.name
            counts["folds"] = len(split.tests)
            notes = notes + method.notes + fold_notes(split)

        if data.probes is not None:
            ranks, counts["non_mated_probes"] = probe_ranks(data.scores, data.labels == 1, data.probes)
            rates = found_within(ranks - 1, CMC_RANKS) / len(ranks)
            metrics |= {f"rank_{rank}": float(rates[rank - 1]) for rank in RANKS}
            curves["cmc"] = {"rank": np.arange(1, CMC_RANKS + 1), "rate": rates}
            counts["mated_probes"] = len(ranks)

    result = Result(
        protocol="scores",
        metrics=metrics,
        settings=settings | machine_settings(context),
        inputs=recorded(inputs.described(), analyse),
        timings=timings,
        counts=counts,
        curves=curves,
        unresolved=unresolved("far", fars, curve.impostor),
        notes=notes,
        scores=given.scores,
        data=fingerprints(
            labels=data.labels == 1, subjects=data.subjects and data.subjects[0], folds=data.folds, groups=data.groups
        ),
    )
    if groups is not None or data.groups is not None:
        result = _with_groups(result, data, curve, listed, group_far)
    elif group_far is not None:
        raise InputError("group_far needs groups, or a group column")
    if wants_intervals(analyse, len(data.scores)):
        with timed(timings, "analyse"):
            result = _analysed(context, result, data, correct, bool(analyse))
    sign = -1 if distance else 1
    thresholds = {value for name, value in result.metrics.items() if name.startswith(("threshold", "group_threshold"))}
    result = replace(result, short_thresholds={sign * one: sign * curve.shortened(one) for one in thresholds})
    return as_distances(result, given.scores) if distance else result


def _load_groups(given: Input) -> "GroupList":
    from ...io.groups import load_groups

    return load_groups(given)


def _with_groups(
    result: Result, data: ScoreSet, curve: Roc, listed: "GroupList | None", group_far: float | None
) -> Result:
    from ...engine.groups import count_listed, shared_far, with_groups
    from ...io.groups import MOST_GROUPS, name_groups

    if listed is None:
        assert data.groups is not None
        spellings, places = data.distinct(data.groups)
        if len(spellings) > MOST_GROUPS:
            note = f"The group column has more than {MOST_GROUPS} values, so there are no figures by group."
            return replace(result, notes=(*result.notes, note))
        names, place_of = name_groups(data.name, spellings)
        sides = [np.array([place_of[spelling] for spelling in spellings])[places]] * 2
    elif listed.keys is None:
        names = listed.groups.names
        sides = [listed.of(len(data.scores), None, None).members] * 2
    elif data.subjects is None:
        raise InputError(f"{data.name}: it names no subjects to look up in {listed.source}; give it a group column")
    else:
        names = listed.groups.names
        distinct = map(data.distinct, data.subjects)
        sides = [listed.of(len(subjects), None, subjects).members[places] for subjects, places in distinct]
    far = shared_far(group_far, "threshold" in result.metrics, curve.impostor)
    threshold = result.metrics["threshold"] if far is None else curve.threshold_at_far(far)
    counts = count_listed(len(names), sides[0], sides[1], data.labels == 1, data.scores >= np.float64(threshold))
    return with_groups(result, names, counts, threshold, far)


def _analysed(context: Context, result: Result, data: ScoreSet, correct: NumpyArray | None, whole: bool) -> Result:
    from ...engine.analysis import BY_PAIR, BY_SUBJECT, ListedPairs, rank_draws, with_intervals, with_listed_pairs

    sides = data.subjects
    same = np.asarray(data.labels == 1)
    cosines = not result.settings["distance"] and -1 - 1e-6 <= data.scores.min() < 0 and data.scores.max() <= 1 + 1e-6
    pairs = ListedPairs(
        data.scores,
        same,
        (lambda at: (sides[0][at], sides[1][at])) if sides else None,
        data.describe,
        bool(cosines),
        correct,
    )
    result = with_listed_pairs(context, result, pairs, whole)
    if data.probes is None:
        return result
    first_mates = np.flatnonzero(same)[np.unique(data.probes[same], return_index=True)[1]]
    units = pairs.sides(first_mates)[1]
    ahead = probe_ranks(data.scores, same, data.probes)[0] - 1
    return with_intervals(
        result, BY_SUBJECT if sides else BY_PAIR, rank_draws(context, ahead, units, RANKS), len(units), units
    )


def _load(
    context: Context,
    inputs: Inputs,
    scores: Any,
    labels: Any,
    genuine: Any,
    impostor: Any,
    distance: bool,
    group: str | None,
) -> ScoreSet:
    def column(source: Input) -> NumpyArray:
        role = "label" if source.option == "labels" else "score"
        values = read_column(context, source, role, distance) if source.is_file else source.value
        return np.asarray(flat(values, str(source)))

    options = {"scores": scores, "labels": labels, "genuine": genuine, "impostor": impostor}
    given = {option: inputs.add(option, value) for option, value in options.items() if value is not None}
    if list(given) == ["scores"] and given["scores"].is_file:
        return read_score_file(context, given["scores"], distance, group)
    if group:
        raise InputError("group needs one file with a header")
    if list(given) == ["scores", "labels"]:
        return ScoreSet(str(given["scores"]), "scores and labels", column(given["scores"]), column(given["labels"]))
    if list(given) != ["genuine", "impostor"]:
        raise InputError("give a score file, or scores and labels, or genuine and impostor")
    first, second = map(column, given.values())
    classes = np.repeat([True, False], [len(first), len(second)])
    name = str(given["genuine"]) if given["genuine"].is_file else "scores"
    return ScoreSet(name, "one list for each class", joined(first, second), classes)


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


def _rule_for(given: ScoreSet, genuine: NumpyArray, name: str | None, distance: bool) -> tuple[Rule, NumpyArray]:
    """The rule, and the squared distances that a fixed grid needs."""
    distances = given.scores.astype(np.float64) if distance else 2 - 2 * given.scores.astype(np.float64)
    on_grid = distances.min() >= -1e-5 and distances.max() <= 4 + 1e-5
    rule = Rule(name or (None if on_grid else "exact")).fitted_to(distances, genuine)
    if rule.has_fixed_grid and not on_grid:
        raise InputError(
            f"{given.name}: the {rule.name} rule needs cosines, or squared distances from 0 to 4; use --rule exact"
        )
    return rule, distances
