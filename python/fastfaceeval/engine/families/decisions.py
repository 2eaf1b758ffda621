"""The errors at one threshold."""

import math
from collections.abc import Sequence

from ...result import Result
from ..metric import Metric
from ..tables import Table
from ..thresholds import threshold_text
from .verification import in_percent

TAR_OVER_PEOPLE = Metric(
    "tar_over_people",
    "TAR at the threshold, averaged over people",
    better="higher",
    trials=("people_with_genuine_pairs",),
    analysed=True,
)
METRICS = (
    Metric("threshold", "Threshold", "score"),
    Metric("true_accepts", "True accepts", "count", "higher"),
    Metric("false_accepts", "False accepts", "count", "lower"),
    Metric("true_rejects", "True rejects", "count", "higher"),
    Metric("false_rejects", "False rejects", "count", "lower"),
    Metric(
        "accuracy_at_threshold",
        "Accuracy at the threshold",
        better="higher",
        headline=True,
        trials=("genuine", "impostor"),
    ),
    Metric("precision", "Precision at the threshold", better="higher"),
    Metric("recall", "Recall at the threshold", better="higher"),
    Metric("specificity", "Specificity at the threshold", better="higher"),
    Metric("f1", "F1 at the threshold", better="higher"),
    Metric("far", "FAR at the threshold", better="lower", headline=True, trials=("impostor",), digits="#.3g"),
    Metric("frr", "FRR at the threshold", better="lower", headline=True, trials=("genuine",)),
    Metric("hter", "HTER at the threshold", better="lower"),
    TAR_OVER_PEOPLE,
)
_COLUMNS = {
    "accuracy": "accuracy_at_threshold",
    "precision": "precision",
    "recall": "recall",
    "specificity": "specificity",
    "F1": "f1",
    "FAR": "far",
    "FRR": "frr",
    "HTER": "hter",
}


def origin(result: Result) -> str:
    """Returns the words that say how a criterion fixed the threshold, if one did."""
    if (criterion := result.settings.get("criterion")) is None:
        return ""
    return f", by {criterion} on {'the development file' if 'dev' in result.inputs else 'these scores'}"


def brief(result: Result) -> str:
    """Returns the headline figures at the threshold, if there is one."""
    if "threshold" not in result.metrics:
        return ""
    return "\n".join(in_percent(result, metric) for metric in METRICS if metric.headline)


def tables(result: Result, remark: str = "") -> list[Table]:
    """Returns the confusion matrix and the rates, if there is a threshold. The `remark` ends the title."""
    metrics = result.metrics
    if "threshold" not in metrics:
        return []
    matrix = [
        ["", "accepted", "rejected"],
        ["genuine", f"{metrics['true_accepts']:,}", f"{metrics['false_rejects']:,}"],
        ["impostor", f"{metrics['false_accepts']:,}", f"{metrics['true_rejects']:,}"],
    ]

    def row(title: str, ending: str) -> list[str]:
        names = (name + ending for name in _COLUMNS.values())
        return [title, *(f"{100 * metrics[name]:.5g}" if name in metrics else "" for name in names)]

    rates = [["%", *_COLUMNS], row("", "")]
    if "fta" in metrics:
        rates.append(row("with failures", "_with_fta"))
    return [Table(f"At the threshold {threshold_text(result, metrics['threshold'])}{remark}", matrix), Table("", rates)]


def comparison_notes(results: Sequence[Result]) -> list[str]:
    if len({one.metrics.get("threshold") for one in results} - {None}) < 2:
        return []
    thresholds = ", ".join(f"{one.metrics.get('threshold', math.nan):.6g}" for one in results)
    return [f"The figures at the threshold are at each result's own: {thresholds}."]
