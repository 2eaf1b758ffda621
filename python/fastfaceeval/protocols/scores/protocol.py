"""The declaration of verification from ready-made scores."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...engine.cross_validation import RULES, Rule, choose_folds, cross_validate
from ...engine.distances import restore_distances
from ...engine.exclusions import WithExclusions
from ...engine.families import accuracy, ranks, verification
from ...engine.families.breakdown import WithBreakdown, break_down_listed
from ...engine.families.groups import Cells, Sides, WithGroups, add_groups, count_listed, read_groups
from ...engine.functions import function_of
from ...engine.options import Data, Rates, option
from ...engine.run import Run
from ...errors import InputError, spell
from ...io.score_files import ScoreSet, read_score_file
from ...metrics.counts import d_prime, decision_metrics, probe_ranks
from ...metrics.identification import found_within
from ...metrics.roc import Roc, build_roc
from .figures import ScoreFigures
from .inputs import groups_in_column, look_up_sides, read_scores, without_excluded
from .thresholds import fix_threshold

if TYPE_CHECKING:
    from ...io.groups import GroupList

FARS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)


class Scores(ScoreFigures, WithBreakdown, WithGroups, accuracy.WithFolds, WithExclusions, name="scores"):
    """Curves and error rates from ready-made scores. docs/scores.md has the formats.

    Give a file with both scores and labels, or scores and labels apart, or the genuine and the impostor scores.
    """

    example = "test.csv --dev dev.csv --criterion 1e-3"

    scores: Data | None = option(
        "A table with scores and labels, one of bob's forms, or arrays.",
        default=None,
        role="input",
        kw_only=False,
        flags=["scores"],
    )
    labels: Data | None = option(
        "The labels, if they are not with the scores.", default=None, role="input", kw_only=False
    )
    genuine: Data | None = option("The scores of the genuine pairs alone.", default=None, role="input")
    impostor: Data | None = option("The scores of the impostor pairs alone.", default=None, role="input")
    distance: bool = option("Lower scores mean more alike.", default=False)
    score_column: str | None = option(
        "The column to evaluate, if it is not called score.", default=None, metavar="TITLE"
    )
    group: str | None = option("Keep only the rows of this group.", default=None, metavar="NAME")
    far: Rates = option(verification.FAR_HELP, default=FARS)
    threshold: float | None = option(verification.THRESHOLD_HELP, default=None, metavar="SCORE")
    dev: Data | None = option("Fix the threshold on this development file instead.", default=None, role="input")
    criterion: str | float | None = option(
        "How to fix the threshold: eer (the default for a development file), min-hter, or a FAR.",
        default=None,
        metavar="RULE",
    )
    rule: str | None = option(
        "The rule of cross-validated accuracy; by default insightface, where its grid suits the scores.",
        default=None,
        choices=RULES,
    )

    @property
    def _fixes_threshold(self) -> bool:
        return self.dev is not None or self.criterion is not None

    def check(self) -> None:
        if self.threshold is not None and self._fixes_threshold:
            raise InputError(f"give either {spell('threshold')}, or {spell('dev')} and {spell('criterion')}")

    def measure(self, run: Run) -> None:
        if self.score_column is not None:
            run.inputs.want("score", self.score_column)
        with run.stage("read"):
            by = self.read_attribute(run)
            with_images = bool(self.exclude or (by and by.entries.keys))
            sets = [read_scores(run, self.distance, self.group, with_images)]
            if dev := run.optional_input("dev"):
                sets.append(read_score_file(run.context, dev, self.distance, self.group, bool(self.exclude)))
            given, *others = without_excluded(run, *sets)
            development = others[0] if others else None
            listed = read_groups(run)
        run.inputs.check_columns_used()
        with run.stage("roc"):
            data, curve = self._ranked(run.context, given)
            verification.measure(run, curve)
            run.metrics["d_prime"] = d_prime(run.context, data.scores, data.labels)
        _record_data(run, data)
        run.scores = given.scores
        with run.stage("metrics"):
            self._measure_at_threshold(run, data, curve, development)
            correct = self._cross_validate(run, given, data)
            _measure_ranks(run, data)
        splits = self._measure_groups(run, data, curve, listed)
        if by:
            bins = by.take(np.concatenate(look_up_sides(data, by.listed))).binned(self.bins)
            sides = Sides(*bins.members.reshape(2, -1))
            splits.append((break_down_listed(run, bins.names, sides, data.labels == 1, data.scores), sides))
        if analysis := run.analysis(len(data.scores)):
            from .analysis import analyse_scores

            with run.stage("analyse"):
                analyse_scores(run, data, correct, splits, analysis)
        thresholds = {value for name, value in run.metrics.items() if self.catalogue[name].unit == "score"}
        run.short_thresholds = {one: curve.shortened(one) for one in thresholds}
        restore_distances(run)

    def _ranked(self, context: Context, given: ScoreSet) -> tuple[ScoreSet, Roc]:
        """Returns the scores with higher meaning more alike, and their curve."""
        data = replace(given, scores=np.negative(given.scores, dtype=float)) if self.distance else given
        try:
            curve = build_roc(context, data.scores, data.labels)
        except InputError as error:
            raise InputError(f"{data.name}: {error}") from None
        verification.check_direction(data.name, curve.auc, self.distance)
        return data, curve

    def _measure_at_threshold(self, run: Run, data: ScoreSet, curve: Roc, development: ScoreSet | None) -> None:
        if self._fixes_threshold:
            criterion = run.settings["criterion"] = "eer" if self.criterion is None else self.criterion
            basis, its_curve = self._ranked(run.context, development) if development else (data, curve)
            threshold = fix_threshold(run.context, basis.scores, basis.labels, its_curve, criterion)
        elif self.threshold is not None:
            threshold = -self.threshold if self.distance else self.threshold
        else:
            return
        run.metrics |= decision_metrics(curve.at_threshold(threshold), run.metrics.get("fta", 0))

    def _cross_validate(self, run: Run, given: ScoreSet, data: ScoreSet) -> NumpyArray | None:
        """Returns whether each pair was decided rightly, or None if there are no folds."""
        if data.folds is None and self.folds is None and self.rule is None:
            return None
        same = np.asarray(data.labels == 1)
        rule, distances = self._fitting_rule(given, same)
        folds = choose_folds(same, self.folds, data.folds, None)
        figures = cross_validate(run.context, rule, data.scores, same, folds, distances)
        thresholds = figures.thresholds
        if rule.has_fixed_grid:
            thresholds = -thresholds if self.distance else 1 - thresholds / 2
        accuracy.record(run, rule, folds, figures, {"threshold": thresholds})
        run.metrics["threshold_at_best_accuracy"] = float(thresholds.mean())
        return figures.correct

    def _fitting_rule(self, given: ScoreSet, genuine: NumpyArray) -> tuple[Rule, NumpyArray]:
        """Returns the rule, and the squared distances that a fixed grid needs."""
        values = given.scores.astype(np.float64)
        distances = values if self.distance else 2 - 2 * values
        on_grid = distances.min() >= -1e-5 and distances.max() <= 4 + 1e-5
        rule = Rule(self.rule or (None if on_grid else "exact")).fitted_to(distances, genuine)
        if rule.has_fixed_grid and not on_grid:
            raise InputError(
                f"{given.name}: the {rule.name} rule needs cosines, or squared distances from 0 to 4; "
                f"use {spell('rule', 'exact')}"
            )
        return rule, distances

    def _measure_groups(
        self, run: Run, data: ScoreSet, curve: Roc, listed: "GroupList | None"
    ) -> list[tuple[Cells, Sides]]:
        if listed is None and data.groups is None:
            if self.group_far is not None:
                raise InputError(f"{spell('group_far')} needs {spell('groups')}, or a group column")
            return []
        found = (listed.groups.names, look_up_sides(data, listed)) if listed else groups_in_column(run, data)
        if found is None:
            return []
        names, sides = found
        far = self.shared_far("threshold" in run.metrics, curve.impostor)
        threshold = run.metrics["threshold"] if far is None else curve.threshold_at_far(far)
        counts = count_listed(len(names), sides, data.labels == 1, data.scores >= np.float64(threshold))
        return [(add_groups(run, names, counts, threshold, far), sides)]


def _record_data(run: Run, data: ScoreSet) -> None:
    run.settings.update(dataset=Path(data.name).name, format=data.format)
    run.counts["failures_to_acquire"] = data.failures
    if data.failures:
        run.metrics["fta"] = data.failures / (data.failures + len(data.scores))
    subjects = data.subjects and data.subjects[0]
    run.fingerprint(labels=data.labels == 1, subjects=subjects, folds=data.folds, groups=data.groups)


def _measure_ranks(run: Run, data: ScoreSet) -> None:
    if data.probes is None:
        return
    found, run.counts["non_mated_probes"] = probe_ranks(data.scores, data.labels == 1, data.probes)
    run.counts["mated_probes"] = len(found)
    ranks.record_cmc(run, found_within(found - 1, ranks.CMC_RANKS) / len(found))


evaluate_scores = function_of(Scores, "evaluate_scores")
