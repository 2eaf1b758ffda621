"""The metrics, tables and plot of presentation attack detection."""

from collections.abc import Sequence

import numpy as np

from ...engine.declaration import Declaration
from ...engine.families.verification import in_percent
from ...engine.metric import Metric
from ...engine.plots import Axis, Line, Mark, Panel, Plot
from ...engine.tables import Block, Table, percent, records_of
from ...engine.thresholds import threshold_text
from ...errors import printable
from ...result import Result

OF_A_TYPE = Metric("apcer_of_{type}", "APCER of {type}", better="lower", trials=("attacks",))
_AUC = Metric("auc", "AUC", better="higher", digits=".4f")
_EER = Metric("eer", "EER", better="lower")
_MOST_TYPES_SHOWN = 20


def _det(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    least = [min(1 / max(one.counts[kind] for one in results), 0.01) for kind in ("attacks", "bona_fide")]
    lines = []
    marks = []
    for at, result in enumerate(results):
        curve = result.curves["det"]
        lines.append(Line(np.maximum(curve["apcer"], least[0]), curve["bpcer"], labels[at], at, "steps"))
        marks.append(Mark(max(result.metrics["pooled_apcer"], least[0]), max(result.metrics["bpcer"], least[1]), at))
    x = Axis("APCER of all attacks", "normal", (least[0], 0.9))
    return [Panel(x, Axis("BPCER", "normal", (least[1], 0.9)), lines, "upper right", marks=marks)]


def _worst_type(result: Result) -> dict[str, object]:
    return max(records_of(result.curves["types"]), key=lambda row: row["apcer"])


class SpoofFigures(Declaration):
    metrics = (
        Metric("acer", "ACER", better="lower", headline=True),
        Metric("apcer", "APCER", better="lower", headline=True, trials=("attacks_in_apcer",)),
        Metric("bpcer", "BPCER", better="lower", headline=True, trials=("bona_fide",)),
        Metric("hter", "HTER", better="lower", headline=True),
        Metric(
            "worst_apcer", "APCER of the worst type", better="lower", headline=True, trials=("attacks_of_worst_type",)
        ),
        Metric("pooled_apcer", "APCER of all attacks", better="lower", headline=True, trials=("attacks",)),
        Metric("worst_acer", "ACER with the worst type", better="lower"),
        Metric("accuracy", "Accuracy", better="higher", trials=("bona_fide", "attacks")),
        Metric("threshold", "Threshold", "score"),
        Metric("dev_hter", "HTER of the development set", better="lower"),
        _AUC,
        _EER,
        OF_A_TYPE,
    )
    plots = (Plot("det", "DET, with all attacks pooled. A dot marks the threshold.", panels=_det),)
    terms = {  # noqa: RUF012
        "APCER": "the share of the attacks that are accepted",
        "BPCER": "the share of the bona fide samples that are rejected",
        "ACER": "the mean of APCER and BPCER",
        "HTER": "the same mean, with all attacks pooled",
    }
    defining_settings = ("rule", "criterion", "threshold", "fixed_on")

    @classmethod
    def named_rule(cls, result: Result) -> str:
        return f"{result.settings['rule']} rule"

    @classmethod
    def variant(cls, result: Result) -> str:
        return cls.named_rule(result)

    @classmethod
    def count_trials(cls, result: Result, metric: Metric) -> int | None:
        if name := metric.values.get("type"):
            return next((row["attacks"] for row in records_of(result.curves["types"]) if row["type"] == name), 0)
        return super().count_trials(result, metric)

    @classmethod
    def opening(cls, result: Result) -> list[str]:
        settings = result.settings
        metrics = result.metrics
        side = "at most" if settings["attack_scores"] else "at least"
        origin = (
            f", as the {settings['rule']} rule finds on the {settings['fixed_on']} set" if settings["fixed_on"] else ""
        )
        worst = _worst_type(result)
        of_worst = (
            f" The worst type is {worst['type']}, with {worst['accepted']:,} of {worst['attacks']:,} accepted."
            if len(result.curves["types"]["type"]) > 1
            else ""
        )
        return [
            f"Accept a sample if its score is {side} {threshold_text(result, metrics['threshold'])}{origin}. That "
            f"rejects {percent(metrics['bpcer'])} % of {result.counts['bona_fide']:,} bona fide samples, and accepts "
            f"{percent(metrics['pooled_apcer'])} % of {result.counts['attacks']:,} attacks.{of_worst}"
        ]

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        def row(title: str, is_the_rule: bool, names: Sequence[str]) -> list[str]:
            remark = f" ({result.settings['rule']} rule)" if is_the_rule else ""
            return [title + remark, *(percent(result.metrics[name]) for name in names)]

        takes_worst = result.settings["rule"] == "bob"
        rows = [
            ["%", "APCER", "BPCER", "ACER"],
            row("worst type", takes_worst, ["worst_apcer", "bpcer", "worst_acer"]),
            row("pooled, as in HTER", not takes_worst, ["pooled_apcer", "bpcer", "hter"]),
        ]
        return [Table("", rows, "   ".join(in_percent(result, metric) for metric in (_AUC, _EER)))]

    @classmethod
    def sections(cls, result: Result) -> dict[str, list[Table]]:
        types = sorted(records_of(result.curves["types"]), key=lambda row: -row["apcer"])
        rows = [["type of attack", "attacks", "accepted", "APCER %"]]
        rows += [
            [printable(row["type"]), f"{row['attacks']:,}", f"{row['accepted']:,}", percent(row["apcer"])]
            for row in types[:_MOST_TYPES_SHOWN]
        ]
        footer = (
            f"The other {len(types) - _MOST_TYPES_SHOWN} are in the result." if len(types) > _MOST_TYPES_SHOWN else ""
        )
        return {"Types of attack": [Table("", rows, footer)] if len(types) > 1 else []}
