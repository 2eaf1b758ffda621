"""The metrics and tables of error rates by group."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import printable
from ...result import Result
from ..declaration import label
from ..metric import Metric
from ..tables import Table, records_of
from ..thresholds import threshold_text

_FAR = Metric("far_group_{group}", "FAR in the group {group}", better="lower", trials=("impostor",), digits="#.3g")
_FRR = Metric("frr_group_{group}", "FRR in the group {group}", better="lower", trials=("genuine",))
METRICS = (
    Metric("group_threshold", "Threshold that the groups share", "score"),
    _FAR,
    _FRR,
    Metric("false_accepts_group_{group}", "False accepts in the group {group}", "count", "lower"),
    Metric("false_rejects_group_{group}", "False rejects in the group {group}", "count", "lower"),
    Metric("garbe", "GARBE", "number", "lower"),
    Metric("inequity_rate", "Inequity rate", "number", "lower"),
    Metric("fdr", "FDR", "number", "higher"),
    Metric("ser", "SER", "number", "lower"),
)
TERMS = {
    "GARBE": "the mean Gini coefficient of the groups' FARs and FRRs",
    "inequity": "the geometric mean of the highest over the lowest FAR, and the same for FRR",
    "FDR": "1 less the mean of the ranges of the groups' FARs and FRRs",
    "SER": "the highest group's error rate over the lowest's",
}
_RATES = ((_FRR, "frr", "genuine", "false_rejects"), (_FAR, "far", "impostor", "false_accepts"))
_INTERVAL = "95 % interval"
_SUMMARIES = {"garbe": "GARBE", "inequity_rate": "inequity rate", "fdr": "FDR", "ser": "SER"}


def counts_of(result: Result, group: str) -> dict[str, int]:
    """Returns the counts of the pairs within one group."""
    return next((row for row in records_of(result.curves["groups"]) if row["group"] == group), {})


def tables(result: Result) -> list[Table]:
    if "groups" not in result.curves:
        return []
    found = [_rates(result)]
    if "garbe" in result.metrics:
        found.append(_summaries(result))
    if "cross_group" in result.curves:
        found.append(_between_groups(result))
    return found


def error_table(result: Result, title: str, head: str, cells: Iterable[tuple[str, str, Mapping[str, Any]]]) -> Table:
    """Each cell has its title, the ending of its figures' names, and its counts and rates."""
    rows = [[head, "genuine", "false rejects", "FRR %", _INTERVAL, "impostor", "false accepts", "FAR %", _INTERVAL]]
    for name, ending, cell in cells:
        row = [printable(name)]
        for metric, rate, trials, errors in _RATES:
            interval = metric.show_interval(result.intervals.get(f"{rate}_{ending}"))
            row += [f"{cell[trials]:,}", f"{cell[errors]:,}", metric.show(cell[rate]), interval]
        rows.append(row)
    filled = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return Table(title, list(map(list, zip(*filled, strict=True))))


def _rates(result: Result) -> Table:
    cells = [(row["group"], f"group_{row['group']}", row) for row in records_of(result.curves["groups"])]
    far = result.settings["group_far"]
    basis = "" if far is None else f", which gives FAR {far:g} overall"
    threshold = threshold_text(result, result.metrics["group_threshold"])
    return error_table(result, f"Groups in {label(result)} at the threshold {threshold}{basis}", "group", cells)


def _summaries(result: Result) -> Table:
    values = (result.metrics[name] for name in _SUMMARIES)
    cells = [f"{value:.6f}" if math.isfinite(value) else "undefined" for value in values]
    return Table(
        "", [["", *_SUMMARIES.values()], ["between groups", *cells], ["if all were equal", "0", "1", "1", "1"]]
    )


def _between_groups(result: Result) -> Table:
    names = list(map(printable, result.curves["groups"]["group"].tolist()))
    matrix = result.curves["cross_group"]["far"].reshape(len(names), -1).tolist()
    rows = [["", *names]]
    for name, rates in zip(names, matrix, strict=True):
        rows.append([name, *(_FAR.show(rate) if math.isfinite(rate) else "no pairs" for rate in rates)])
    return Table("FAR % between groups", rows)
