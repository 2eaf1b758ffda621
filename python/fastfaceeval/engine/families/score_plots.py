"""The plots of genuine and impostor scores."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...arrays import NumpyArray
from ...metrics.angles import degrees
from ...result import Result
from ..plots import Axis, Line, Mark, Panel, Plot, rising_steps
from .verdict import decision_of

MOST_DISTRIBUTIONS = 4
_MARGIN = 0.05  # of an axis, beyond the data
_BLACK = 6  # in the palette
_LEAST_RATE = 1e-15
_ROC_CURVES = ("roc", "sampled_roc")


def _resolved_roc(result: Result) -> tuple[NumpyArray, NumpyArray]:
    """Returns FAR and TAR from the lowest FAR that the data resolves, to 1."""
    curve = result.curves.get("roc") or result.curves["sampled_roc"]
    far = np.append(0, curve["far"])
    tar = np.append(0, curve["tar"])
    least = 1 / result.counts["impostor"]
    first = np.count_nonzero(far <= least) - 1
    return np.append(np.maximum(far[first:], least), 1), np.append(tar[first:], 1)


def _roc(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    x = Axis("False accept rate", "log")
    (panel,) = rising_steps(x, "True accept rate", list(map(_resolved_roc, results)), labels)
    return [panel._replace(marks=[mark._replace(y=1 - (mark.y or 0)) for mark in _error_marks(results)])]


def _error_marks(results: Sequence[Result]) -> list[Mark]:
    """Returns each decision's FAR and FRR. One without false accepts stands where its curve begins."""
    return [
        Mark(max(found.false_accepts, 1) / one.counts["impostor"], found.false_rejects / one.counts["genuine"], at)
        for at, one in enumerate(results)
        if (found := decision_of(one))
    ]


def _threshold_marks(results: Sequence[Result], placed: Callable[[float], float] = float) -> list[Mark]:
    shown = enumerate(map(decision_of, results[:MOST_DISTRIBUTIONS]))
    return [Mark(placed(found.threshold), None, at if len(results) > 1 else _BLACK) for at, found in shown if found]


def _det(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    lines = [Line(far, 1 - tar, labels[at], at, "steps") for at, (far, tar) in enumerate(map(_resolved_roc, results))]
    least_far, least_frr = (min(1 / max(one.counts[kind] for one in results), 0.01) for kind in ("impostor", "genuine"))
    most_frr = max(0.2, *(min(1.5 * line.y[0], 0.95) for line in lines))
    x = Axis("False accept rate", "normal", (least_far, 0.5))
    y = Axis("False reject rate", "normal", (least_frr, most_frr))
    return [Panel(x, y, lines, "upper right", marks=_error_marks(results))]


def _unit(results: Sequence[Result]) -> str:
    if all(one.settings.get("distance") for one in results):
        return "distance"
    return "cosine" if all("angle_distribution" in one.curves for one in results) else "score"


def _styled(pairs: Sequence[Sequence[Line]], labels: Sequence[str]) -> list[Line]:
    """One result gets a colour for each of its two lines. Several get one each, and dash their second line."""
    if len(pairs) == 1:
        return [line._replace(colour=at) for at, line in enumerate(pairs[0])]
    return [
        line._replace(label=f"{labels[at]}: {line.label}", colour=at, dashed=line is pair[1])
        for at, pair in enumerate(pairs)
        for line in pair
    ]


def _rates(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    def line(curve: dict[str, NumpyArray], column: str) -> Line:
        rates = np.where(curve[column] > _LEAST_RATE, curve[column], np.nan)
        return Line(curve["threshold"], rates, column.upper(), 0)

    curves = [one.curves["rates"] for one in results[:MOST_DISTRIBUTIONS]]
    lines = _styled([(line(curve, "frr"), line(curve, "far")) for curve in curves], labels)
    least = float(np.nanmin(np.concatenate([[1], *(one.y for one in lines)])))
    bottom = min(least ** (1 + _MARGIN), 0.09)
    top = bottom ** (-0.04 - 0.11 * len(curves))  # the legend goes above the curves
    decades = -math.ceil(math.log10(bottom))
    ticks = [10.0**-decade for decade in range(0, decades + 1, 1 + decades // 10)]
    y = Axis("Error rate", "log", (bottom, top), ticks)
    return [Panel(Axis(f"Threshold ({_unit(results)})"), y, lines, "upper center", marks=_threshold_marks(results))]


def _densities(histogram: dict[str, NumpyArray]) -> list[Line]:
    order = np.argsort(histogram["low"])
    edges = np.append(histogram["low"][order], histogram["high"][order[-1]])
    widths = np.maximum(np.diff(edges), 1e-300)
    return [Line(edges, histogram[kind][order] / widths, kind, 0, "bins") for kind in ("genuine", "impostor")]


def _histograms(results: Sequence[Result], labels: Sequence[str], curve: str, x_title: str) -> Panel:
    shown = results[:MOST_DISTRIBUTIONS]
    lines = _styled([_densities(one.curves[curve]) for one in shown], labels)
    left = min(line.x[:-1][line.y > 0].min() for line in lines)
    right = max(line.x[1:][line.y > 0].max() for line in lines)
    top = max(line.y.max() for line in lines) * (1 + _MARGIN) * (1.1 + 0.1 * len(shown))
    return Panel(Axis(x_title, limits=(left, right)), Axis("Density", limits=(0, top)), lines, "upper center")


def _scores(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    panel = _histograms(results, labels, "distribution", _unit(results).capitalize())
    return [panel._replace(marks=_threshold_marks(results))]


def _angles(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    panel = _histograms(results, labels, "angle_distribution", "Angle (degrees)")
    return [panel._replace(marks=_threshold_marks(results, lambda cosine: float(degrees(np.array(cosine)))))]


ROC_PLOT = Plot(
    "roc",
    "ROC, from the lowest FAR that the data resolves. A dot marks the threshold.",
    panels=_roc,
    curves=_ROC_CURVES,
)
PLOTS = (
    ROC_PLOT,
    Plot("det", "DET, on normal-deviate axes", panels=_det, curves=_ROC_CURVES),
    Plot("rates", "FAR and FRR against the threshold. The dotted line is the chosen one.", panels=_rates),
    Plot("distribution", "Genuine and impostor scores", panels=_scores),
    Plot("angle_distribution", "The same scores as angles", panels=_angles),
)
