"""Summaries of how error rates differ between groups, with FAR and FRR weighted equally."""

import math

import numpy as np

from ..arrays import NumpyArray


def gini(rates: NumpyArray) -> float:
    """Returns the Gini coefficient, scaled so that all the errors in one group give 1.

    No errors at all are equal rates, and give 0.
    """
    total = float(rates.sum())
    return float(np.abs(rates[:, None] - rates).sum()) / (2 * (len(rates) - 1) * total) if total else 0.0


def _ratio(rates: NumpyArray) -> float:
    return float(rates.max() / rates.min()) if rates.min() > 0 else math.nan


def fairness_metrics(far: NumpyArray, frr: NumpyArray, error: NumpyArray) -> dict[str, float]:
    """Returns the summaries of two or more groups. A ratio is NaN where a group has no errors."""
    return {
        "garbe": (gini(far) + gini(frr)) / 2,
        "inequity_rate": math.sqrt(_ratio(far) * _ratio(frr)),
        "fdr": 1 - float(np.ptp(far) + np.ptp(frr)) / 2,
        "ser": _ratio(error),
    }


def cells(first: NumpyArray, second: NumpyArray, groups: int) -> NumpyArray:
    """Returns how many pairs join each two groups, in either order: a symmetric matrix."""
    return folded(
        np.bincount(first.astype(np.int64) * groups + second, minlength=groups * groups).reshape(groups, groups)
    )


def folded(ordered: NumpyArray) -> NumpyArray:
    return np.asarray(ordered + ordered.T - np.diag(np.diag(ordered)))
