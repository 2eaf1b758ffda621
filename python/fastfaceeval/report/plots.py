"""Curves as pictures."""

from collections.abc import Sequence
from typing import Any, BinaryIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..result import Result
from .detection import suffixes
from .tables import printable
from .text import label

# For each curve: its columns and their titles.
AXES = {
    "roc": ("far", "False accept rate", "tar", "True accept rate"),
    "cmc": ("rank", "Rank", "rate", "Share of mates found"),
    "tpir": ("fpir", "False positive identification rate", "tpir", "True positive identification rate"),
}


def draw(results: Sequence[Result], curve: str, file: BinaryIO) -> None:
    """Writes a PNG with a line for each result."""
    figure = Figure(figsize=(7, 4.8), layout="constrained")
    plot_curves(results, curve, figure)
    figure.savefig(file, format="png", dpi=150)


def plot_curves(results: Sequence[Result], curve: str, figure: Figure) -> None:
    x_column, x_title, y_column, y_title = AXES[curve]
    axes = figure.subplots()
    lines, lowest = [], 1.0
    for result in results:
        columns = result.curves[curve]
        x, y = (
            columns[x_column].tolist(),
            columns[published if (published := f"published_{y_column}") in columns else y_column].tolist(),
        )
        if curve == "roc":
            # A logarithmic axis has no place for 0, so those points go to its left edge.
            edge = 0.5 / result.counts["impostor"]
            above = sum(far == 0 for far in x)
            x, y = [edge, *x[above:], 1.0], [y[above - 1] if above else 0.0, *y[above:], 1.0]
        lines += axes.step(x, y, where="post", linewidth=1.4)
        lowest = min(lowest, *y)
    margin = max(1 - lowest, 0.01) / 25
    axes.set(xscale="log", xlabel=x_title, ylabel=y_title, ylim=(lowest - margin, 1 + margin))
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    _legend(axes, lines, [label(result) for result in results], "lower right")


def draw_precision_recall(result: Result, baselines: Sequence[Result], file: BinaryIO) -> None:
    """Writes a PNG with a panel for each subset, and the result in black among its baselines."""
    endings = suffixes(result)
    figure = Figure(figsize=(5 * len(endings), 4.8), layout="constrained")
    for axes, subset, ending in zip(
        figure.subplots(1, len(endings), squeeze=False)[0], result.settings["subsets"], endings, strict=True
    ):
        styles = [{"color": "black", "linewidth": 2, "zorder": 3}]
        styles += [
            {"color": f"C{at}", "linewidth": 1.1, "linestyle": ("-", "--", ":")[at // 10 % 3]}
            for at in range(len(baselines))
        ]
        ranked = sorted(zip([result, *baselines], styles, strict=True), key=lambda one: -one[0].metrics[f"ap{ending}"])
        lines, titles = [], []
        for one, style in ranked:
            lines += axes.plot(one.curves[f"pr{ending}"]["recall"], one.curves[f"pr{ending}"]["precision"])
            lines[-1].set(**style)
            titles.append(f"{printable(one.settings.get('name', 'AP'))} {one.metrics[f'ap{ending}']:.3f}")
        axes.set(title=subset, xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        _legend(axes, lines, titles, "lower left")
    figure.savefig(file, format="png", dpi=150)


def _legend(axes: Axes, lines: Sequence[Line2D], titles: list[str], corner: Any) -> None:
    for text in axes.legend(lines, titles, loc=corner, fontsize=8 if len(lines) <= 20 else 5).get_texts():
        text.set_parse_math(False)
