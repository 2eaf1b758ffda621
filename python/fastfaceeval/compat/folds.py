"""What the k-fold evaluators of InsightFace, AdaFace and facenet have in common."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, NumpyArray, flat, numeric
from ..errors import InputError
from ..metrics.distances import pair_distances
from ..metrics.folds import Distances, Folds, grid_rule, validation_rate


def as_sides(first: Array, second: Array) -> tuple[NumpyArray, NumpyArray]:
    first = numeric(first, "embeddings1")
    second = numeric(second, "embeddings2")
    if first.ndim != 2 or first.shape != second.shape:
        raise InputError(f"the two sides must be matrices of one shape, not {first.shape} and {second.shape}")
    return (
        (first, second) if first.dtype.kind == second.dtype.kind == "f" else (first.astype(float), second.astype(float))
    )


def as_genuine(actual_issame: Array, pairs: int) -> NumpyArray:
    labels = flat(actual_issame, "actual_issame")
    if len(labels) != pairs:
        raise InputError(f"there are {pairs} pairs but {len(labels)} labels")
    if not ((labels == 1) | (labels == 0) | (labels == -1)).all():
        raise InputError("actual_issame must be true or 1 for genuine pairs, and false, 0 or -1 for the others")
    return np.asarray(labels == 1)


def halves(embeddings: Array) -> tuple[NumpyArray, NumpyArray]:
    embeddings = numeric(embeddings, "embeddings")
    if embeddings.ndim != 2:
        raise InputError(f"embeddings must have two rows for each pair, not the shape {embeddings.shape}")
    return embeddings[0::2], embeddings[1::2]


@dataclass(frozen=True, eq=False)
class Pairs:
    distances: Distances
    genuine: NumpyArray
    folds: Folds

    @classmethod
    def of(
        cls,
        first: Array,
        second: Array,
        actual_issame: Array,
        count: int,
        metric: int = 0,
        subtract_mean: bool = False,
        pca: int = 0,
    ) -> "Pairs":
        first, second = as_sides(first, second)
        genuine = as_genuine(actual_issame, len(first))
        with np.errstate(invalid="ignore"):
            plain = pair_distances(first, second, metric)
        assert isinstance(plain, np.ndarray)
        if not np.isfinite(plain).all():
            raise InputError(
                f"pair {np.argmin(np.isfinite(plain))} (counting from 0) has an embedding that is NaN, infinite or zero"
            )
        fitted = pair_distances(first, second, metric, subtract_mean, pca) if subtract_mean or pca else plain
        return cls(fitted, genuine, Folds.cut(genuine, count))

    def roc(self, thresholds: Array) -> tuple[NumpyArray, NumpyArray, NumpyArray, NumpyArray]:
        """Returns tpr, fpr, and each fold's accuracy and threshold."""
        found, (fpr, tpr) = grid_rule(self.distances, self.genuine, self.folds, _ascending(thresholds))
        return tpr, fpr, found.accuracy, found.threshold

    def val(self, thresholds: Array, far_target: float) -> tuple[float, float, float]:
        return validation_rate(self.distances, self.genuine, self.folds, _ascending(thresholds), far_target)


def _ascending(thresholds: Array) -> NumpyArray:
    grid = np.asarray(flat(thresholds, "thresholds"), np.float64)
    if len(grid) == 0 or not (np.diff(grid) >= 0).all():
        raise InputError("thresholds must ascend")
    return grid


def calculate_accuracy(threshold: float, dist: Array, actual_issame: Array) -> tuple[float, float, float]:
    """Returns tpr, fpr and accuracy of accepting the distances below the threshold."""
    accepted = flat(dist, "dist") < threshold
    genuine = as_genuine(actual_issame, len(accepted))
    tpr, fpr = (float(accepted[members].mean()) if members.any() else 0.0 for members in (genuine, ~genuine))
    return tpr, fpr, np.count_nonzero(accepted == genuine) / len(genuine)


def calculate_val_far(threshold: float, dist: Array, actual_issame: Array) -> tuple[float, float]:
    return calculate_accuracy(threshold, dist, actual_issame)[:2]
