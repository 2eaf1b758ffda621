"""What every format shows: the headline figures and the notes."""

import re
from collections.abc import Sequence

from ..engine.declaration import declaration_of, label, leading_figures, metric_of, rules_of, starred_title
from ..engine.tables import Block, Table
from ..errors import printable
from ..result import Result
from .tables import csv_table, latex, latex_text, markdown, markdown_text

FORMATS = ("text", "markdown", "csv", "latex")
UNRESOLVED_NOTE = "* Too few trials to resolve this rate: it allows no error at all."
_MARKUPS = {"markdown": (markdown_text, markdown), "latex": (latex_text, latex)}


def headline_table(results: Sequence[Result]) -> Table:
    """Returns a row for each headline figure, with columns for each result's value and any interval."""
    owners: dict[str, Result] = {}
    for result in results:
        for name in leading_figures(result):
            if name not in owners or not result.resolves(name):
                owners[name] = result
    metrics = {name: metric_of(owner, name) for name, owner in owners.items()}
    in_percent = all(metric.unit == "fraction" for metric in metrics.values())
    columns = [["%" if in_percent else "", *(starred_title(owners[name], name, not in_percent) for name in metrics)]]
    has_failures = any(one.counts.get("failures_to_acquire") for one in results)
    last_row = ["Failures to acquire (count)"]
    for one in results:
        values = [metric.show(one.metrics[name]) if name in one.metrics else "" for name, metric in metrics.items()]
        columns.append([label(one) if len(results) > 1 else "value", *values])
        last_row.append(f"{one.counts.get('failures_to_acquire', 0):,}")
        if one.intervals:
            spans = [metric.show_interval(one.intervals.get(name)) for name, metric in metrics.items()]
            columns.append(["95 % interval", *spans])
            last_row.append("")
    rows = list(map(list, zip(*columns, strict=True)))
    if has_failures:
        rows.append(last_row)
    methods = dict.fromkeys(one.interval_method for one in results if one.intervals and one.interval_method)
    rules = "".join(f", by the {rule}" for rule in rules_of(results))
    return Table(f"Headline figures{rules}" + "".join(f"; intervals: {method}" for method in methods), rows)


def lead_of(results: Sequence[Result]) -> list[Block]:
    if len(results) > 1 and (joint := declaration_of(results[0]).joint_lead(results)):
        return joint
    return [block for one in results for block in declaration_of(one).lead(one)]


def section_tables(results: Sequence[Result], most: int | None = None) -> list[Table]:
    """`most` limits the tables of each section."""
    sections = (tables for one in results for tables in declaration_of(one).sections(one).values())
    return [table for tables in sections for table in tables[:most]]


def explained_terms(result: Result, blocks: Sequence[Block]) -> list[str]:
    """Returns a line for each term that the sentences use, or the tables in their titles and heads."""
    texts = [
        block
        if isinstance(block, str)
        else " ".join([block.title, *block.rows[0], *(row[0] for row in block.rows), block.footer])
        for block in blocks
    ]
    words = set(re.findall(r"\w+", " ".join(texts)))
    return [f"{term}: {meaning}." for term, meaning in declaration_of(result).terms.items() if term in words]


def own_notes(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(printable(note) for one in results for note in one.notes))


def notes(results: Sequence[Result]) -> list[str]:
    """Returns the results' notes, after the one that explains a star if any figure has one."""
    if all(one.resolves(name) for one in results for name in one.metrics):
        return own_notes(results)
    return [UNRESOLVED_NOTE, *own_notes(results)]


def formatted(results: Sequence[Result], form: str) -> str:
    """Returns the summary tables as Markdown or LaTeX; or as CSV, every metric with all its digits."""
    if form == "csv":
        return _every_metric(results)
    escape, set_table = _MARKUPS[form]
    blocks = [*(lead_of(results) or [headline_table(results)]), *section_tables(results), *notes(results)]
    paragraphs = []
    for table in (block for block in blocks if isinstance(block, Table)):
        rows = [list(map(escape, row)) for row in table.rows]
        paragraphs += [escape(table.title), set_table(rows), escape(table.footer)]
    paragraphs += [escape(block) for block in blocks if isinstance(block, str)]
    return "\n\n".join(filter(None, paragraphs))


def _every_metric(results: Sequence[Result]) -> str:
    rows: list[list[object]] = [["result", "metric", "value", "low", "high", "resolved"]]
    for one in results:
        for name, value in one.metrics.items():
            rows.append([label(one), name, value, *one.intervals.get(name, ("", "")), one.resolves(name)])
    return csv_table(rows)
