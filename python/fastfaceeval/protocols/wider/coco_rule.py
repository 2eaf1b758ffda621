"""COCO's twelve figures."""

import math

import numpy as np

from ...arrays import NumpyArray
from ...engine.run import Run
from ...errors import InputError
from ...io.faces import GroundTruth
from ...io.predictions import Detections
from ...metrics import coco
from ...metrics.detection import TRUE_POSITIVE


def measure_as_coco(run: Run, detections: Detections, corners: NumpyArray, areas: NumpyArray) -> coco.Ranked:
    truth = detections.truth
    faces, kinds = _faces(truth)
    cap = run.settings["max_detections"]
    found = coco.SizedBoxes(corners, areas, detections.offsets)
    ranked = coco.match_as_coco(run.context, found, detections.scores, faces, kinds, cap, _places(truth))
    for (size, (least, most)), outcomes in zip(coco.AREAS.items(), ranked.outcomes, strict=True):
        ending = "" if size == "all" else f"_{size}"
        count = int(np.count_nonzero((kinds == coco.COUNTED_FACE) & (faces.areas >= least) & (faces.areas <= most)))
        run.counts[f"faces{ending}"] = count
        if count == 0 and size == "all":
            raise InputError(f"{truth.source}: no face has an area from {least} to {most:g}")
        if count == 0:
            run.metrics |= dict.fromkeys((f"ap{ending}", f"ar{ending}"), math.nan)
            continue
        precisions, recalls = map(np.array, zip(*(coco.precisions(one, count) for one in outcomes), strict=True))
        run.metrics |= {f"ap{ending}": float(precisions.mean()), f"ar{ending}": float(recalls.mean())}
        if size == "all":
            _measure_all_sizes(run, ranked, precisions, count)
    if cut := len(detections.scores) - len(ranked.rows):
        crowded = np.count_nonzero(np.diff(detections.offsets) > cap)
        run.counts["detections_cut"] = cut
        run.note(
            f"The cap of {cap:,} detections an image cuts {cut:,} in {crowded:,} images, which lowers AP where faces "
            "are many. Raise the maximum of detections to keep them."
        )
    return ranked


def _measure_all_sizes(run: Run, ranked: coco.Ranked, precisions: NumpyArray, faces: int) -> None:
    by_level = precisions.mean(axis=1)
    run.metrics |= {"ap_50": float(by_level[0]), "ap_75": float(by_level[5])}
    for cap in (1, 10):
        found = np.count_nonzero(ranked.outcomes[0].compress(ranked.ranks < cap, axis=1) == TRUE_POSITIVE)
        run.metrics[f"ar_{cap}"] = found / faces / len(coco.LEVELS)
    run.curves["pr"] = {"recall": coco.RECALLS, "precision": precisions.mean(axis=0), "precision_50": precisions[0]}
    run.curves["ap_by_iou"] = {"iou": coco.LEVELS, "ap": by_level}


def add_coco_intervals(run: Run, detections: Detections, ranked: coco.Ranked) -> None:
    """The draws are of the whole area under each curve, which moves as its 101 points do."""
    from ...engine.intervals import BY_IMAGE, add_intervals
    from .analysis import ap_draws

    truth = detections.truth
    owners = np.repeat(np.arange(len(truth.names)), np.diff(truth.offsets))
    faces = owners[_faces(truth)[1] == coco.COUNTED_FACE]
    images = ranked.images.astype(np.int64)
    draws = [ap_draws(run, images, detections.scores[ranked.rows], one, faces) for one in ranked.outcomes[0]]
    named = {"ap": np.mean(draws, axis=0), "ap_50": draws[0], "ap_75": draws[5]}
    add_intervals(run, BY_IMAGE, named, owners, trials=len(faces))


def _faces(truth: GroundTruth) -> tuple[coco.SizedBoxes, NumpyArray]:
    """WIDER FACE's subsets belong to its own rule, so there every face counts."""
    if truth.coco:
        areas = truth.coco.areas
        kinds = np.where(truth.coco.crowds, coco.CROWD, coco.COUNTED_FACE)
    else:
        areas = (truth.boxes[:, 2] - truth.boxes[:, 0]) * (truth.boxes[:, 3] - truth.boxes[:, 1])
        kinds = np.where(truth.counted(0) | (len(truth.subsets) > 1), coco.COUNTED_FACE, coco.IGNORED_FACE)
    return coco.SizedBoxes(truth.boxes, areas, truth.offsets), kinds.astype(np.uint8)


def _places(truth: GroundTruth) -> NumpyArray:
    """Returns each image's place in the order of any ids, with those that were added last."""
    places = np.arange(len(truth.names))
    if truth.coco:
        places[truth.coco.order] = np.arange(len(truth.coco.order))
    return places
