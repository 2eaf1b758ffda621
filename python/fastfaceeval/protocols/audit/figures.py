"""The metrics, tables and plots of an audit."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

from ...engine.declaration import Declaration
from ...engine.metric import Metric
from ...engine.plots import Axis, Line, Mark, Panel, Plot
from ...engine.tables import Block, Table, percent, records_of
from ...errors import printable
from ...result import Result

_SHOWN = 5
_CAUTION = "These are suspects, and no data has been changed. With --out, each list is written whole."
# Each finding's words, its threshold, what it is counted among, and the side of the threshold that it lies on.
_FINDINGS = {
    "suspect_images": ("Images that do not fit their identity", "image_threshold", "checked_images", "below"),
    "duplicate_identities": ("Identities that repeat an earlier one", "threshold", "identities", "from"),
    "near_duplicates": ("Photos that repeat an earlier one", "copy_threshold", "images", "from"),
    "overlapping_identities": ("Identities that are in the other set", "overlap_threshold", "identities", "from"),
}
_TOPS = {
    "suspect_images": ("image", "score", "likelier_identity", "likelier_score"),
    "duplicate_identities": ("identity", "same_as", "score"),
    "near_duplicates": ("image", "copy_of", "score"),
    "overlap": ("identity", "in_other_set", "score"),
}


def _ranked_panels(
    curve: str, threshold: str, titles: tuple[str, str], results: Sequence[Result], labels: Sequence[str]
) -> list[Panel]:
    lines = [
        Line(one.curves[curve]["rank"], one.curves[curve]["score"], labels[at], at) for at, one in enumerate(results)
    ]
    marks = [Mark(None, one.metrics[threshold], at) for at, one in enumerate(results)]
    return [Panel(Axis(titles[0], "log"), Axis(titles[1]), lines, marks=marks)]


class AuditFigures(Declaration):
    metrics = (
        Metric("suspect_share", "Suspect images", better="lower", headline=True, trials=("checked_images",)),
        Metric("duplicate_share", "Duplicate identities", better="lower", headline=True, trials=("identities",)),
        *(Metric(name, title, "count", "lower") for name, (title, *_) in _FINDINGS.items()),
        Metric("unique_identities", "Unique identities", "count", "higher"),
        Metric(
            "published_outliers", "Outliers by InsightFace's rule, whose centre includes the image", "count", "lower"
        ),
        Metric("threshold", "Threshold of duplicate identities", "score"),
        Metric("image_threshold", "Threshold of suspect images", "score"),
        Metric("copy_threshold", "Threshold of near-duplicate photos", "score"),
        Metric("overlap_threshold", "Threshold of overlap", "score"),
    )
    plots = (
        Plot(
            "image_fit",
            "Each image against its identity's other images. Those below the dotted line are suspects.",
            panels=partial(_ranked_panels, "image_fit", "image_threshold", ("Images, worst first", "Cosine")),
        ),
        Plot(
            "identity_likeness",
            "Each identity against the nearest earlier one. Those above the dotted line are listed.",
            panels=partial(_ranked_panels, "identity_likeness", "threshold", ("Identities, nearest first", "Cosine")),
        ),
    )
    error_lists: ClassVar[Mapping[str, str]] = {
        **Declaration.error_lists,
        "suspect": "Suspect images, beside a typical one of their identity, and with any likelier other",
        "duplicate": "Identities that may be one person",
        "copy": "Near-duplicate photos",
        "overlap": "Identities that may be in the other set",
    }
    defining_settings = ("threshold", "image_threshold", "missing")
    scores_from_kernels = True

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        tops = [_top(result, name, columns) for name, columns in _TOPS.items() if name in result.curves]
        return [_findings(result, _CAUTION), *(table for table in tops if len(table.rows) > 1)]

    @classmethod
    def brief(cls, result: Result) -> list[Block]:
        return [_findings(result, _CAUTION)]

    @classmethod
    def opening(cls, result: Result) -> list[str]:
        metrics = result.metrics
        overlap = metrics.get("overlapping_identities")
        suspects = metrics.get("suspect_images")
        wrong = "none could be checked," if suspects is None else f"{suspects:,} may have the wrong label"
        return [
            f"Of {result.counts['images']:,} images, {wrong} and "
            f"{metrics['near_duplicates']:,} may be copies. Of {result.counts['identities']:,} identities, "
            f"{metrics['unique_identities']:,} seem to be unique"
            + ("." if overlap is None else f", and {overlap:,} may be in the other set.")
        ]


def _findings(result: Result, footer: str) -> Table:
    rows = [["", "found", "among", "%", "cosine"]]
    for name, (title, threshold, among, side) in _FINDINGS.items():
        if name in result.metrics:
            cut = f"{side} {result.metrics[threshold]:.3f}"
            found, total = result.metrics[name], result.counts[among]
            rows.append([title, f"{found:,}", f"{total:,}", percent(found / total), cut])
    return Table("", rows, footer)


def _top(result: Result, name: str, columns: Sequence[str]) -> Table:
    def cell(value: object) -> str:
        return f"{value:.3f}".replace("nan", "") if isinstance(value, float) else printable(str(value))

    rows = records_of({column: result.curves[name][column][:_SHOWN] for column in columns})
    heads = [column.replace("_", " ") for column in columns]
    return Table(name.replace("_", " ").capitalize(), [heads, *(list(map(cell, row.values())) for row in rows)])
