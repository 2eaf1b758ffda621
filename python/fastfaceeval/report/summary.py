"""The tables that every format shares: headline figures, groups and comparisons."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..result import Result
from .names import UNRESOLVED_NOTE, label, title
from .tables import Rows, csv_table, latex, latex_text, markdown, markdown_text, printable, threshold_text

_SUMMARIES = {"garbe": "GARBE", "inequity_rate": "inequity rate", "fdr": "FDR", "ser": "SER"}


class Table(NamedTuple):
    title: str
    rows: Rows


def rate(metric: str, value: float, sign: str = "") -> str:
    """In percent, with the digits that tell good models apart."""
    if not math.isfinite(value):
        return "undefined"
    return format(100 * value, sign + (".4f" if metric == "auc" else "#.3g" if metric == "far" else ".2f"))


def span(metric: str, bounds: Sequence[float] | None, sign: str = "") -> str:
    return "" if bounds is None or math.isnan(bounds[0]) else " to ".join(rate(metric, bound, sign) for bound in bounds)


def headline_table(results: Sequence[Result]) -> Table:
    methods = dict.fromkeys(one.interval_method for one in results if one.intervals and one.interval_method)
    heads = [
        head
        for one in results
        for head in (label(one) if len(results) > 1 else "value", "95 % interval")[: 1 + bool(one.intervals)]
    ]
    rows = [["%", *heads]]
    for metric in dict.fromkeys(name for one in results for name in one.headline):
        row = [title(min(results, key=lambda one: one.resolves(metric)), metric)]
        for one in results:
            row.append(rate(metric, one.metrics[metric]) if metric in one.metrics else "")
            row += [span(metric, one.intervals.get(metric))] * bool(one.intervals)
        rows.append(row)
    if any(one.counts.get("failures_to_acquire") for one in results):
        counts = ([f"{one.counts.get('failures_to_acquire', 0):,}", ""][: 1 + bool(one.intervals)] for one in results)
        rows.append(["Failures to acquire (count)", *(cell for cells in counts for cell in cells)])
    return Table("Headline figures" + "".join(f"; intervals: {method}" for method in methods), rows)


def group_tables(result: Result) -> list[Table]:
    if "groups" not in result.curves:
        return []
    metrics = result.metrics
    columns = result.curves["groups"]
    far = result.settings["group_far"]
    rows = [["group", "genuine", "false rejects", "FRR %", "impostor", "false accepts", "FAR %"]]
    for name, genuine, impostor, rejects, accepts, frr, group_far in zip(
        *(column.tolist() for column in columns.values()), strict=True
    ):
        rows.append(
            [
                printable(name),
                f"{genuine:,}",
                f"{rejects:,}",
                rate("frr", frr),
                f"{impostor:,}",
                f"{accepts:,}",
                rate("far", group_far),
            ]
        )
    basis = f", which gives FAR {far:g} overall" if far is not None else ""
    threshold = threshold_text(result, metrics["group_threshold"])
    tables = [Table(f"Groups in {label(result)} at the threshold {threshold}{basis}", rows)]
    if "garbe" in metrics:
        values = [f"{metrics[key]:.6f}" if math.isfinite(metrics[key]) else "undefined" for key in _SUMMARIES]
        tables.append(
            Table(
                "", [["", *_SUMMARIES.values()], ["between groups", *values], ["if all were equal", "0", "1", "1", "1"]]
            )
        )
    if "cross_group" in result.curves:
        names = [printable(name) for name in columns["group"].tolist()]
        matrix = result.curves["cross_group"]["far"].reshape(len(names), -1).tolist()
        body = [
            [name, *(rate("far", value) if math.isfinite(value) else "no pairs" for value in row)]
            for name, row in zip(names, matrix, strict=True)
        ]
        tables.append(Table("FAR % between groups", [["", *names], *body]))
    return tables


def _differences(result: Result) -> list[dict[str, Any]]:
    columns = result.curves["differences"]
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*(one.tolist() for one in columns.values()), strict=True)
    ]


def comparison_table(result: Result) -> Table:
    baseline, *others = map(printable, result.settings["results"])
    rows = {
        "": ["%", baseline, *(head for name in others for head in (name, "difference", "95 % interval", "verdict"))]
    }
    for one in _differences(result):
        metric = one["metric"]
        row = rows.setdefault(metric, [title(result, metric), rate(metric, one["baseline"])])
        row += [
            rate(metric, one["value"]),
            rate(metric, one["difference"], "+"),
            span(metric, (one["low"], one["high"]), "+"),
            one["verdict"],
        ]
    method = f"; intervals: {result.interval_method}" if result.interval_method else ""
    return Table(f"{label(result)}{method}", list(rows.values()))


def verdicts(result: Result) -> list[str]:
    sentences = []
    baseline, *others = result.settings["results"]
    for name in others:
        found = [
            one["verdict"] for one in _differences(result) if one["result"] == name and one["verdict"] != "unknown"
        ]
        better = found.count("better")
        worse = found.count("worse")
        count = len(found)
        if not found:
            sentences.append(f"Whether {name} beats {baseline} is unknown, since there are no paired intervals.")
        elif better and worse:
            sentences.append(
                f"Mixed: {name} is better than {baseline} on {better} of {count} figures, and worse on {worse}."
            )
        elif better or worse:
            winner, loser = (name, baseline) if better else (baseline, name)
            sentences.append(
                f"{winner} beats {loser}: it is better on {better + worse} of {count} figures, and worse on none."
            )
        else:
            sentences.append(
                f"No clear difference between {name} and {baseline}: each of the {count} intervals includes zero."
            )
    return list(map(printable, sentences))


def notes(results: Sequence[Result]) -> list[str]:
    starred = any(not one.resolves(name) for one in results for name in one.metrics)
    return [UNRESOLVED_NOTE] * starred + list(dict.fromkeys(printable(note) for one in results for note in one.notes))


def formatted(results: Sequence[Result], form: str) -> str:
    """As Markdown or LaTeX, the summary tables; as CSV, every metric as a fraction with all its digits."""
    if form == "csv":
        rows: list[list[Any]] = [["result", "metric", "value", "low", "high", "resolved"]]
        for one in results:
            rows += [
                [label(one), name, value, *one.intervals.get(name, ("", "")), one.resolves(name)]
                for name, value in one.metrics.items()
            ]
        return csv_table(rows)
    if results[0].protocol == "compare":
        tables = list(map(comparison_table, results))
        remarks = [line for one in results for line in verdicts(one)]
    else:
        tables = [headline_table(results), *(table for one in results for table in group_tables(one))]
        remarks = []
    text, draw = (
        (latex_text, latex)
        if form == "latex"
        else (markdown_text, lambda rows: markdown([list(map(markdown_text, row)) for row in rows]))
    )
    blocks = [block for table in tables for block in (text(table.title), draw(table.rows)) if block]
    return "\n\n".join([*blocks, *map(text, [*remarks, *notes(results)])])
