"""From matched detections to AP and the other figures."""

import numpy as np

from ...engine.run import Run
from ...io.faces import GroundTruth
from ...io.predictions import Detections
from ...metrics.detection import GRID, Curve, Matching, ScoreBins, average_precision, exact_curves
from .checks import check_spread
from .details import recall_breakdown
from .figures import BREAKDOWN, endings


def measure_curves(run: Run, detections: Detections, matching: Matching) -> None:
    truth = detections.truth
    rule = run.settings["rule"]
    counted = [truth.counted(subset) for subset in range(len(truth.subsets))]
    faces = [int(np.count_nonzero(subset)) for subset in counted]
    if rule == "exact":
        curves = exact_curves(matching, counted)
    else:
        bins = ScoreBins.count(run.context, matching, truth.membership, rule == "matlab")
        curves = [bins.curve(subset, count) for subset, count in enumerate(faces)]
        check_spread(detections, bins, curves[-1], lambda: exact_curves(matching, counted[-1:])[0])
    ends = endings(truth.subsets)
    figures = [_figures(curve, run.settings["precision"]) for curve in curves]
    for name in figures[0]:
        run.metrics |= {name + ending: one[name] for ending, one in zip(ends, figures, strict=True)}
    for ending, curve, count in zip(ends, curves, faces, strict=True):
        size = len(curve.recall)
        kept = slice(None) if size <= GRID else np.linspace(0, size - 1, GRID).round().astype(np.int64)
        run.curves[f"pr{ending}"] = {name: getattr(curve, name)[kept] for name in ("threshold", "precision", "recall")}
        run.counts[f"faces{ending}"] = count


def _figures(curve: Curve, precisions: list[float]) -> dict[str, float]:
    best_f1, threshold = curve.best_f1()
    return {
        "ap": average_precision(curve.recall, curve.precision),
        "max_recall": float(curve.recall.max(initial=0)),
        **{f"recall_at_precision_{level:g}": curve.recall_at_precision(level) for level in precisions},
        "best_f1": best_f1,
        "best_f1_threshold": threshold,
    }


def measure_breakdown(run: Run, truth: GroundTruth, matching: Matching, threshold: float | None) -> None:
    """Without a threshold, it takes that of the widest subset's best F1."""
    if threshold is None:
        threshold = run.metrics["best_f1_threshold" + endings(truth.subsets)[-1]]
    run.metrics["breakdown_threshold"] = float(threshold)
    for kind, table in recall_breakdown(truth, matching, float(threshold)).items():
        run.curves[BREAKDOWN + kind] = table
        for group, recall in zip(table["group"], table["recall"], strict=True):
            run.metrics[f"recall_{kind}_{group}"] = float(recall)


def record_coverage(run: Run, detections: Detections) -> None:
    """Records which images and detections the figures are of."""
    truth = detections.truth
    covered = {
        "images": len(truth.names),
        "detections": len(detections.scores),
        "missing_images": detections.missing,
        "images_without_detections": int(np.count_nonzero(np.diff(detections.offsets) == 0)),
    }
    run.counts = covered | run.counts
    run.fingerprint(images=truth.names, faces=truth.boxes, subsets=truth.membership)
    if detections.missing:
        run.note(f"{detections.missing:,} images had no predictions, and count as having no detections.")
    if detections.skipped:
        run.note(f"{detections.skipped:,} images are not in the ground truth, and were skipped.")
