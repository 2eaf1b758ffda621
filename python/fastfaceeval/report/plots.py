"""Curves as figures for a paper."""

import io
import math
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ..arrays import NumpyArray
from ..result import Result
from .detection import suffixes
from .names import label
from .tables import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MOST_DISTRIBUTIONS = 4
MOST_LABEL = 60
# Users' names are never mathematics, and journals refuse Type 3 fonts.
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_DRAWING = threading.Lock()  # Matplotlib's settings are global


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes
    pdf: bytes


class Kind(NamedTuple):
    caption: str
    curves: tuple[str, ...]  # a result needs one of them
    draw: Callable[[Figure, Sequence[Result]], None]


def pictures(results: Sequence[Result]) -> Iterator[Picture]:
    for name, kind in FIGURES.items():
        if not (drawn := [one for one in results if one.curves.keys() & set(kind.curves)]):
            continue
        figure = Figure(figsize=(5.6, 4.2))
        png = io.BytesIO()
        pdf = io.BytesIO()
        with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            kind.draw(figure, drawn)
            figure.savefig(png, format="png", dpi=170, pil_kwargs={"compress_level": 3})
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        yield Picture(name, kind.caption, png.getvalue(), pdf.getvalue())


def _axes(figure: Figure, x_title: str, y_title: str) -> Axes:
    axes = figure.add_axes((0.15, 0.12, 0.815, 0.85), xlabel=x_title, ylabel=y_title)
    axes.grid(alpha=0.25)
    return axes


def _style(at: int) -> dict[str, Any]:
    return {
        "color": COLOURS[at % len(COLOURS)],
        "linestyle": ("-", "--", ":")[at // len(COLOURS) % 3],
        "linewidth": 1.5,
    }


def _legend(axes: Axes, handles: Sequence[Any], titles: Sequence[str], corner: Any) -> None:
    short = [
        text if len(text) <= MOST_LABEL else f"{text[: MOST_LABEL // 2]}…{text[-MOST_LABEL // 2 :]}" for text in titles
    ]
    legend = axes.legend(
        handles, [" "] * len(short), loc=corner, fontsize=8.5 if len(short) <= 12 else 5, edgecolor="none"
    )
    # Set afterwards, since a legend drops a label that starts with an underscore.
    for text, words in zip(legend.get_texts(), short, strict=True):
        text.set(text=words, parse_math=False)


def _power(value: float, _: Any = None) -> str:
    exponent = round(math.log10(value))
    return "1" if exponent == 0 else "10" + str(exponent).translate(_SUPERSCRIPTS)


def _decades(axis: Any) -> None:
    axis.set_major_locator(LogLocator(numticks=12))
    axis.set_major_formatter(FuncFormatter(_power))
    axis.set_minor_locator(NullLocator())


def _roc_of(result: Result) -> tuple[NumpyArray, NumpyArray]:
    """From the lowest FAR that the data resolves, to 1."""
    curve = result.curves.get("roc") or result.curves["sampled_roc"]
    far = np.append(0, curve["far"])
    tar = np.append(0, curve["tar"])
    first = np.count_nonzero(far <= (least := 1 / result.counts["impostor"])) - 1
    return np.append(np.maximum(far[first:], least), 1), np.append(tar[first:], 1)


def _names(results: Sequence[Result]) -> list[str]:
    return list(map(label, results)) if len(results) > 1 else [printable(str(results[0].settings["dataset"]))]


def _rising(axes: Axes, results: Sequence[Result], curves: Sequence[tuple[NumpyArray, NumpyArray]]) -> None:
    lines = [axes.step(x, y, where="post", **_style(at))[0] for at, (x, y) in enumerate(curves)]
    lowest = min(float(y[0]) for _, y in curves)
    margin = max(1 - lowest, 0.01) / 25
    axes.set(xscale="log", ylim=(lowest - margin, 1 + margin))
    axes.margins(x=0)
    _decades(axes.xaxis)
    _legend(axes, lines, _names(results), "lower right")


def _roc(figure: Figure, results: Sequence[Result]) -> None:
    _rising(_axes(figure, "False accept rate", "True accept rate"), results, list(map(_roc_of, results)))


def _cmc(figure: Figure, results: Sequence[Result]) -> None:
    axes = _axes(figure, "Rank", "Share of mates found")
    _rising(axes, results, [(one.curves["cmc"]["rank"], one.curves["cmc"]["rate"]) for one in results])
    axes.set_xticks((1, 2, 5, 10, 20, 50, 100), ["1", "2", "5", "10", "20", "50", "100"])


def _tpir(figure: Figure, results: Sequence[Result]) -> None:
    axes = _axes(figure, "False positive identification rate", "True positive identification rate")
    _rising(axes, results, list(map(_tpir_of, results)))


def _tpir_of(result: Result) -> tuple[NumpyArray, NumpyArray]:
    """From the lowest FPIR that the data resolves."""
    curve = result.curves["tpir"]
    counts = result.counts
    if "probes" not in counts:  # a curve that another tool saved
        return curve["fpir"], curve["published_tpir"]
    mated = max(count for name, count in counts.items() if name.endswith("mated_probes"))
    kept = curve["fpir"] >= min(1 / max(counts["probes"] - mated, 1), 0.1)
    return curve["fpir"][kept], curve["published_tpir" if "published_tpir" in curve else "tpir"][kept]


def _det(figure: Figure, results: Sequence[Result]) -> None:
    axes = _axes(figure, "False accept rate", "False reject rate")
    deviate = np.vectorize(NormalDist().inv_cdf)
    lines = []
    floors = [min(1 / max(one.counts[kind] for one in results), 0.01) for kind in ("impostor", "genuine")]
    curves = list(map(_roc_of, results))
    for at, (far, tar) in enumerate(curves):
        lines += axes.step(
            *(deviate(np.clip(rates, 1e-15, 1 - 1e-9)) for rates in (far, 1 - tar)), where="post", **_style(at)
        )
    highest = max(0.2, *(min(1.5 * (1 - tar[0]), 0.95) for _, tar in curves))
    for axis, low, high in ((axes.xaxis, floors[0], 0.5), (axes.yaxis, floors[1], highest)):
        ticks = [tick for tick in (*(10.0**power for power in range(-15, 0)), 0.5, 0.9) if low <= tick <= high]
        ticks = ticks[:: -1 - len(ticks) // 10]
        axis.set_ticks(deviate(ticks), [_power(tick) if tick < 0.2 else f"{tick:g}" for tick in ticks])
    axes.set(xlim=(deviate(floors[0]), 0), ylim=(deviate(floors[1]), deviate(highest)))
    _legend(axes, lines, _names(results), "upper right")


def _unit(results: Sequence[Result]) -> str:
    if all(one.settings.get("distance") for one in results):
        return "distance"
    return "cosine" if all("angle_distribution" in one.curves for one in results) else "score"


def _titles(results: Sequence[Result], first: str, second: str) -> list[str]:
    return (
        [first, second]
        if len(results) == 1
        else [f"{label(one)}: {kind}" for one in results for kind in (first, second)]
    )


def _pair_style(results: Sequence[Result], at: int, second: bool) -> dict[str, Any]:
    """One result gets a colour for each class; several get one each, and a dashed line for the second class."""
    return _style(int(second)) if len(results) == 1 else _style(at) | {"linestyle": "--" if second else "-"}


def _rates(figure: Figure, results: Sequence[Result]) -> None:
    axes = _axes(figure, f"Threshold ({_unit(results)})", "Error rate")
    lines = []
    results = results[:MOST_DISTRIBUTIONS]
    for at, result in enumerate(results):
        curve = result.curves["rates"]
        for column in ("frr", "far"):
            lines += axes.plot(
                curve["threshold"],
                np.where(curve[column] > 1e-15, curve[column], np.nan),
                **_pair_style(results, at, column == "far"),
            )
    axes.set(yscale="log")
    lowest = min(axes.get_ylim()[0], 0.09)
    axes.set_ylim(lowest, lowest ** (-0.04 - 0.11 * len(results)))  # the legend goes above the curves
    _decades(axes.yaxis)
    axes.set_yticks([tick for tick in axes.get_yticks() if lowest <= tick <= 1])
    _legend(axes, lines, _titles(results, "FRR", "FAR"), "upper center")


def _histograms(curve: str, x_title: Callable[[Sequence[Result]], str]) -> Callable[[Figure, Sequence[Result]], None]:
    def draw(figure: Figure, results: Sequence[Result]) -> None:
        axes = _axes(figure, x_title(results), "Density")
        shapes = []
        results = results[:MOST_DISTRIBUTIONS]
        ends = []
        for at, result in enumerate(results):
            bins = {
                name: column[np.argsort(result.curves[curve]["low"])] for name, column in result.curves[curve].items()
            }
            edges = np.append(bins["low"], bins["high"][-1])
            for kind in ("genuine", "impostor"):
                style = _pair_style(results, at, kind == "impostor")
                density = bins[kind] / np.maximum(np.diff(edges), 1e-300)
                shapes.append(axes.stairs(density, edges, **style))
                axes.stairs(density, edges, fill=True, color=style["color"], alpha=0.25 / len(results), linewidth=0)
                ends += [bins["low"][bins[kind] > 0].min(), bins["high"][bins[kind] > 0].max()]
        axes.set(xlim=(min(ends), max(ends)), ylim=(0, axes.get_ylim()[1] * (1.1 + 0.1 * len(results))))
        _legend(axes, shapes, _titles(results, "genuine", "impostor"), "upper center")

    return draw


def _precision_recall(figure: Figure, results: Sequence[Result]) -> None:
    """A panel for each subset, with the legend ranked by AP."""
    endings = suffixes(results[0])
    figure.set_size_inches(4.2 * len(endings) + 0.6, 4.2)
    panels = figure.subplots(
        1,
        len(endings),
        squeeze=False,
        gridspec_kw={"left": 0.65 / figure.get_figwidth(), "right": 0.985, "top": 0.92, "bottom": 0.12},
    )
    for axes, subset, ending in zip(panels[0], results[0].settings["subsets"], endings, strict=True):
        lines = []
        titles = []
        for at, one in sorted(enumerate(results), key=lambda entry: -entry[1].metrics[f"ap{ending}"]):
            curve = one.curves[f"pr{ending}"]
            lines += axes.plot(
                curve["recall"], curve["precision"], **_style(at) | ({"linewidth": 2.2, "zorder": 3} if at == 0 else {})
            )
            titles.append(f"{printable(one.settings.get('name', 'AP'))} {one.metrics[f'ap{ending}']:.3f}")
        axes.set(title=subset, xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.25)
        _legend(axes, lines, titles, "lower left")


FIGURES = {
    "roc": Kind("ROC, from the lowest FAR that the data resolves", ("roc", "sampled_roc"), _roc),
    "det": Kind("DET, on normal-deviate axes", ("roc", "sampled_roc"), _det),
    "rates": Kind("FAR and FRR against the threshold", ("rates",), _rates),
    "distribution": Kind(
        "Genuine and impostor scores",
        ("distribution",),
        _histograms("distribution", lambda results: _unit(results).capitalize()),
    ),
    "angle_distribution": Kind(
        "The same scores as angles",
        ("angle_distribution",),
        _histograms("angle_distribution", lambda _: "Angle (degrees)"),
    ),
    "cmc": Kind("CMC: mates found within each rank", ("cmc",), _cmc),
    "tpir": Kind("Open-set identification, from the lowest FPIR that the data resolves", ("tpir",), _tpir),
    "pr": Kind("Precision against recall, with the AP", ("pr", "pr_easy"), _precision_recall),
}
