"""Distances between paired vectors, with the rounding of the scripts that the fold rules come from.

The rules compare them with fixed thresholds, so 2 - 2 * cosine would now and then flip a decision.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import _core
from ..arrays import NumpyArray, Vectors, quotient
from ..context import Context
from ..errors import InputError
from .folds import Distances
from .similarity import score_pairs

_BLOCK_VALUES = 1 << 15


@dataclass(frozen=True, eq=False)
class FusedPairs:
    """Pair i is `rows[i]` of one or two views, which `fusion` makes into one vector.

    sum and join give unit vectors. join_units puts two unit vectors side by side, as facenet does.
    """

    views: list[Vectors]
    rows: NumpyArray
    fusion: str

    @property
    def squared_length(self) -> int:
        return len(self.views) if self.fusion == "join_units" else 1

    def measure(self, context: Context) -> tuple[NumpyArray, NumpyArray]:
        """Returns each pair's squared distance, and the mean length of the views of each of its two images."""
        rows = np.ascontiguousarray(self.rows, np.int64).ravel()
        distances = np.empty(len(rows) // 2)
        lengths = np.empty(len(rows))
        _core.fused_distances(Context(context.threads), self.views, self.fusion, rows, distances, lengths)
        if np.isnan(distances).any():
            for view in self.views:
                score_pairs(Context(1), view, rows, rows)  # refuses an unusable row by its number in the file
            raise InputError(f"{self.views[0].name}: an embedding and its mirrored view cancel to zero")
        return distances, lengths.reshape(-1, 2)

    def vectors(self, rows: NumpyArray) -> NumpyArray:
        """Returns the fused vectors themselves, for the rules that fit something to them."""

        def unit(values: NumpyArray) -> NumpyArray:
            return np.asarray(values / np.linalg.norm(values, axis=1, keepdims=True))

        views = [view.values[rows].astype(np.float64) for view in self.views]
        if self.fusion == "join_units":
            return np.hstack(list(map(unit, views)))
        return unit(np.hstack(views) if self.fusion == "join" else np.sum(views, axis=0))


def _by_blocks(
    first: NumpyArray, second: NumpyArray, measure: Callable[[NumpyArray, NumpyArray], NumpyArray]
) -> NumpyArray:
    """Works on a few rows at a time, so that the temporaries stay in the cache."""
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
    """Returns the angles in half turns, which is facenet's distance metric 1."""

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
            sides = [quotient(side, np.linalg.norm(side, axis=1, keepdims=True), 1e-300) for side in sides]
        distances = measure(*sides)
        if len(fitted) < 100:
            fitted[key] = distances
        return distances

    return fit
