"""Cross-validated pair verification, as on LFW."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray, Vectors, as_vectors, to_numpy
from ..context import Context, Progress
from ..errors import InputError, check_choice
from ..io.embeddings import Embeddings, load_embeddings
from ..io.files import PathLike, describe
from ..io.lfw import read_pairs
from ..metrics.devices import choose
from ..metrics.folds import INSIGHTFACE_GRID, fold_accuracies
from ..metrics.rates import checked_rates, unresolved
from ..metrics.roc import build_roc
from ..metrics.similarity import score_pairs
from ..result import Result, timed
from .common import CURVE_POINTS, chance_notes, machine_settings

RULES = ("insightface",)
FARS = (1e-3, 1e-2, 1e-1)


def evaluate_pairs(
    protocol: PathLike,
    embeddings: Any,
    *,
    rule: str = "insightface",
    flip: bool = True,
    layout: str = "auto",
    far: Any = FARS,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Accuracy over the folds of LFW's pairs.txt.

    `embeddings` is an .npz file or a mapping, with `embs`, `names` and optionally `embs_f`, which is
    added unless `flip` is false.
    """
    check_choice("rule", rule, RULES)
    context, fars = choose(device, threads, progress), checked_rates(far, "far")
    timings: dict[str, float] = {}
    with timed(timings, "read"):
        pairs, source = read_pairs(protocol), load_embeddings(embeddings, layout)
        if source.names is None:
            raise InputError(f"{source.plain.name}: there are no 'names' to say which image each row is")
        rows = pairs.rows_in(source.names, source.plain.name)
    flip = flip and source.mirrored is not None
    with timed(timings, "score"):
        fused, places = _fuse(source, rows, flip)
        scores = score_pairs(context, as_vectors(fused, "the fused embeddings", context), places[:, 0], places[:, 1])
    with timed(timings, "metrics"):
        accuracies, thresholds = fold_accuracies(
            _distances(fused, places), pairs.genuine, pairs.folds, INSIGHTFACE_GRID
        )
        curve = build_roc(context, scores, pairs.genuine)
        metrics = {
            "accuracy": float(accuracies.mean()),
            "accuracy_std": float(accuracies.std()),
            "accuracy_sem": float(accuracies.std(ddof=1) / math.sqrt(len(accuracies))),
            "threshold_cosine": float(1 - thresholds.mean() / 2),
            "threshold_squared_distance": float(thresholds.mean()),
        } | curve.metrics(fars)
    folds = {"accuracy": accuracies, "threshold_cosine": 1 - thresholds / 2, "threshold_squared_distance": thresholds}
    return Result(
        protocol="pairs",
        metrics=metrics,
        settings={"dataset": Path(protocol).stem, "rule": rule, "flip": flip, "layout": layout, "far": fars}
        | machine_settings(context),
        inputs={"pairs": describe(protocol), "embeddings": describe(embeddings)},
        timings=timings,
        counts={"genuine": curve.genuine, "impostor": curve.impostor, "images": len(fused), "folds": len(accuracies)},
        curves={"roc": curve.points(CURVE_POINTS), "folds": folds},
        unresolved=unresolved("far", fars, curve.impostor),
        notes=chance_notes(curve.auc),
        scores=scores,
    )


def _fuse(source: Embeddings, rows: NumpyArray, flip: bool) -> tuple[NumpyArray, NumpyArray]:
    """The rows in use as float64 unit vectors, and the pairs as places among them."""
    used, places = np.unique(rows, return_inverse=True)
    fused = np.zeros((len(used), source.plain.dim))
    for view in (source.plain, source.mirrored) if flip and source.mirrored else (source.plain,):
        vectors: Vectors = as_vectors(view, view.name, Context(1))
        score_pairs(Context(1), vectors, used, used)  # refuses unusable rows by their number in the file
        fused += to_numpy(vectors.values[used], view.name)
    lengths = np.linalg.norm(fused, axis=1, keepdims=True)
    if not lengths.all():
        raise InputError(f"{source.plain.name}: row {used[np.argmin(lengths)]} and its mirrored view cancel to zero")
    return fused / lengths, places.reshape(rows.shape)


def _distances(unit: NumpyArray, places: NumpyArray) -> NumpyArray:
    """Squared, and from differences in float64 as InsightFace has them; 2 - 2 * cosine rounds differently."""
    batches = np.array_split(places, len(places) // 256 + 1)
    return np.concatenate([np.square(unit[batch[:, 0]] - unit[batch[:, 1]]).sum(axis=1) for batch in batches])
