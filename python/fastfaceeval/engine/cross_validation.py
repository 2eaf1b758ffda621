"""The figures of cross-validated verification, under each tool's rule."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError, spell
from ..metrics import folds as kernel
from ..metrics.folds import Distances, Folds
from ..metrics.roc import build_roc

RULES = ("insightface", "facenet", "facexzoo", "exact")
LEAVE_ONE_OUT = "loo"
USUAL_FOLDS = 10
VAL_FAR = 1e-3


@dataclass(frozen=True)
class Rule:
    """Without a `chosen` name it is InsightFace's, unless `fitted_to` finds that grid too coarse."""

    chosen: str | None = None
    distance_metric: int = 0
    subtract_mean: bool = False
    pca: int = 0
    replaces_grid: bool = False

    @property
    def name(self) -> str:
        return self.chosen or "insightface"

    def fitted_to(self, distances: NumpyArray, genuine: NumpyArray) -> "Rule":
        if self.chosen is None and not self.pca and kernel.is_too_coarse(kernel.ACCURACY_GRID, distances, genuine):
            return Rule("exact", replaces_grid=True)
        return self

    def check(self) -> None:
        if (self.distance_metric or self.subtract_mean) and self.name != "facenet":
            raise InputError(f"{spell('distance_metric')} and {spell('subtract_mean')} belong to the facenet rule")
        if self.pca and self.name != "insightface":
            raise InputError(f"{spell('pca')} belongs to the insightface rule")

    @property
    def has_fixed_grid(self) -> bool:
        return self.name in ("insightface", "facenet")


def choose_folds(
    genuine: NumpyArray, wanted: int | str | None, assigned: NumpyArray | None, count: int | None
) -> Folds:
    """`wanted` is the user's choice; `assigned` and `count` are what the file says."""
    if wanted is None:
        return Folds.cut(genuine, count or USUAL_FOLDS) if assigned is None else Folds.numbered(assigned)
    if wanted != LEAVE_ONE_OUT and not str(wanted).isdecimal():
        raise InputError(f"{spell('folds')} must be a whole number or {LEAVE_ONE_OUT!r}, not {wanted!r}")
    return Folds.cut(genuine, len(genuine) if wanted == LEAVE_ONE_OUT else int(wanted))


@dataclass(frozen=True, eq=False)
class Figures:
    """Thresholds are in the unit of the rule: a distance if it has a fixed grid, otherwise a score."""

    metrics: dict[str, float]
    accuracies: NumpyArray
    thresholds: NumpyArray
    mean_roc: dict[str, NumpyArray]
    correct: NumpyArray  # for each pair; False if it is in no fold


def cross_validate(
    context: Context,
    rule: Rule,
    scores: NumpyArray,
    genuine: NumpyArray,
    folds: Folds,
    distances: Distances | None,
    val_distances: Distances | None = None,
    usable: NumpyArray | None = None,
) -> Figures:
    """Rules with a fixed grid work on `distances`, the others on `scores`. Only `usable` pairs are accepted."""
    metrics = {}
    if rule.has_fixed_grid or rule.replaces_grid:
        for_val = distances if val_distances is None else val_distances
        assert for_val is not None
        steps = _steps_among(for_val) if isinstance(for_val, np.ndarray) and rule.replaces_grid else kernel.VAL_GRID
        val = kernel.validation_rate(for_val, genuine, folds, steps, VAL_FAR)
        metrics = {
            f"{name}_at_far_1e-3": value
            for name, value in zip(("val", "val_std", "val_achieved_far"), val, strict=True)
        }
    if rule.has_fixed_grid:
        assert distances is not None
        found, rates = kernel.grid_rule(distances, genuine, folds, kernel.ACCURACY_GRID)
        thresholds = found.threshold
    else:
        negated = -np.asarray(scores, np.float32 if rule.name == "facexzoo" else np.float64).astype(np.float64)
        beyond = np.nextafter(negated.max() if usable is None else negated[usable].max(), np.inf)
        ceiling = np.inf if usable is None or usable.all() else beyond
        find = kernel.facexzoo_rule if rule.name == "facexzoo" else kernel.exact_rule
        found = find(negated, genuine, folds, ceiling=ceiling)
        grid = np.linspace(negated.min(), beyond, len(kernel.ACCURACY_GRID))
        rates = kernel.grid_rule(negated, genuine, folds, grid)[1]
        thresholds = -found.threshold

    accuracies = found.accuracy
    spread = {"accuracy_std": float(accuracies.std())}
    spread["accuracy_sem"] = spread["accuracy_std"] / math.sqrt(max(len(accuracies) - 1, 1))
    mixed = [test for test in folds.tests if 0 < np.count_nonzero(genuine[test]) < len(test)]
    if mixed:
        metrics["mean_auc"] = float(np.mean([build_roc(context, scores[test], genuine[test]).auc for test in mixed]))
    metrics = {"accuracy": float(accuracies.mean())} | (spread if len(accuracies) > 1 else {}) | metrics
    correct = np.zeros(len(genuine), bool)
    correct[np.concatenate(folds.tests)] = found.correct
    return Figures(metrics, accuracies, thresholds, {"far": rates[0], "tar": rates[1]}, correct)


def _steps_among(distances: NumpyArray) -> NumpyArray:
    """Returns about as many thresholds as VAL's grid has, spread over the distances' own values."""
    distinct = np.unique(distances)
    return np.union1d(distinct[:: len(distinct) // len(kernel.VAL_GRID) or 1], distinct[-1:])
