"""Plots as plain data, which `report` draws."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from ..arrays import NumpyArray
from ..result import Curve, Result


class Axis(NamedTuple):
    """A normal axis spaces rates by their normal deviates, and needs `limits`. `names` stand at 0, 1, 2 and so on."""

    title: str
    scale: Literal["linear", "log", "normal"] = "linear"
    limits: tuple[float, float] | None = None
    ticks: Sequence[float] = ()
    names: Sequence[str] = ()


class Line(NamedTuple):
    """`colour` is a place in the palette. For bins, `x` holds the edges. Points are joined by a line."""

    x: NumpyArray
    y: NumpyArray
    label: str
    colour: int
    shape: Literal["line", "steps", "bins", "points"] = "line"
    dashed: bool = False
    bold: bool = False


class Mark(NamedTuple):
    """A point, or a dotted line where it has only one coordinate."""

    x: float | None
    y: float | None
    colour: int


class Panel(NamedTuple):
    """`pictures` are RGB arrays with their captions, which stand in a row above the axes."""

    x: Axis
    y: Axis
    lines: list[Line]
    legend: str = "best"
    title: str = ""
    marks: Sequence[Mark] = ()
    pictures: Sequence[tuple[str, NumpyArray]] = ()


class Plot(NamedTuple):
    """A figure of a report, with a line for each result from the columns `x` and `y` of the curve `name`.

    For anything else, `panels` takes the results and their labels. A result is drawn if it has one of `curves`,
    which by default is the plot's name.
    """

    name: str
    caption: str = ""
    x: str = ""
    y: str = ""
    x_title: str = ""
    y_title: str = ""
    log_x: bool = False
    optional: bool = False  # whether a result may lack the curve, as it always may with `panels`
    panels: Callable[[Sequence[Result], Sequence[str]], list[Panel]] | None = None
    curves: tuple[str, ...] = ()

    def curve_of(self, curves: Mapping[str, Curve]) -> str | None:
        return next((name for name in self.curves or (self.name,) if name in curves), None)

    def lay_out(self, results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
        if self.panels:
            return self.panels(results, labels)
        lines = []
        for at, (result, label) in enumerate(zip(results, labels, strict=True)):
            curve = result.curves[self.curve_of(result.curves) or self.name]
            lines.append(Line(curve[self.x], curve[self.y], label, at))
        x = Axis(self.x_title or _title(self.x), "log" if self.log_x else "linear")
        return [Panel(x, Axis(self.y_title or _title(self.y)), lines)]


def _title(column: str) -> str:
    return column.replace("_", " ").capitalize()


def rising_steps(
    x: Axis, y_title: str, curves: Sequence[tuple[NumpyArray, NumpyArray]], labels: Sequence[str]
) -> list[Panel]:
    """Returns the panel of rates that rise towards 1."""
    lines = [Line(*curve, labels[at], at, "steps") for at, curve in enumerate(curves)]
    lowest = min(float(line.y[0]) for line in lines)
    margin = max(1 - lowest, 0.01) / 25
    return [Panel(x, Axis(y_title, limits=(lowest - margin, 1 + margin)), lines, "lower right")]
