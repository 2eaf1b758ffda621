"""What the protocols have in common that score genuine and impostor pairs, at a threshold and by group too."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from ...result import Result
from ..declaration import Declaration
from ..metric import Metric
from ..plots import Plot
from ..tables import Block, Table
from . import accuracy, breakdown_figures, decisions, group_tables, ranks, score_plots, verdict, verification

METRICS = (*verification.METRICS, *decisions.METRICS, *group_tables.METRICS, *breakdown_figures.METRICS)
PLOTS = (*score_plots.PLOTS, breakdown_figures.PLOT)
_ANGLES = "Angles in degrees: from images to their identity's centre, and from each centre to the nearest other"


class PairFigures(Declaration):
    metrics: ClassVar[Sequence[Metric]] = METRICS
    plots: ClassVar[Sequence[Plot]] = PLOTS
    terms: ClassVar[Mapping[str, str]] = accuracy.TERMS | verification.TERMS | group_tables.TERMS | ranks.TERMS
    defining_settings = ("missing", "rule")

    @classmethod
    def opening(cls, result: Result) -> list[str]:
        return verdict.sentences(result)

    @classmethod
    def brief(cls, result: Result) -> list[Block]:
        return [decisions.brief(result), verification.brief_table(result)]

    @classmethod
    def count_trials(cls, result: Result, metric: Metric) -> int | None:
        if metric.trials and "group" in metric.values:
            return metric.count_trials(group_tables.counts_of(result, metric.values["group"]))
        return breakdown_figures.count_trials(result, metric)

    @classmethod
    def sections(cls, result: Result) -> dict[str, list[Table]]:
        return {"Groups": group_tables.tables(result), "Breakdown": breakdown_figures.tables(result)}

    @classmethod
    def listed_curves(cls, result: Result) -> dict[str, str]:
        return {"identity_angles": _ANGLES}

    @classmethod
    def comparison_notes(cls, results: Sequence[Result]) -> list[str]:
        notes = super().comparison_notes(results)
        return notes + decisions.comparison_notes(results) + accuracy.comparison_notes(results)
