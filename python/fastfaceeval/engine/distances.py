"""Protocols work on scores, where higher means more alike. Distances are negated on the way in, and here back."""

from typing import TypeVar

from ..arrays import NumpyArray
from .run import Run

Value = TypeVar("Value", float, NumpyArray)


def restore_distances(run: Run) -> None:
    """Turns every threshold and listed score of a finished run into a distance, if its settings say `distance`."""
    if not run.settings.get("distance"):
        return

    def restored(values: dict[str, Value]) -> dict[str, Value]:
        return {name: -value if _is_score(run, name) else value for name, value in values.items()}

    run.metrics = restored(run.metrics)
    run.intervals = {
        name: (-high, -low) if _is_score(run, name) else (low, high) for name, (low, high) in run.intervals.items()
    }
    run.curves = {name: restored(curve) for name, curve in run.curves.items()}
    if bins := run.curves.get("distribution"):
        run.curves["distribution"] = bins | {"low": -bins["high"], "high": -bins["low"]}
    run.worst = {kind: [pair | {"score": -pair["score"]} for pair in pairs] for kind, pairs in run.worst.items()}
    run.short_thresholds = {-exact: -short for exact, short in run.short_thresholds.items()}


def _is_score(run: Run, name: str) -> bool:
    """The name is a metric's, or a curve's column's."""
    return name == "threshold" or run.declaration.catalogue[name].unit == "score"
