"""scikit-learn's ROC functions, for two classes."""

import warnings
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, flat, to_numpy
from ..context import cpu_context
from ..errors import InputError
from ..metrics.counts import CountTable, count_table
from ..metrics.roc import build_roc


def _positives(y_true: Array, pos_label: Any, greater_is_positive: bool = False) -> NumpyArray:
    labels = to_numpy(y_true, "y_true")
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1 or len(labels) == 0:
        raise InputError(f"y_true must be a list of labels, not of shape {labels.shape}")
    if labels.dtype.kind == "f" and not (labels == np.floor(labels)).all():
        raise InputError("y_true holds NaN or fractions; the labels come first and the scores second")
    if pos_label is not None:
        return np.asarray(labels == pos_label)
    if labels.dtype.kind in "fiub":
        low = labels.min()
        high = labels.max()
        if low >= 0 and high <= 1:
            return np.asarray(labels.astype(bool, copy=False))
    classes = np.unique(labels).tolist()
    if classes in ([-1], [-1, 1]):
        return np.asarray(labels == 1)
    if not greater_is_positive or len(classes) > 2:
        raise InputError(f"y_true takes the values {classes[:5]}; use two classes, or give pos_label")
    return np.asarray(labels == classes[-1])


def _table(positives: NumpyArray, y_score: Array, sample_weight: Array, corners_only: bool) -> CountTable:
    weights = None if sample_weight is None else np.asarray(flat(sample_weight, "sample_weight"), np.float64)
    if weights is not None and (len(weights) != len(positives) or not np.isfinite(weights).all() or not weights.any()):
        raise InputError("sample_weight must have a finite weight for each label, not all zero")
    return count_table(cpu_context(), y_score, positives, weights, corners_only)


def roc_curve(
    y_true: Array, y_score: Array, *, pos_label: Any = None, sample_weight: Array = None, drop_intermediate: bool = True
) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
    """Returns fpr, tpr, thresholds."""
    table = _table(_positives(y_true, pos_label), y_score, sample_weight, drop_intermediate)
    for name, counts in (("negative", table.false_accepts), ("positive", table.true_accepts)):
        if counts[-1] <= 0:
            warnings.warn(f"y_true has no {name} samples, so their rate is NaN", stacklevel=2)
        counts /= counts[-1] if counts[-1] > 0 else np.nan
    return table.false_accepts, table.true_accepts, table.thresholds


def det_curve(
    y_true: Array, y_score: Array, pos_label: Any = None, sample_weight: Array = None, drop_intermediate: bool = False
) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
    """Returns fpr, fnr, thresholds, from the lowest threshold that matters to the highest."""
    thresholds, false_accepts, true_accepts = _table(_positives(y_true, pos_label), y_score, sample_weight, False)
    negatives = false_accepts[-1]
    positives = true_accepts[-1]
    if not (negatives and positives):
        raise InputError("y_true has only one class, so there is no detection error tradeoff")
    if drop_intermediate:
        rises = np.concatenate([[True], true_accepts[1:] != true_accepts[:-1], [True]])
        kept = np.flatnonzero(rises[1:] | rises[:-1])
        thresholds = thresholds[kept]
        false_accepts = false_accepts[kept]
        true_accepts = true_accepts[kept]
    rows = slice(np.searchsorted(false_accepts, 0, "right") - 1, np.searchsorted(true_accepts, positives) + 1)
    fpr = false_accepts[rows]
    fnr = np.subtract(positives, true_accepts[rows], out=true_accepts[rows])
    fpr /= negatives
    fnr /= positives
    return fpr[::-1], fnr[::-1], thresholds[rows][::-1]


def roc_auc_score(
    y_true: Array,
    y_score: Array,
    *,
    average: str | None = "macro",
    sample_weight: Array = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Array = None,
) -> float:
    """`average`, `multi_class` and `labels` have no effect on two classes, here as in scikit-learn."""
    positives = _positives(y_true, None, greater_is_positive=True)
    limit = 1 if max_fpr is None else max_fpr
    if not 0 < limit <= 1:
        raise InputError(f"max_fpr must be above 0 and at most 1, not {max_fpr!r}")
    if positives.all() or not positives.any():
        warnings.warn("y_true has only one class, so the AUC is NaN", stacklevel=2)
        return np.nan
    if sample_weight is None and limit == 1:
        return build_roc(cpu_context(), y_score, positives).auc
    fpr, tpr, _ = roc_curve(positives, y_score, sample_weight=sample_weight)
    inside = fpr <= limit
    heights = np.append(tpr[inside], np.interp(limit, fpr, tpr))
    area = np.sum(np.diff(np.append(fpr[inside], limit)) * (heights[1:] + heights[:-1]) / 2)
    # McClish's scaling, under which chance is 0.5 for a part of the curve too.
    return float((1 + (area - limit**2 / 2) / (limit - limit**2 / 2)) / 2)
