"""Draws the declared plots as figures for a paper."""

import io
import math
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ..arrays import NumpyArray
from ..engine.declaration import dataset_of, declaration_of, label
from ..engine.plots import Axis, Line, Mark, Panel, Plot
from ..errors import printable
from ..result import Result

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MOST_LABEL = 60
_MOST_COLUMNS = 4
_MOST_LEVEL_LETTERS = 40  # of an axis's names, beyond which they are slanted
# Users' names are never mathematics, and journals refuse Type 3 fonts.
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "font.size": 10,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_DASHES = ("-", "--", ":")
_NORMAL_TICKS = (*(10.0**power for power in range(-15, 0)), 0.5, 0.9)
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_DRAWING = threading.Lock()  # Matplotlib's settings are global


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes
    pdf: bytes
    is_wide: bool


def pictures(results: Sequence[Result]) -> Iterator[Picture]:
    """Draws each plot once, with every result that declares it and has its curve."""
    drawn: dict[str, tuple[Plot, list[Result]]] = {}
    for result in results:
        for plot in declaration_of(result).plots:
            if plot.curve_of(result.curves):
                drawn.setdefault(plot.name, (plot, []))[1].append(result)
    for plot, members in drawn.values():
        yield _picture(plot, panels_of(plot, members))


def leading_picture(results: Mapping[str, Result], colours: Mapping[str, int]) -> Picture | None:
    """Draws the first plot that results on one benchmark all have, with each under its name and in its colour."""
    named = [replace(one, settings=one.settings | {"name": name}) for name, one in results.items()]
    plots = declaration_of(named[0]).plots
    plot = next((plot for plot in plots if all(plot.curve_of(one.curves) for one in named)), None)
    if plot is None:
        return None
    own = [colours[name] for name in results]
    panels = [
        panel._replace(
            lines=[line._replace(colour=own[line.colour % len(own)], bold=False) for line in panel.lines],
            marks=[mark._replace(colour=own[mark.colour % len(own)]) for mark in panel.marks],
        )
        for panel in plot.lay_out(named, list(map(printable, results)))
    ]
    return _picture(plot, panels)


def panels_of(plot: Plot, results: Sequence[Result]) -> list[Panel]:
    return plot.lay_out(results, list(map(label if len(results) > 1 else dataset_of, results)))


def _picture(plot: Plot, panels: Sequence[Panel]) -> Picture:
    figure = Figure(figsize=(5.6, 4.2))
    png = io.BytesIO()
    pdf = io.BytesIO()
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(figure, panels)
        figure.savefig(png, format="png", dpi=170, pil_kwargs={"compress_level": 3})
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(plot.name, plot.caption, png.getvalue(), pdf.getvalue(), len(figure.axes) > 1)


def draw(figure: Figure, panels: Sequence[Panel]) -> None:
    if len(panels) == 1 and not panels[0].title:
        places = [figure.add_axes((0.15, 0.12, 0.815, 0.85))]
    else:
        rows = math.ceil(len(panels) / _MOST_COLUMNS)
        columns = math.ceil(len(panels) / rows)
        headroom = 1.0 if any(panel.pictures for panel in panels) else 0.0
        figure.set_size_inches(4.2 * columns + 0.6, (4.2 + headroom) * rows)
        height = figure.get_figheight()
        edges = {"left": 0.85 / figure.get_figwidth(), "right": 0.985, "hspace": 0.25 + headroom / 3.36}
        edges |= {"top": 1 - (0.336 + headroom) / height, "bottom": 0.504 / height}
        grid = figure.add_gridspec(rows, columns, **edges)
        places = [figure.add_subplot(grid[at]) for at in range(len(panels))]
    for axes, panel in zip(places, panels, strict=True):
        _draw_panel(axes, panel)


def _draw_panel(axes: Axes, panel: Panel) -> None:
    axes.set_title(panel.title, y=1.3 if panel.pictures else None)
    for at, (caption, pixels) in enumerate(panel.pictures):
        inset = axes.inset_axes((at / len(panel.pictures), 1.02, 0.95 / len(panel.pictures), 0.22))
        inset.imshow(pixels)
        inset.set_axis_off()
        inset.set_title(caption, fontsize=8, pad=2)
    axes.grid(alpha=0.25)
    handles = [_draw_line(axes, panel, line) for line in panel.lines]
    for mark in panel.marks:
        _draw_mark(axes, panel, mark)
    _set_axis(axes, "x", panel.x)
    _set_axis(axes, "y", panel.y)
    size = 8.5 if len(handles) <= 12 else 5
    corner: Any = panel.legend
    legend = axes.legend(handles, [" "] * len(handles), loc=corner, fontsize=size, edgecolor="none")
    # The labels are set afterwards, since a legend drops one that starts with an underscore.
    for text, line in zip(legend.get_texts(), panel.lines, strict=True):
        text.set(text=_shortened(line.label), parse_math=False)


def _shortened(text: str) -> str:
    return text if len(text) <= MOST_LABEL else f"{text[: MOST_LABEL // 2]}…{text[-MOST_LABEL // 2 :]}"


def _draw_line(axes: Axes, panel: Panel, line: Line) -> Artist:
    laps, colour = divmod(line.colour, len(COLOURS))
    style: dict[str, Any] = {
        "color": COLOURS[colour],
        "linestyle": "--" if line.dashed else _DASHES[laps % len(_DASHES)],
        "linewidth": 1.5,
    }
    if line.bold:
        style |= {"linewidth": 2.2, "zorder": 3}
    if line.shape == "points":
        style |= {"marker": "o", "markersize": 4}
    x = _placed(panel.x, line.x)
    y = _placed(panel.y, line.y)
    if line.shape != "bins":
        return axes.plot(x, y, drawstyle="steps-post" if line.shape == "steps" else "default", **style)[0]
    outline = axes.stairs(y, x, **style)
    axes.stairs(y, x, fill=True, color=style["color"], alpha=0.5 / len(panel.lines), linewidth=0)
    return outline


def _draw_mark(axes: Axes, panel: Panel, mark: Mark) -> None:
    colour = COLOURS[mark.colour % len(COLOURS)]
    x, y = (None if at is None else _placed(axis, [at])[0] for axis, at in ((panel.x, mark.x), (panel.y, mark.y)))
    if x is not None and y is not None:
        axes.plot(x, y, "o", color=colour, markeredgecolor="white", markersize=8, zorder=4)
    elif x is not None:
        axes.axvline(x, ymax=0.8, color=colour, linestyle=":", linewidth=1.3)
    elif y is not None:
        axes.axhline(y, color=colour, linestyle=":", linewidth=1.3)


def _placed(axis: Axis, values: NumpyArray | Sequence[float]) -> NumpyArray:
    if axis.scale != "normal":
        return np.asarray(values)
    return np.asarray(np.vectorize(NormalDist().inv_cdf)(np.clip(values, 1e-15, 1 - 1e-9)))


def _set_axis(axes: Axes, side: str, axis: Axis) -> None:
    ruler = axes.xaxis if side == "x" else axes.yaxis
    ruler.set_label_text(axis.title)
    ticks = list(axis.ticks)
    if axis.scale == "log":
        axes.set(**{f"{side}scale": "log", f"{side}margin": 0})
        ruler.set_major_locator(LogLocator(numticks=12))
        ruler.set_major_formatter(FuncFormatter(lambda value, _: _tick_text(value)))
        ruler.set_minor_locator(NullLocator())
    elif axis.scale == "normal" and axis.limits and not ticks:
        ticks = [tick for tick in _NORMAL_TICKS if axis.limits[0] <= tick <= axis.limits[1]]
        ticks = ticks[:: -1 - len(ticks) // 10]
    if ticks:
        # Where the ticks reach above 1 they count things, and are not rates.
        texts = [f"{tick:g}" if axis.scale == "linear" or max(ticks) > 1 else _tick_text(tick) for tick in ticks]
        ruler.set_ticks(_placed(axis, ticks), texts)
    if axis.names:
        is_crowded = sum(map(len, axis.names)) > _MOST_LEVEL_LETTERS
        texts = [name[:_MOST_LEVEL_LETTERS] for name in axis.names]
        ruler.set_ticks(range(len(texts)), texts, rotation=30 * is_crowded, fontsize=6 if is_crowded else None)
    if axis.limits:
        axes.set(**{f"{side}lim": tuple(_placed(axis, axis.limits))})


def _tick_text(value: float) -> str:
    """Returns a power of ten with its exponent raised, and any other number as it is."""
    exponent = round(math.log10(value))
    if exponent == 0 or not math.isclose(value, 10.0**exponent):
        return f"{value:g}"
    return "10" + str(exponent).translate(_SUPERSCRIPTS)
