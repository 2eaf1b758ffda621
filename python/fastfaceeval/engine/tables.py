"""Tables as plain data, which `report` sets as text, Markdown, LaTeX or HTML."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays import NumpyArray
from ..metrics.rates import rate_name
from ..result import Curve, Result

Rows: TypeAlias = list[list[str]]


class Table(NamedTuple):
    """The first row is the heading. The first column is set left and the others right."""

    title: str
    rows: Rows
    footer: str = ""


Block: TypeAlias = Table | str


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def percent(value: float) -> str:
    return f"{100 * value:.2f}"


def rate_heads(result: Result, kind: str, rates: Sequence[float]) -> list[str]:
    """Returns the rates as column heads, with a star on each that the data cannot resolve."""
    return [f"{name}*" if f"{kind}_{name}" in result.unresolved else name for name in map(rate_name, rates)]


def at_rates(result: Result, prefix: str, rates: Sequence[float]) -> list[float]:
    """Returns the figure whose name is the prefix and a rate, for each rate."""
    return [result.metrics[f"{prefix}_{rate_name(rate)}"] for rate in rates]


def records_of(curve: Mapping[str, NumpyArray]) -> list[dict[str, Any]]:
    """Returns a curve row by row."""
    rows = zip(*(column.tolist() for column in curve.values()), strict=False)
    return [dict(zip(curve, row, strict=True)) for row in rows]


def curve_of(rows: Sequence[NamedTuple]) -> Curve:
    """Returns rows of one kind as a curve, with a column for each field."""
    return dict(zip(rows[0]._fields, map(np.array, zip(*rows, strict=True)), strict=True))
