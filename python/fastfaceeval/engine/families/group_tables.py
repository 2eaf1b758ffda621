"""The metrics and tables of error rates by group."""

import math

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


def _rates(result: Result) -> Table:
    rows = [["group", "genuine", "false rejects", "FRR %", "impostor", "false accepts", "FAR %"]]
    for group in records_of(result.curves["groups"]):
        genuine = [f"{group['genuine']:,}", f"{group['false_rejects']:,}", _FRR.show(group["frr"])]
        impostor = [f"{group['impostor']:,}", f"{group['false_accepts']:,}", _FAR.show(group["far"])]
        rows.append([printable(group["group"]), *genuine, *impostor])
    far = result.settings["group_far"]
    basis = "" if far is None else f", which gives FAR {far:g} overall"
    threshold = threshold_text(result, result.metrics["group_threshold"])
    return Table(f"Groups in {label(result)} at the threshold {threshold}{basis}", rows)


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
