"""Face detection: WIDER FACE, and users' own boxes."""

import math
from typing import Any

import numpy as np

from ...context import Progress
from ...engine.common import machine_settings, recorded, wants_intervals
from ...engine.fingerprints import fingerprints
from ...errors import InputError, check_choice, spell
from ...io.box_files import refuse_ellipses
from ...io.columns import Inputs
from ...io.faces import BOX_FORMATS, Category, GroundTruth, to_corners, to_pixels
from ...io.files import PathLike
from ...io.ground_truth import read_truth
from ...io.images import image_sizes, locate_images
from ...io.predictions import UNLISTED, Detections, Reading, load_predictions
from ...metrics.box_batch import BoxBatch
from ...metrics.detection import GRID, Curve, ScoreBins, average_precision, exact_curves, match
from ...metrics.devices import beside_model, choose
from ...metrics.rates import checked_rates
from ...result import Result, timed
from .checks import FormatSample, check_not_cut_short, check_score_column, check_spread, check_units, score_notes
from .details import BoxMatches, recall_breakdown
from .figures import DetectionFigures

RULES = ("python", "matlab", "exact")
PRECISIONS = (0.9, 0.95, 0.99)


class Wider(DetectionFigures, name="wider"):
    pass


def evaluate_wider(
    predictions: Any,
    ground_truth: Any,
    *,
    rule: str | None = None,
    iou: float = 0.5,
    plus_one: bool | None = None,
    boxes: str | None = None,
    relative: bool = False,
    score_last: bool = False,
    images: PathLike | None = None,
    save_predictions: PathLike | None = None,
    category: Category | None = None,
    pred_category: Category | None = None,
    columns: Any = None,
    allow_missing: bool = False,
    unlisted: str = "auto",
    precision: Any = PRECISIONS,
    breakdown: bool = False,
    threshold: float | None = None,
    analyse: bool | None = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """AP on WIDER FACE's easy, medium and hard faces, or on other ground truth. docs/detection.md has the options.

    `predictions` is a folder of text files, COCO result JSON, a `Predictions`, or a mapping from image names,
    or from events and then names, to rows of a box and a score. They may be in any order.
    Or it is a `Detector`, which is run on `images`, and whose boxes can be written to `save_predictions`.
    `ground_truth` is what `load_ground_truth` takes or gives; arrays are in the same form as the predictions.
    """
    stated_format = boxes
    boxes = boxes or "xywh"
    check_choice("boxes", boxes, BOX_FORMATS)
    check_choice("unlisted", unlisted, UNLISTED)
    if not 0 < iou <= 1:
        raise InputError(f"iou must be above 0 and at most 1, not {iou!r}")
    if threshold is not None and math.isnan(threshold):
        raise InputError("the threshold is NaN")
    detector = predictions if hasattr(predictions, "detect") else None
    if detector and (boxes != "xywh" or relative or score_last):
        raise InputError("boxes, relative and score_last describe saved predictions, not a detector")
    if save_predictions is not None and not detector:
        raise InputError("save_predictions needs a detector")
    context = choose(beside_model(device) if detector else device, threads, progress)
    precisions = checked_rates(precision, "precision")
    inputs = Inputs(columns)
    predicted = inputs.add("predictions", predictions)
    labels = inputs.add("ground_truth", ground_truth)
    source = str(predicted)
    timings: dict[str, float] = {}
    with timed(timings, "read"):
        ground_truth = read_truth(labels, images, category, stated_format, threads)
        plus_one = ground_truth.plus_one if plus_one is None else bool(plus_one)
        rule = _checked_rule(rule, ground_truth, iou, plus_one)
    if detector:
        from .detect import detect_faces

        with timed(timings, "detect"):
            others_too = unlisted == "face-free"
            predicted.value = detect_faces(
                context, detector, images, ground_truth, others_too, allow_missing, save_predictions
            )
    with timed(timings, "read"):
        reading = Reading(boxes == "yolo", score_last or boxes == "yolo", pred_category, allow_missing, unlisted)
        detections = load_predictions(context, predicted, ground_truth, reading)
        inputs.check_columns_used()
        truth = detections.truth
        boxes = detections.box_format or boxes
        box_format = boxes.replace("yolo", "cxcywh")
        refuse_ellipses(source, detections.boxes[:: len(detections.boxes) // 1000 + 1])
        if detections.sparse and not allow_missing:
            check_not_cut_short(detections, source)
        _match_units(detections, source, relative, boxes == "yolo", images)

    with timed(timings, "match"):
        sample = FormatSample(detections)
        corners = to_corners(detections.boxes, box_format)
        check_score_column(corners, detections.scores, source)
        batch = BoxBatch(corners, truth.boxes, detections.offsets, truth.offsets, plus_one, rule == "matlab")
        matching = match(context, batch, detections.scores, iou)
        if np.count_nonzero(matching.finders >= 0) < len(truth.boxes) / 2:
            sample.check(context, source, box_format)

    with timed(timings, "curves"):
        counted = [truth.counted(subset) for subset in range(len(truth.subsets))]
        faces = [int(np.count_nonzero(subset)) for subset in counted]
        if rule == "exact":
            curves = exact_curves(matching, counted)
        else:
            bins = ScoreBins.count(context, matching, truth.membership, rule == "matlab")
            curves = [bins.curve(subset, count) for subset, count in enumerate(faces)]
            check_spread(detections, bins, curves[-1], lambda: exact_curves(matching, counted[-1:])[0])
        suffixes = [f"_{subset}" * (len(truth.subsets) > 1) for subset in truth.subsets]
        figures = [_figures(curve, precisions) for curve in curves]
        metrics = {
            name + suffix: one[name] for name in figures[0] for suffix, one in zip(suffixes, figures, strict=True)
        }
        tables = {f"pr{suffix}": _points(curve) for suffix, curve in zip(suffixes, curves, strict=True)}
        if breakdown or threshold is not None:
            metrics["breakdown_threshold"] = figures[-1]["best_f1_threshold"] if threshold is None else float(threshold)
            for name, table in recall_breakdown(truth, matching, metrics["breakdown_threshold"]).items():
                tables[f"recall_by_{name}"] = table
                metrics |= {
                    f"recall_{name}_{group}": float(rate)
                    for group, rate in zip(table["group"], table["recall"], strict=True)
                }

    settings = {"dataset": truth.format if len(faces) > 1 else f"{truth.format} labels", "subsets": list(truth.subsets)}
    described = {
        role: {"path": path} | ({"columns": one.taken} if one.taken else {})
        for role, path, one in (
            ("predictions", source if predicted.is_file else None, predicted),
            ("ground_truth", truth.source, labels),
        )
    }
    empty = int(np.count_nonzero(np.diff(detections.offsets) == 0))
    counts = {"images": len(truth.names), "detections": len(detections.scores), "missing_images": detections.missing}
    counts["images_without_detections"] = empty
    matches = BoxMatches(truth, detections.offsets, matching)
    result = Result(
        protocol="wider",
        metrics=metrics,
        settings=settings
        | {"rule": rule, "iou": float(iou), "plus_one": plus_one, "boxes": boxes, "precision": precisions}
        | ({"detector": detector.settings} if detector else {})
        | machine_settings(context),
        inputs=recorded(described, analyse),
        timings=timings,
        counts=counts | {f"faces{suffix}": count for suffix, count in zip(suffixes, faces, strict=True)},
        curves=tables,
        notes=(*_coverage_notes(detections), *score_notes(detections.scores, max(one["ap"] for one in figures))),
        matches=matches,
        data=fingerprints(images=truth.names, faces=truth.boxes, subsets=truth.membership),
    )
    if not wants_intervals(analyse, 10 * len(detections.scores)):
        return result
    from .analysis import analysed

    with timed(timings, "analyse"):
        return analysed(context, result, truth, matches)


def _checked_rule(rule: str | None, truth: GroundTruth, iou: float, plus_one: bool) -> str:
    official = truth.format == "WIDER FACE"
    rule = rule or ("python" if official else "exact")
    check_choice("rule", rule, RULES)
    if rule == "matlab" and (iou != 0.5 or not plus_one):
        raise InputError(
            "the matlab rule rounds IoU to 0 or 1 in whole pixels, so it has no other iou and needs plus_one"
        )
    if rule == "matlab" and not official and (truth.boxes != np.round(truth.boxes)).any():
        raise InputError(f"{truth.source}: the matlab rule needs faces in whole pixels")
    if plus_one and truth.relative:
        raise InputError(
            f"{truth.source}: adding a pixel needs the images' sizes; name their folder with {spell('images', ...)}"
        )
    return rule


def _match_units(detections: Detections, source: str, relative: bool, yolo: bool, images: PathLike | None) -> None:
    """Brings the boxes to the units of the ground truth."""
    truth = detections.truth
    relative = relative or yolo
    check_units(detections, source, relative, yolo)
    if relative == truth.relative:
        return
    if truth.relative or (truth.sizes is None and images is None):
        shares = truth.source if truth.relative else source
        raise InputError(
            f"{shares}: its boxes are shares of images whose sizes are unknown; "
            f"name their folder with {spell('images', ...)}"
        )
    sizes = (
        truth.sizes
        if truth.sizes is not None
        else image_sizes(images or "", locate_images(images or "", truth.names)[0])
    )
    to_pixels(detections.boxes, detections.offsets, sizes)


def _figures(curve: Curve, precisions: list[float]) -> dict[str, float]:
    best_f1, threshold = curve.best_f1()
    return {
        "ap": average_precision(curve.recall, curve.precision),
        "max_recall": float(curve.recall.max(initial=0)),
        **{f"recall_at_precision_{level:g}": curve.recall_at_precision(level) for level in precisions},
        "best_f1": best_f1,
        "best_f1_threshold": threshold,
    }


def _points(curve: Curve) -> dict[str, Any]:
    size = len(curve.recall)
    kept = slice(None) if size <= GRID else np.linspace(0, size - 1, GRID).round().astype(np.int64)
    return {"threshold": curve.threshold[kept], "precision": curve.precision[kept], "recall": curve.recall[kept]}


def _coverage_notes(detections: Detections) -> list[str]:
    notes = [f"{detections.missing:,} images had no predictions, and count as having no detections."] * bool(
        detections.missing
    )
    return notes + [f"{detections.skipped:,} images are not in the ground truth, and were skipped."] * bool(
        detections.skipped
    )
