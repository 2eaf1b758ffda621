"""facenet's `lfw` module, and the evaluators of its `facenet` module."""

import os
from collections.abc import Iterable, Sequence

import numpy as np

from ..arrays import Array, NumpyArray
from ..errors import InputError
from ..io.columns import Input
from ..io.files import PathLike
from ..io.pair_text import lfw_images, lfw_rows
from ..metrics.distances import pair_distances
from ..metrics.folds import ACCURACY_GRID, VAL_GRID
from .folds import Pairs, as_sides, calculate_accuracy, calculate_val_far, halves

__all__ = [
    "calculate_accuracy",
    "calculate_roc",
    "calculate_val",
    "calculate_val_far",
    "distance",
    "evaluate",
    "get_paths",
    "read_pairs",
]


def evaluate(
    embeddings: Array, actual_issame: Array, nrof_folds: int = 10, distance_metric: int = 0, subtract_mean: bool = False
) -> tuple[NumpyArray, NumpyArray, NumpyArray, float, float, float]:
    """Returns tpr, fpr, accuracy, val, val_std, far."""
    pairs = Pairs.of(*halves(embeddings), actual_issame, nrof_folds, distance_metric, subtract_mean)
    return *pairs.roc(ACCURACY_GRID)[:3], *pairs.val(VAL_GRID, 1e-3)


def calculate_roc(
    thresholds: Array,
    embeddings1: Array,
    embeddings2: Array,
    actual_issame: Array,
    nrof_folds: int = 10,
    distance_metric: int = 0,
    subtract_mean: bool = False,
) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
    return Pairs.of(embeddings1, embeddings2, actual_issame, nrof_folds, distance_metric, subtract_mean).roc(
        thresholds
    )[:3]


def calculate_val(
    thresholds: Array,
    embeddings1: Array,
    embeddings2: Array,
    actual_issame: Array,
    far_target: float,
    nrof_folds: int = 10,
    distance_metric: int = 0,
    subtract_mean: bool = False,
) -> tuple[float, float, float]:
    pairs = Pairs.of(embeddings1, embeddings2, actual_issame, nrof_folds, distance_metric, subtract_mean)
    return pairs.val(thresholds, far_target)


def distance(embeddings1: Array, embeddings2: Array, distance_metric: int = 0) -> NumpyArray:
    """Either side may be one row, which is then compared with every row of the other."""
    sides = np.broadcast_arrays(np.atleast_2d(embeddings1), np.atleast_2d(embeddings2))
    return np.asarray(pair_distances(*as_sides(*sides), distance_metric))


def read_pairs(pairs_filename: PathLike) -> NumpyArray:
    """Returns an array of lists, each of three or four strings."""
    rows = lfw_rows(Input("pairs", pairs_filename))
    return np.fromiter(rows, object, len(rows))


def get_paths(lfw_dir: PathLike, pairs: Iterable[Sequence[str]]) -> tuple[list[str], list[bool]]:
    """Returns two .jpg or .png paths for each pair, and whether each pair is genuine."""
    rows = list(pairs)
    stems = [os.path.join(lfw_dir, image.removesuffix(".jpg")) for fields in rows for image in lfw_images(fields)]
    paths = [f"{stem}.jpg" if os.path.exists(f"{stem}.jpg") else f"{stem}.png" for stem in stems]
    if missing := list(
        dict.fromkeys(stem for stem, path in zip(stems, paths, strict=True) if not os.path.exists(path))
    ):
        raise InputError(f"{len(missing)} images have no .jpg or .png file; the first are {', '.join(missing[:3])}")
    return paths, [len(fields) == 3 for fields in rows]
