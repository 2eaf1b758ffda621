"""Checks a protocol against its own declaration. What it forgets would otherwise go missing in silence."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ..errors import DeclarationError
from ..result import Curve, is_resolved
from .metric import Metric
from .options import Option
from .plots import Plot
from .run import Run

_ENGINE_SETTINGS = ("model", "hardware", "shards", "analysis", "compared_as")
_ROUNDING = 1e-3  # by which a fraction may exceed 1; it may be negative, as a mean less a deviation is


def check_declaration(name: str, members: Mapping[str, object], options: Mapping[str, Option]) -> None:
    """`members` are the attributes that the class has of `metrics`, `plots` and their likely misspellings."""
    for kind, plural in ((Metric, "metrics"), (Plot, "plots")):
        if plural[:-1] in members and plural[:-1] not in options:
            raise DeclarationError(f"{name}: it is `{plural}`, not `{plural[:-1]}`")
        declared = members[plural]
        if not isinstance(declared, tuple | list) or not all(isinstance(one, kind) for one in declared):
            raise DeclarationError(f"{name}: {plural} must be a tuple of {kind.__name__}s; is a comma missing?")
        if twice := [key for key, count in Counter(one.name for one in declared).items() if count > 1]:
            raise DeclarationError(f"{name}: two {plural} are called {twice[0]}")
    for key, option in options.items():
        if option.needs and option.needs not in options:
            raise DeclarationError(f"{name}.{key} needs {option.needs!r}, which is no option")
        if option.role == "setting" and key in _ENGINE_SETTINGS:
            raise DeclarationError(f"{name}: every result has its own setting {key!r}, so no option can have that name")


def check_run(run: Run, options: Mapping[str, Option]) -> None:
    """Also turns NumPy numbers into Python's, and the curves' columns into arrays."""
    try:
        if unknown := run.unknown_attributes():
            raise DeclarationError(f"a run has no attribute {unknown[0]!r}")
        run.metrics = {name: _checked_figure(run, name, value, options) for name, value in run.metrics.items()}
        run.curves = {name: _checked_curve(name, curve) for name, curve in run.curves.items()}
        for name in [name for name in run.intervals if not is_resolved(name, run.unresolved)]:
            del run.intervals[name], run.draws[name]  # it was drawn before its rate was known to be unresolved
        for plot in run.declaration.plots:
            _check_plot(run, plot)
        if any(metric.headline for metric in run.declaration.metrics):
            if not run.declaration.catalogue.headline(run.metrics):
                raise DeclarationError("it measured none of its headline metrics")
            if not run.data:
                raise DeclarationError("it must call run.fingerprint, or its results could not be compared")
    except DeclarationError as error:
        raise DeclarationError(f"{run.declaration.__name__}: {error}") from None


def _checked_figure(run: Run, name: str, value: object, options: Mapping[str, Option]) -> float:
    metric = run.declaration.catalogue.find(name)
    if metric is None:
        raise DeclarationError(f"it measures {name} without a Metric for it; Metric.named writes a template's names")
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, float | int):
        raise DeclarationError(f"{name} must be a number, not {type(value).__name__}")
    if metric.unit == "fraction" and abs(number) > 1 + _ROUNDING:
        raise DeclarationError(f"{name} is {number}, but is declared as a fraction; give its Metric another unit")
    if absent := [count for count in metric.trials if count not in run.counts]:
        raise DeclarationError(f"{name} is a share of the count {absent[0]!r}, which the run does not have")
    for key in metric.rates:
        if key in options and options[key].is_rates and key not in run.rates_checked:
            raise DeclarationError(
                f"it must call run.check_resolution({key!r}, trials), or a gate on {name} could pass"
            )
        if key in run.rates_checked and is_resolved(name, [f"{key}_{metric.values[key]}"]):
            raise DeclarationError(f"the name of {name} must hold its rate as _at_{key}_{{{key}:rate}}")
    return number


def _checked_curve(name: str, curve: Curve) -> Curve:
    if not name.isidentifier() or name == "table":
        raise DeclarationError(f"the curve {name!r} needs another name, in letters, digits and _, for its file")
    columns = {title: np.asarray(column) for title, column in curve.items()}
    shapes = {column.shape for column in columns.values()}
    if len(shapes) != 1 or len(min(shapes)) != 1:
        raise DeclarationError(f"the curve {name} needs flat columns of one length, not of the shapes {sorted(shapes)}")
    return columns


def _check_plot(run: Run, plot: Plot) -> None:
    if plot.panels:
        return
    name = plot.curve_of(run.curves)
    if name is None and not plot.optional:
        raise DeclarationError(f"the plot {plot.name} has no curve of that name; if it may have none, make it optional")
    if name and not {plot.x, plot.y} <= run.curves[name].keys():
        raise DeclarationError(
            f"the plot {plot.name} needs x and y from among the columns {', '.join(run.curves[name])}"
        )
