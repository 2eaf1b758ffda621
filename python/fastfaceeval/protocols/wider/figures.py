"""The metrics, tables and plot of face detection."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from ...engine.declaration import Declaration
from ...engine.metric import Catalogue, Metric
from ...engine.plots import Axis, Line, Panel, Plot
from ...engine.tables import Block, Table, percent, records_of
from ...engine.thresholds import threshold_text
from ...errors import printable
from ...result import Result

BREAKDOWN = "recall_by_"  # starts the name of each curve of a breakdown
_OF_ALL_FACES = (
    Metric("ap", "AP", better="higher", headline=True),
    Metric("max_recall", "Highest recall", better="higher"),
    Metric("recall_at_precision_{precision:g}", "Recall at precision {precision}", better="higher"),
    Metric("best_f1", "Best F1", better="higher"),
    Metric("best_f1_threshold", "Threshold of the best F1", "score"),
)
_SIZES = ("small", "medium", "large")
_OF_COCO = (
    Metric("ap_50", "AP at IoU 0.5", better="higher", headline=True),
    Metric("ap_75", "AP at IoU 0.75", better="higher", headline=True),
    Metric("ap_small", "AP of small faces", better="higher"),
    Metric("ap_large", "AP of large faces", better="higher"),
    Metric("ar_1", "AR with one detection an image", better="higher"),
    Metric("ar_10", "AR with ten detections an image", better="higher"),
    Metric("ar", "AR", better="higher"),
    *(Metric(f"ar_{size}", f"AR of {size} faces", better="higher") for size in _SIZES),
)
# WIDER FACE has a subset of this name, whose AP is a headline figure.
_COCO_MEDIUM = Metric("ap_medium", "AP of medium faces", better="higher")


def endings(subsets: Sequence[str]) -> list[str]:
    """Returns what each subset adds to the name of a metric, count or curve."""
    return [f"_{subset}" for subset in subsets] if len(subsets) > 1 else [""]


def _of_a_subset(metric: Metric) -> Metric:
    return replace(metric, name=metric.name + "_{subset}", title=metric.title + " {subset}")


def _precision_recall(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    """Returns a panel for each subset, with the legend ranked by AP."""
    subsets = results[0].settings["subsets"]
    panels = []
    for subset, ending in zip(subsets, endings(subsets), strict=True):
        aps = [one.metrics[f"ap{ending}"] for one in results]
        lines = []
        for at in sorted(range(len(results)), key=aps.__getitem__, reverse=True):
            curve = results[at].curves[f"pr{ending}"]
            label = f"{printable(results[at].settings.get('name') or 'AP')} {aps[at]:.3f}"
            lines.append(Line(curve["recall"], curve["precision"], label, at, bold=at == 0))
        x = Axis("Recall", limits=(0, 1))
        panels.append(Panel(x, Axis("Precision", limits=(0, 1.02)), lines, "lower left", subset))
    return panels


class DetectionFigures(Declaration):
    metrics = (
        *_OF_ALL_FACES,
        *map(_of_a_subset, _OF_ALL_FACES),
        *_OF_COCO,
        Metric("breakdown_threshold", "Threshold of the breakdown", "score"),
        Metric("recall_{kind:word}_{group}", "Recall of faces whose {kind} is {group}", better="higher"),
    )
    plots = (Plot("pr", "Precision against recall, with the AP", panels=_precision_recall, curves=("pr", "pr_easy")),)
    error_lists = {"false_positive": "Most confident false positives, which may be unlabelled faces"}  # noqa: RUF012
    defining_settings = ("rule", "iou", "plus_one", "max_detections")

    @classmethod
    def catalogue_of(cls, result: Result) -> Catalogue:
        return _coco_catalogue() if result.settings.get("rule") == "coco" else cls.catalogue

    @classmethod
    def named_rule(cls, result: Result) -> str:
        return "coco rule" if result.settings.get("rule") == "coco" else ""

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        if result.settings["rule"] == "coco":
            return [_by_size(result)]
        blocks: list[Block] = [_by_subset(result)]
        if "breakdown_threshold" in result.metrics:
            blocks.append(_breakdown(result))
        return blocks

    @classmethod
    def sections(cls, result: Result) -> dict[str, list[Table]]:
        return {"Ranking": [_leaderboard([result, *result.baselines])]} if result.baselines else {}

    @classmethod
    def listed_curves(cls, result: Result) -> dict[str, str]:
        return {name: name.replace("_", " ").capitalize() for name in result.curves if name.startswith(BREAKDOWN)}


@functools.cache
def _coco_catalogue() -> Catalogue:
    return Catalogue([*DetectionFigures.metrics, _COCO_MEDIUM])


def _by_size(result: Result) -> Table:
    counts = result.counts
    cap = result.settings["max_detections"]
    ends = ["", *(f"_{size}" for size in _SIZES)]

    def row(title: str, name: str) -> list[str]:
        values = (result.metrics.get(name + ending) for ending in ends)
        return [title, *("" if value is None else _COCO_MEDIUM.show(value) for value in values)]

    rows = [
        ["%", "all", *_SIZES],
        row("AP at IoU 0.5 to 0.95", "ap"),
        row("  at 0.5", "ap_50"),
        row("  at 0.75", "ap_75"),
        row(f"AR with {cap:,} detections an image", "ar"),
        row("  with 10", "ar_10"),
        row("  with 1", "ar_1"),
        ["faces", *(f"{counts[f'faces{ending}']:,}" for ending in ends)],
    ]
    return Table(f"{counts['detections']:,} detections in {counts['images']:,} images; coco rule", rows)


def _by_subset(result: Result) -> Table:
    settings = result.settings
    counts = result.counts
    ends = endings(settings["subsets"])

    def of_each(name: str) -> list[float]:
        return [result.metrics[name + ending] for ending in ends]

    rows = [
        ["", *settings["subsets"]],
        ["AP", *(f"{ap:.6f}" for ap in of_each("ap"))],
        ["faces", *(f"{counts[f'faces{ending}']:,}" for ending in ends)],
        ["highest recall %", *map(percent, of_each("max_recall"))],
    ]
    for level in settings["precision"]:
        rows.append([f"recall % at precision {level:g}", *map(percent, of_each(f"recall_at_precision_{level:g}"))])
    rows.append(["best F1", *(f"{f1:.4f}" for f1 in of_each("best_f1"))])
    rows.append(["  at scores from", *(threshold_text(result, one) for one in of_each("best_f1_threshold"))])
    empty = f" ({count:,} have none)" if (count := counts.get("images_without_detections")) else ""
    title = (
        f"{counts['detections']:,} detections in {counts['images']:,} images{empty}; {settings['rule']} rule, "
        f"IoU {settings['iou']:g} {'with' if settings['plus_one'] else 'without'} the +1 pixel"
    )
    return Table(title, rows)


def _breakdown(result: Result) -> Table:
    rows = [["", "faces", "recall %", "highest recall %"]]
    for name, curve in result.curves.items():
        for row in records_of(curve) if name.startswith(BREAKDOWN) else ():
            group = row["group"].replace("_up", " and up").replace("_", " to ")
            recalls = percent(row["recall"]), percent(row["max_recall"])
            rows.append([f"{name.removeprefix(BREAKDOWN)} {group}", f"{row['faces']:,}", *recalls])
    threshold = threshold_text(result, result.metrics["breakdown_threshold"])
    return Table(f"Recall of {result.settings['subsets'][-1]} faces at scores from {threshold}", rows)


def _leaderboard(results: Sequence[Result]) -> Table:
    subsets = results[0].settings["subsets"]
    rows = [["AP", *subsets]]
    for one in sorted(results, key=lambda result: -result.metrics[f"ap_{subsets[-1]}"]):
        name = printable(one.settings["name"] or "this run")
        rows.append([name, *(f"{one.metrics[f'ap_{subset}']:.4f}" for subset in subsets)])
    return Table("", rows)
