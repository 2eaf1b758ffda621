"""The errors at every distinct score, and what is read from them."""

from typing import NamedTuple

import numpy as np

from .. import _core
from ..arrays import Array, NumpyArray
from ..context import Context
from .ranking import sort_both, split
from .rates import OperatingPoint
from .roc import as_scored


class CountTable(NamedTuple):
    """Row 0 accepts nothing; each later row lowers the threshold to the next distinct score. All are float64."""

    thresholds: NumpyArray
    false_accepts: NumpyArray
    true_accepts: NumpyArray


def count_table(
    context: Context, scores: Array, labels: Array, weights: NumpyArray | None = None, corners_only: bool = False
) -> CountTable:
    """`corners_only` drops the rows that scikit-learn's roc_curve drops."""
    scores, labels = as_scored(context, scores, labels)
    genuine, impostor = split(context, scores, labels)
    if weights is not None:
        order = np.flatnonzero(weights)
        order = order[np.argsort(-scores[order], kind="stable")]
        ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        sums = (
            np.cumsum(weights[order] * (members[order]), dtype=float)[ends] for members in (labels != 1, labels == 1)
        )
        columns = [np.append(np.inf, scores[order[ends]].astype(float)), *(np.append(0.0, column) for column in sums)]
        rows = _core.keep_corners(context, columns) if corners_only else len(columns[0])
    else:
        sort_both(context, genuine, impostor)
        columns = [np.empty(len(scores) + 2) for _ in range(3)]
        rows = _core.tabulate(context, genuine, impostor, corners_only, columns)
    return CountTable(*(column[:rows] for column in columns))


def balanced_threshold(table: CountTable, criterion: str) -> float:
    """Returns bob's choice: the least gap between FAR and FRR ("eer") or their least sum, the higher on a tie.

    It lies midway between two scores.
    """
    thresholds, false_accepts, true_accepts = (column[1:] for column in table)
    # Whole numbers, so that ties are exact.
    far = false_accepts * true_accepts[-1]
    frr = (true_accepts[-1] - true_accepts) * false_accepts[-1]
    row = int(np.argmin(np.abs(far - frr) if criterion == "eer" else far + frr))
    lower = thresholds[min(row + 1, len(thresholds) - 1)]
    middle = thresholds[row] / 2 + lower / 2
    return float(middle if middle > lower else thresholds[row])


def decision_metrics(point: OperatingPoint, failure_rate: float) -> dict[str, float]:
    true_accepts = point.genuine - point.false_rejects
    true_rejects = point.impostor - point.false_accepts
    accepted = true_accepts + point.false_accepts
    metrics = {
        "threshold": point.threshold,
        "true_accepts": true_accepts,
        "false_accepts": point.false_accepts,
        "true_rejects": true_rejects,
        "false_rejects": point.false_rejects,
        "accuracy_at_threshold": (true_accepts + true_rejects) / (point.genuine + point.impostor),
        "precision": true_accepts / accepted if accepted else 0.0,
        "recall": point.tar,
        "specificity": true_rejects / point.impostor,
        "f1": 2 * true_accepts / (accepted + point.genuine),
        "far": point.far,
        "frr": point.frr,
        "hter": (point.far + point.frr) / 2,
    }
    if failure_rate:
        far = point.far * (1 - failure_rate)
        frr = failure_rate + point.frr * (1 - failure_rate)
        metrics |= {"far_with_fta": far, "frr_with_fta": frr, "hter_with_fta": (far + frr) / 2}
    return metrics


def d_prime(context: Context, scores: NumpyArray, labels: NumpyArray) -> float:
    """Returns the gap between the classes' means, over the root of their mean population variance."""
    means = []
    variances = []
    for members in split(context, *as_scored(context, scores, labels)):
        members = members.astype(np.float64, copy=False)
        means.append(members.mean())
        members -= means[-1]
        variances.append(np.einsum("i,i", members, members) / len(members))
    with np.errstate(all="ignore"):
        return float(abs(means[0] - means[1]) / np.sqrt(np.mean(variances))) if means[0] != means[1] else 0.0


def probe_ranks(scores: NumpyArray, genuine: NumpyArray, probes: NumpyArray) -> tuple[NumpyArray, int]:
    """Returns the rank of each mated probe's best mate, with ties against it as in bob; and how many have no mate."""
    ids, owner = np.unique(probes, return_inverse=True)
    best = np.full(len(ids), np.nan)
    np.fmax.at(best, owner[genuine], scores[genuine])
    ahead = np.bincount(owner[~genuine & (scores >= best[owner])], minlength=len(ids))
    return 1 + ahead[~np.isnan(best)], int(np.isnan(best).sum())
