"""Plain text tables."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ..metrics.rates import lowest_accepted, rate_name
from ..result import Result

Rows = list[list[str]]
FORMATS = ("text", "markdown", "csv", "latex")
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else "?" for char in text)


def table(title: str, rows: Rows) -> str:
    """The first row is the heading. The first column is set left and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    return "\n".join([title] * bool(title) + [lines[0], "-" * len(lines[0]), *lines[1:]])


def percent(value: float) -> str:
    return f"{100 * value:.2f}"


def threshold_text(result: Result, threshold: float) -> str:
    """Returns the fewest digits that, given back as --threshold, accept exactly the same scores."""
    threshold = result.short_thresholds.get(threshold, threshold)
    digits = 17
    if result.protocol != "wider" and "scores" not in (result.protocol, *result.inputs):
        # Scores are float32 here, so any number that rounds to the same lowest accepted score will do.
        sign = -1 if result.settings.get("distance") else 1

        def lowest(value: float) -> float:
            return float(lowest_accepted(sign * value, np.dtype(np.float32)))

        digits = next(
            (count for count in range(1, 17) if lowest(float(f"{threshold:.{count}g}")) == lowest(threshold)), 17
        )
        step = (
            sign * float(np.spacing(np.float32(abs(threshold)))) / 2 if digits > 9 and math.isfinite(threshold) else 0
        )
        if step and lowest(float(f"{threshold - step:.9g}")) == lowest(threshold):
            threshold = threshold - step
            digits = 9
    short = float(f"{threshold:.{digits}g}") + 0.0
    # A command line takes -0.00001 for a number, but -1e-05 for an option.
    return repr(short) if short >= 0 else np.format_float_positional(short, trim="0")


def markdown(rows: Rows) -> str:
    cells = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [" | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]
    rule = "|".join([":" + "-" * (widths[0] + 1), *("-" * (width + 1) + ":" for width in widths[1:])])
    return "\n".join([f"| {lines[0]} |", f"|{rule}|", *(f"| {line} |" for line in lines[1:])])


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&$~]", r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def latex(rows: Rows) -> str:
    lines = [" & ".join(map(latex_text, row)) + r" \\" for row in rows]
    start = r"\begin{tabular}{l" + "r" * (len(rows[0]) - 1) + "}"
    return "\n".join([start, r"\hline", lines[0], r"\hline", *lines[1:], r"\hline", r"\end{tabular}"])


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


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


def rate_heads(result: Result, kind: str, rates: Sequence[float]) -> list[str]:
    """With a star on each rate that the data cannot resolve."""
    return [rate_name(rate) + "*" * (f"{kind}_{rate_name(rate)}" in result.unresolved) for rate in rates]
