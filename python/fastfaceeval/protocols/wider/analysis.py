"""Intervals for AP, and the most confident false positives."""

import numpy as np

from ...arrays import NumpyArray, quotient
from ...engine.intervals import BY_IMAGE, add_intervals
from ...engine.run import Run
from ...io.faces import GroundTruth
from ...metrics.bootstrap import Figures, Tally, resample
from ...metrics.detection import FALSE_POSITIVE, GRID, TRUE_POSITIVE
from ...result import WORST_LISTED, ListedError
from .details import BoxMatches
from .figures import endings


def analyse_detections(run: Run, truth: GroundTruth, matches: BoxMatches) -> None:
    images = matches.image
    owners = np.repeat(np.arange(len(truth.names)), np.diff(truth.offsets))
    draws = {}
    for at, (subset, ending) in enumerate(zip(truth.subsets, endings(truth.subsets), strict=True)):
        outcomes = matches.outcome(subset)
        faces = owners[truth.counted(at)]
        draws[f"ap{ending}"] = ap_draws(run, images, matches.score, outcomes, faces)
    # The last subset is the widest.
    run.worst["false_positive"] = _most_confident(matches, images, np.flatnonzero(outcomes == FALSE_POSITIVE))
    add_intervals(run, BY_IMAGE, draws, owners, trials=len(faces))


def ap_draws(run: Run, images: NumpyArray, scores: NumpyArray, outcomes: NumpyArray, faces: NumpyArray) -> NumpyArray:
    return resample(run.context, _tally(images, scores, outcomes, faces), _ap)["ap"]


def _tally(images: NumpyArray, scores: NumpyArray, outcomes: NumpyArray, faces: NumpyArray) -> Tally:
    """Counts each image's false and true positives at each cut, and its faces. `faces` has the image of each."""
    found = np.sort(scores[outcomes == TRUE_POSITIVE])
    cuts = np.unique(found[:: len(found) // GRID + 1])
    # What scores below every true positive cannot change the AP.
    kept = np.flatnonzero((outcomes >= FALSE_POSITIVE) & (scores >= cuts.min(initial=np.inf)))
    bins = len(cuts) * (outcomes[kept].astype(np.int64) + 1) - np.searchsorted(cuts, scores[kept], "right")
    size = 2 * len(cuts) + 1
    cells, amounts = np.unique(
        np.concatenate([images[kept] * size + bins, faces * size + size - 1]), return_counts=True
    )
    return Tally(cells // size, cells // size, cells % size, size, amounts)


def _ap(sums: NumpyArray) -> Figures:
    """Each row has the false and then the true positives at each falling cut, and last the faces."""
    false, true = np.hsplit(sums[:, :-1], 2)
    precision = quotient(true.cumsum(axis=1), (true + false).cumsum(axis=1))
    return {"ap": (true * np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]).sum(axis=1) / sums[:, -1]}


def _most_confident(matches: BoxMatches, images: NumpyArray, places: NumpyArray) -> list[ListedError]:
    places = places[np.argsort(-matches.score[places], kind="stable")[:WORST_LISTED]]
    columns = (column[places].tolist() for column in (images, matches.row, matches.score, matches.iou))
    return [
        {"image": matches.names[image], "row": row, "score": score, "iou": iou}
        for image, row, score, iou in zip(*columns, strict=True)
    ]
