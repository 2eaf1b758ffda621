"""Intervals for AP, and the most confident false positives."""

from dataclasses import replace

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...engine.analysis import BY_IMAGE, WORST_LISTED, with_intervals
from ...io.faces import GroundTruth
from ...metrics.bootstrap import Figures, Tally, resample
from ...metrics.detection import FALSE_POSITIVE, GRID, TRUE_POSITIVE
from ...result import ListedError, Result
from .details import BoxMatches


def analysed(context: Context, result: Result, truth: GroundTruth, matches: BoxMatches) -> Result:
    images = matches.image
    owners = np.repeat(np.arange(len(truth.names)), np.diff(truth.offsets))
    draws = {}
    for bit, subset in enumerate(truth.subsets):
        outcomes = matches.outcome(subset)
        found = np.sort(matches.score[outcomes == TRUE_POSITIVE])
        cuts = np.unique(found[:: len(found) // GRID + 1])
        # What scores below every true positive cannot change the AP.
        kept = np.flatnonzero((outcomes >= FALSE_POSITIVE) & (matches.score >= cuts.min(initial=np.inf)))
        bins = len(cuts) * (outcomes[kept].astype(np.int64) + 1) - np.searchsorted(cuts, matches.score[kept], "right")
        faces = owners[truth.counted(bit)]
        size = 2 * len(cuts) + 1
        cells, amounts = np.unique(
            np.concatenate([images[kept] * size + bins, faces * size + size - 1]), return_counts=True
        )
        tally = Tally(cells // size, cells // size, cells % size, size, amounts)
        draws["ap" + f"_{subset}" * (len(truth.subsets) > 1)] = resample(context, tally, _ap)["ap"]
    misses = np.flatnonzero(outcomes == FALSE_POSITIVE)
    misses = misses[np.argsort(-matches.score[misses], kind="stable")[:WORST_LISTED]]
    columns = (column[misses].tolist() for column in (images, matches.row, matches.score, matches.iou))
    worst: list[ListedError] = [
        {"image": truth.names[image], "row": row, "score": score, "iou": iou}
        for image, row, score, iou in zip(*columns, strict=True)
    ]
    return with_intervals(replace(result, worst={"false_positive": worst}), BY_IMAGE, draws, len(faces), owners)


def _ap(sums: NumpyArray) -> Figures:
    """From the false and then the true positives at each falling cut, and last the faces."""
    false, true = np.hsplit(sums[:, :-1], 2)
    precision = true.cumsum(axis=1) / np.maximum((true + false).cumsum(axis=1), 1)
    return {"ap": (true * np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]).sum(axis=1) / sums[:, -1]}
