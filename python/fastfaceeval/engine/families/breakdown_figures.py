"""The metrics, table and plot of error rates by a number or category of the images."""

from collections.abc import Sequence

import numpy as np

from ...errors import printable
from ...result import Result
from ..declaration import label
from ..metric import Metric
from ..plots import Axis, Line, Panel, Plot
from ..tables import Table, records_of
from ..thresholds import threshold_text
from .group_tables import error_table
from .verdict import decision_of

METRICS = (
    Metric("far_by_{cell}", "FAR of the pairs {cell}", better="lower", trials=("impostor",), digits="#.3g"),
    Metric("frr_by_{cell}", "FRR of the pairs {cell}", better="lower", trials=("genuine",)),
    Metric("false_accepts_by_{cell}", "False accepts of the pairs {cell}", "count", "lower"),
    Metric("false_rejects_by_{cell}", "False rejects of the pairs {cell}", "count", "lower"),
)
_MOST_PLOTTED = 4


def cell_name(first: str, second: str) -> str:
    return f"{first} vs {second}".replace(" ", "_")


def count_trials(result: Result, metric: Metric) -> int | None:
    """Works as `Declaration.count_trials` does, but a cell's rate is a share of that cell's pairs."""
    counts = result.counts
    if cell := metric.values.get("cell"):
        rows = records_of(result.curves["breakdown"])
        counts = next((row for row in rows if cell_name(row["first"], row["second"]) == cell), {})
    return metric.count_trials(counts) if metric.trials else None


def tables(result: Result) -> list[Table]:
    """Two bins that no pair joins have no row."""
    if "breakdown" not in result.curves or not (decision := decision_of(result)):
        return []
    rows = [
        (f"{row['first']} vs {row['second']}", f"by_{cell_name(row['first'], row['second'])}", row)
        for row in records_of(result.curves["breakdown"])
        if row["genuine"] or row["impostor"]
    ]
    threshold = threshold_text(result, decision.threshold)
    title = f"Errors in {label(result)} by the bins of a pair's two images, at the threshold {threshold}"
    return [error_table(result, title, "bins", rows)]


def _panel(result: Result, title: str, rate: str) -> Panel:
    curve = result.curves["breakdown"]
    bins = list(map(printable, dict.fromkeys(curve["second"].tolist())))
    matrix = np.empty((len(bins), len(bins)))
    first, second = np.triu_indices(len(bins))
    matrix[first, second] = matrix[second, first] = 100 * curve[rate]
    places = np.arange(len(bins))
    lines = [Line(places, rates, f"with {bins[at]}", at, "points") for at, rates in enumerate(matrix)]
    top = 1.05 * np.nanmax(matrix, initial=0) or 1
    y = Axis(f"{rate.upper()} %", limits=(-top / 50, top))
    return Panel(Axis("One image's bin", names=bins), y, lines, title=title)


def _panels(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    shown = zip(results[:_MOST_PLOTTED], labels, strict=False)
    return [_panel(result, title, rate) for result, title in shown for rate in ("frr", "far")]


PLOT = Plot("breakdown", "Error rates by one image's bin, with a line for each bin of the other", panels=_panels)
