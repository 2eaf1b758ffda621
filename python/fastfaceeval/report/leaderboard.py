"""The table of models by benchmarks, set as text, Markdown, CSV or LaTeX."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from ..engine.metric import Metric
from ..engine.tables import Rows, Table
from ..errors import check_choice, printable
from ..result import Result
from .summary import FORMATS, UNRESOLVED_NOTE
from .tables import csv_table, latex_text, markdown, markdown_text, plain

MEAN = "Mean"  # in place of a benchmark's title
# Each fact about a model, with its heading and how it is shown.
FACTS: dict[str, tuple[str, Callable[[float], str]]] = {
    "parameters": ("Parameters", lambda count: f"{count / 1e6:,.1f} M" if count >= 1e5 else f"{count:,.0f}"),
    "dimensions": ("Dimensions", "{:,.0f}".format),
    "images_per_second": ("Images/s", lambda rate: f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"),
}


class Entry(NamedTuple):
    """A figure is `level` if the paired interval of its difference from the best includes zero."""

    value: float
    resolved: bool = True
    standing: Literal["", "best", "level"] = ""


class Column(NamedTuple):
    """`entries` are by the names of the rows, and a row may lack one."""

    benchmark: str
    metric: Metric
    entries: dict[str, Entry]


class Markup(NamedTuple):
    escape: Callable[[str], str]
    best: str  # a format
    best_name: str
    dagger: str
    dash: str


PLAIN = Markup(str, "[{}]", "Brackets mark", "+", "-")
_MARKDOWN = Markup(markdown_text, "**{}**", "Bold marks", "†", "\N{EN DASH}")
_LATEX = Markup(latex_text, r"\textbf{{{}}}", "Bold marks", r"$^\dagger$", "--")


class Leaderboard(NamedTuple):
    """`results` holds each benchmark's, by the names of the rows. Printing it gives the text."""

    rows: list[str]
    columns: list[Column]
    facts: dict[str, dict[str, float]]
    notes: list[str]
    results: dict[str, dict[str, Result]]

    def __str__(self) -> str:
        return self.format()

    def format(self, form: str = "text") -> str:
        """Returns the table as text, markdown, csv or latex."""
        check_choice("format", form, FORMATS)
        return {"text": _text, "markdown": _markdown, "csv": _csv, "latex": _latex}[form](self)

    def named_results(self) -> list[Result]:
        """Returns the results, each with the names of its row and benchmark."""
        return [
            replace(result, settings=result.settings | {"model_name": row, "title": title})
            for title, members in self.results.items()
            for row, result in members.items()
        ]

    @property
    def known_facts(self) -> list[str]:
        return [name for name in FACTS if any(name in facts for facts in self.facts.values())]

    def heads(self) -> list[tuple[str, str]]:
        """Returns the two lines of each column's heading."""
        figures = [(column.benchmark, column.metric.title) for column in self.columns]
        return [("Model", ""), *figures, *((FACTS[name][0], "") for name in self.known_facts)]

    def body(self, markup: Markup) -> Rows:
        rows = []
        for row in self.rows:
            facts = self.facts.get(row, {})
            figures = [_figure(column, row, markup) for column in self.columns]
            shown = [FACTS[name][1](facts[name]) if name in facts else markup.dash for name in self.known_facts]
            rows.append([markup.escape(row), *figures, *shown])
        return rows

    def legend(self, markup: Markup) -> list[str]:
        """Returns the sentences that explain the table, and then its notes."""
        entries = [entry for column in self.columns for entry in column.entries.values()]
        standings = {entry.standing for entry in entries}
        sentences = []
        if any(column.metric.unit == "fraction" for column in self.columns):
            sentences.append("Rates are in percent.")
        if "best" in standings:
            sentences.append(f"{markup.best_name} the best.")
        if "level" in standings:
            level = " marks a figure that the paired 95 % interval does not separate from it."
            sentences.append(markup.dagger + markup.escape(level))
        if not all(entry.resolved for entry in entries):
            sentences.append(markup.escape(UNRESOLVED_NOTE))
        return list(filter(None, [" ".join(sentences), *map(markup.escape, self.notes)]))


def _figure(column: Column, row: str, markup: Markup) -> str:
    if (entry := column.entries.get(row)) is None:
        return markup.dash
    text = markup.escape(column.metric.show(entry.value) + ("" if entry.resolved else "*"))
    if entry.standing == "best":
        return markup.best.format(text)
    return text + markup.dagger if entry.standing else text


def _text(board: Leaderboard) -> str:
    # A blank after an unmarked figure keeps the digits of a column in line.
    count = len(board.columns)
    body = [
        [cell + " " if 0 < at <= count and cell[-1] not in "]+*" else cell for at, cell in enumerate(row)]
        for row in board.body(PLAIN)
    ]
    heads = [list(line) for line in zip(*board.heads(), strict=True)]
    lines = plain(Table("", [*heads, *body]), head_rows=2).splitlines()
    return "\n".join([*map(str.rstrip, lines), "", *map(printable, board.legend(PLAIN))]).rstrip()


def _markdown(board: Leaderboard) -> str:
    heads = [markdown_text(": ".join(filter(None, head))) for head in board.heads()]
    return "\n\n".join([markdown([heads, *board.body(_MARKDOWN)]), *board.legend(_MARKDOWN)])


def _csv(board: Leaderboard) -> str:
    """Has fractions with all their digits. The marks follow in columns of their own."""
    heads = [f"{one.benchmark}/{one.metric.name}" if one.metric.title else one.metric.name for one in board.columns]
    rows: list[list[object]] = [["model", *heads, *board.known_facts, *(f"{head} mark" for head in heads)]]
    for row in board.rows:
        entries = [column.entries.get(row) for column in board.columns]
        facts = [board.facts.get(row, {}).get(name, "") for name in board.known_facts]
        marks = [one and (one.standing if one.resolved else "unresolved") for one in entries]
        rows.append([row, *(one and one.value for one in entries), *facts, *marks])
    return csv_table(rows)


def _latex(board: Leaderboard) -> str:
    heads = board.heads()
    spans = [(title, len(list(group))) for title, group in itertools.groupby(heads, lambda head: head[0])]
    top = [
        latex_text(title) if width == 1 else rf"\multicolumn{{{width}}}{{c}}{{{latex_text(title)}}}"
        for title, width in spans
    ]
    rows = [top, [latex_text(title) for _, title in heads], *board.body(_LATEX)]
    lines = [" & ".join(row) + r" \\" for row in rows]
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{' '.join(board.legend(_LATEX))}}}",
            r"\begin{tabular}{l" + "r" * (len(heads) - 1) + "}",
            r"\toprule",
            *lines[:2],
            r"\midrule",
            *lines[2:],
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )
