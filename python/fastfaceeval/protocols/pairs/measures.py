"""What the fold rules need of each listed pair: its score, and its distance in the rule's own unit."""

from dataclasses import dataclass

import numpy as np

from ...arrays import NumpyArray, Vectors
from ...context import Context
from ...engine.cross_validation import Rule
from ...errors import InputError, spell
from ...metrics.distances import FusedPairs, pair_distances
from ...metrics.folds import Distances
from ...metrics.similarity import FAILED_COSINE, euclidean_scores, failed_score, score_pairs
from ...result import Curve
from .vectors import PairedVectors

_BEYOND_EVERY_GRID = 4.5


@dataclass(frozen=True, eq=False)
class Measures:
    """`distances` are plain, and `fitted` are the rule's. `lengths` are those of the embeddings of usable pairs."""

    scores: NumpyArray
    distances: NumpyArray | None = None
    fitted: Distances | None = None
    lengths: NumpyArray | None = None


def _spread(values: NumpyArray, usable: NumpyArray, failed: float) -> NumpyArray:
    if usable.all():
        return values
    every_pair = np.full(len(usable), failed, values.dtype)
    every_pair[usable] = values
    return every_pair


def measure_cosines(context: Context, rule: Rule, paired: PairedVectors) -> Measures:
    usable = paired.usable
    lengths = None
    fitted: Distances
    if paired.fused is None:
        if rule.pca or rule.subtract_mean:
            raise InputError(
                f"{spell('pca')} and {spell('subtract_mean')} need one vector for each video, "
                f"so {spell('video_pooling')} must be pooled"
            )
        assert paired.cosines is not None
        scores = paired.cosines
        fitted = distances = np.arccos(scores) / np.pi if rule.distance_metric else 2 - 2 * scores
    else:
        distances, lengths = paired.fused.measure(context)
        scores = np.maximum(1 - distances / (2 * paired.fused.squared_length), -1).astype(np.float32)
        fitted = distances
        if rule.distance_metric or rule.subtract_mean or rule.pca:
            left, right = map(paired.fused.vectors, paired.fused.rows.T)
            fitted = pair_distances(left, right, rule.distance_metric, rule.subtract_mean, rule.pca)
    of_usable = fitted

    def fit(training: NumpyArray) -> NumpyArray:
        return _spread(of_usable(training[usable]) if callable(of_usable) else of_usable, usable, _BEYOND_EVERY_GRID)

    return Measures(
        _spread(scores, usable, FAILED_COSINE),
        _spread(distances, usable, _BEYOND_EVERY_GRID),
        fit if callable(fitted) else fit(usable),
        lengths,
    )


def measure_distances(context: Context, fused: FusedPairs, usable: NumpyArray, threshold: float | None) -> Measures:
    """The two views are averaged, which keeps the scale that a threshold refers to."""
    used, places = np.unique(fused.rows, return_inverse=True)
    for view in fused.views:
        score_pairs(Context(context.threads), view, used, used)  # refuses an unusable row by its number in the file
    views = [view.values[used].astype(np.float32, copy=False) for view in fused.views]
    vectors = Vectors(views[0] if len(views) == 1 else (views[0] + views[1]) * 0.5, fused.views[0].name)
    left, right = places.reshape(-1, 2).T
    scores = _spread(euclidean_scores(context, vectors, left, right), usable, failed_score([vectors], True, threshold))
    lengths = np.linalg.norm(views, axis=2).mean(axis=0, dtype=np.float64)
    return Measures(scores, lengths=lengths[places.reshape(-1, 2)])


def thresholds_in_each_unit(thresholds: NumpyArray, rule: Rule, paired: PairedVectors, euclidean: bool) -> Curve:
    """`thresholds` are in the rule's own unit. Euclidean ones stay negated, like the scores."""
    if euclidean:
        return {"threshold_distance": thresholds}
    if not rule.has_fixed_grid:
        return {"threshold_cosine": thresholds, "threshold_squared_distance": 2 - 2 * thresholds}
    squared_length = paired.fused.squared_length if paired.fused else 1
    if rule.distance_metric:
        cosines = np.cos(np.pi * thresholds.clip(max=1))
        return {
            "threshold_cosine": cosines,
            "threshold_squared_distance": 2 * squared_length * (1 - cosines),
            "threshold_angle": thresholds,
        }
    return {"threshold_cosine": 1 - thresholds / (2 * squared_length), "threshold_squared_distance": thresholds}
