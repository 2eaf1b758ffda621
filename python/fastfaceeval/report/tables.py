"""Sets tables as text, Markdown, LaTeX and CSV."""

import math
import re
from collections.abc import Iterable

from ..engine.tables import Rows, Table, spreadsheet_text
from ..errors import printable

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def _aligned(rows: Rows) -> Rows:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]


def plain(table: Table, head_rows: int = 1) -> str:
    rows = ["   ".join(row) for row in _aligned([list(map(printable, row)) for row in table.rows])]
    rule = "-" * len(rows[0])
    lines = [printable(table.title), *rows[:head_rows], rule, *rows[head_rows:], printable(table.footer)]
    return "\n".join(filter(None, lines))


def markdown(rows: Rows) -> str:
    """The cells are Markdown already."""
    head, *body = _aligned([[cell.replace("|", "\\|") for cell in row] for row in rows])
    rule = "|".join([":" + "-" * (len(head[0]) + 1), *("-" * (len(cell) + 1) + ":" for cell in head[1:])])
    return "\n".join([f"| {' | '.join(head)} |", f"|{rule}|", *(f"| {' | '.join(row)} |" for row in body)])


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&$~]", r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def latex(rows: Rows) -> str:
    """The cells are LaTeX already."""
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    start = r"\begin{tabular}{l" + "r" * (len(rows[0]) - 1) + "}"
    return "\n".join([start, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"])


def csv_table(rows: Iterable[Iterable[object]]) -> str:
    """Numbers keep all their digits, and those that are not finite leave their cell empty."""
    import csv
    import io

    def cell(value: object) -> object:
        if isinstance(value, str):
            return spreadsheet_text(printable(value))
        return "" if isinstance(value, float) and not math.isfinite(value) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue().rstrip("\n")
