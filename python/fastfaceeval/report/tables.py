"""Plain text tables."""

from collections.abc import Sequence

from ..metrics.rates import rate_name
from ..result import Result

Rows = list[list[str]]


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


def markdown(rows: Rows) -> str:
    cells = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [" | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]
    rule = "|".join([":" + "-" * (widths[0] + 1), *("-" * (width + 1) + ":" for width in widths[1:])])
    return "\n".join([f"| {lines[0]} |", f"|{rule}|", *(f"| {line} |" for line in lines[1:])])


def rate_heads(result: Result, kind: str, rates: Sequence[float]) -> list[str]:
    """With a star on each rate that the data cannot resolve."""
    return [rate_name(rate) + "*" * (f"{kind}_{rate_name(rate)}" in result.unresolved) for rate in rates]
