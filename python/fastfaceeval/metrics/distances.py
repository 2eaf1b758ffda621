"""Distances between paired vectors, with the rounding of the scripts that the fold rules come from.

The rules compare them with fixed thresholds, so 2 - 2 * cosine would now and then flip a decision.
"""

from collections.abc import Callable

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .folds import Distances

_BLOCK_VALUES = 1 << 15


def _by_blocks(
    first: NumpyArray, second: NumpyArray, measure: Callable[[NumpyArray, NumpyArray], NumpyArray]
) -> NumpyArray:
    """So that the temporaries stay in the cache."""
    step = _BLOCK_VALUES // max(first.shape[1], 1) + 1
    return np.concatenate(
        [measure(first[at : at + step], second[at : at + step]) for at in range(0, max(len(first), 1), step)]
    )


def squared_distances(first: NumpyArray, second: NumpyArray) -> NumpyArray:
    def measure(a: NumpyArray, b: NumpyArray) -> NumpyArray:
        difference = a - b
        return np.asarray(np.square(difference, out=difference).sum(axis=1))

    return _by_blocks(first, second, measure)


def angles(first: NumpyArray, second: NumpyArray) -> NumpyArray:
    """In half turns: facenet's distance metric 1."""

    def measure(a: NumpyArray, b: NumpyArray) -> NumpyArray:
        with np.errstate(invalid="ignore"):
            cosines = (a * b).sum(axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1))
        return np.asarray(np.arccos(np.clip(cosines, -1, 1)) / np.pi)

    return _by_blocks(first, second, measure)


def pair_distances(
    first: NumpyArray, second: NumpyArray, distance_metric: int = 0, subtract_mean: bool = False, pca: int = 0
) -> Distances:
    """Mean subtraction and PCA are fitted to both sides of each fold's training pairs."""
    if distance_metric not in (0, 1):
        raise InputError(f"distance_metric must be 0 (squared distance) or 1 (angle), not {distance_metric!r}")
    if not 0 <= pca <= first.shape[1]:
        raise InputError(f"pca must be from 0 to the {first.shape[1]} dimensions, not {pca}")
    measure = angles if distance_metric else squared_distances
    if not (subtract_mean or pca):
        return measure(first, second)
    fitted: dict[bytes, NumpyArray] = {}  # accuracy and VAL ask for the same folds

    def fit(training: NumpyArray) -> NumpyArray:
        key = np.packbits(training).tobytes()
        if key in fitted:
            return fitted[key]
        sample = np.concatenate([first[training], second[training]])
        mean = sample.mean(axis=0)
        sides = [first - mean, second - mean]
        if pca:
            sample = np.asarray(sample - mean, np.float64)
            axes = np.linalg.eigh(sample.T @ sample)[1][:, -pca:]
            sides = [side @ axes for side in sides]
            sides = [side / np.maximum(np.linalg.norm(side, axis=1, keepdims=True), 1e-300) for side in sides]
        distances = measure(*sides)
        if len(fitted) < 100:
            fitted[key] = distances
        return distances

    return fit
