"""Curves as pictures."""

from collections.abc import Sequence
from typing import BinaryIO

from matplotlib.figure import Figure

from ..result import Result
from .text import label

# For each curve: its columns and their titles.
AXES = {
    "roc": ("far", "False accept rate", "tar", "True accept rate"),
    "cmc": ("rank", "Rank", "rate", "Share of mates found"),
    "tpir": ("fpir", "False positive identification rate", "published_tpir", "True positive identification rate"),
}


def draw(results: Sequence[Result], curve: str, file: BinaryIO) -> None:
    """Writes a PNG with a line for each result."""
    x_column, x_title, y_column, y_title = AXES[curve]
    figure = Figure(figsize=(7, 4.8), layout="constrained")
    axes = figure.subplots()
    lines, lowest = [], 1.0
    for result in results:
        x, y = result.curves[curve][x_column].tolist(), result.curves[curve][y_column].tolist()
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
    for text in axes.legend(lines, [label(result) for result in results], loc="lower right", fontsize=8).get_texts():
        text.set_parse_math(False)
    figure.savefig(file, format="png", dpi=150)
