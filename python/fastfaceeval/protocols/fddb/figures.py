"""The metrics, table and plot of FDDB."""

from collections.abc import Sequence

from ...engine.declaration import Declaration
from ...engine.metric import Metric
from ...engine.plots import Axis, Line, Panel, Plot
from ...engine.tables import Block, Table, percent
from ...engine.thresholds import threshold_text
from ...result import Result

RECALL = Metric(
    "recall_at_fp_{budget:d}", "Recall at {budget} false positives", better="higher", headline=True, trials=("faces",)
)
CONTINUOUS = Metric(
    "continuous_at_fp_{budget:d}", "Continuous rate at {budget} false positives", better="higher", headline=True
)
THRESHOLD = Metric("threshold_at_fp_{budget:d}", "Threshold at {budget} false positives", "score")
TRUE_POSITIVES = Metric(
    "true_positives_at_fp_{budget:d}", "True positives at {budget} false positives", "count", "higher"
)
FALSE_POSITIVES = Metric("false_positives_at_fp_{budget:d}", "False positives within a budget of {budget}", "count")


def _roc(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    x = Axis("False positives", limits=(0, max(1, *(max(one.settings["fp"]) for one in results))))
    curves = [one.curves["roc"] for one in results]
    return [
        Panel(
            x,
            Axis("True positive rate", limits=(0, 1)),
            [Line(curve["false_positives"], curve[column], labels[at], at, "steps") for at, curve in enumerate(curves)],
            "lower right",
            title,
        )
        for column, title in (("recall", "discrete"), ("continuous", "continuous"))
    ]


class FddbFigures(Declaration):
    metrics = (RECALL, CONTINUOUS, THRESHOLD, TRUE_POSITIVES, FALSE_POSITIVES)
    plots = (Plot("roc", "The discrete and the continuous ROC", panels=_roc),)
    terms = {  # noqa: RUF012
        "Recall": "the share of the faces that a detection overlaps by more than half, which is the discrete rate",
        "Continuous": "the sum of the overlaps of all matched detections, over the number of faces",
    }
    defining_settings = ("shape",)

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        budgets = result.settings["fp"]

        def at_each(metric: Metric) -> list[float]:
            return [result.metrics[metric.named(budget=budget)] for budget in budgets]

        rows = [
            ["False positives allowed", *(f"{budget:,}" for budget in budgets)],
            ["Recall %", *map(percent, at_each(RECALL))],
            ["Continuous rate %", *map(percent, at_each(CONTINUOUS))],
            ["  true positives", *(f"{count:,}" for count in at_each(TRUE_POSITIVES))],
            ["  false positives", *(f"{count:,}" for count in at_each(FALSE_POSITIVES))],
            ["  at scores from", *(threshold_text(result, one) for one in at_each(THRESHOLD))],
        ]
        counts = result.counts
        found = f"{counts['detections']:,} {result.settings['shape']}"
        title = f"{found} on {counts['faces']:,} faces in {counts['images']:,} images"
        return [Table(title, rows)]
