"""The declaration of face detection: WIDER FACE, and users' own boxes."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...engine.functions import function_of
from ...engine.options import Data, Rates, option
from ...engine.outputs import Outputs
from ...engine.run import Run
from ...errors import InputError, spell
from ...io.faces import Category, GroundTruth, to_corners
from ...io.files import PathLike, atomic_output
from ...io.ground_truth import read_truth
from ...io.predictions import Detections
from ...metrics.box_batch import BoxBatch
from ...metrics.detection import Matching, match
from ...result import Result
from .checks import FormatSample, ap_notes, check_score_column
from .curves import curve_files, read_wider_curves, write_wider_curves
from .details import BoxMatches
from .figures import DetectionFigures, endings
from .inputs import WithPredictions, name_images
from .match_file import write_matches
from .measures import measure_breakdown, measure_curves, record_coverage

RULES = ("python", "matlab", "exact", "coco")
USUAL_CAP = 100
_NOT_FOR_COCO = ("iou", "breakdown", "threshold", "save_curves", "save_matches")
PRECISIONS = (0.9, 0.95, 0.99)
_PAIRS_FOR_A_DETECTION = 10  # that take as long to resample


class Wider(DetectionFigures, WithPredictions, name="wider"):
    """A face detector's AP, on WIDER FACE's easy, medium and hard faces or on other ground truth.

    docs/detection.md has the rules, and docs/formats.md the files.
    """

    example = "-p widerface_txt -g ground_truth --out report"

    ground_truth: Data | GroundTruth = option(
        "The folder of .mat files, a label file or CSV, COCO JSON, or a VOC or YOLO folder.",
        role="input",
        kw_only=False,
        flags=["-g", "--gt"],
        metavar="PATH",
    )
    rule: str | None = option(
        "The arithmetic; by default python on WIDER FACE's .mat files, and otherwise exact.",
        default=None,
        choices=RULES,
    )
    iou: float = option("The least overlap of a hit.", default=0.5)
    plus_one: bool | None = option(
        "Count both corners as inside a box; by default, not with COCO, YOLO, CSV or arrays.", default=None
    )
    max_detections: int | None = option(
        f"Under the coco rule, keep this many of each image's best detections; by default {USUAL_CAP}.",
        default=None,
        metavar="N",
    )
    category: Category | None = option(
        "The class that holds the faces if there are several, or all.", default=None, metavar="CLASS"
    )
    precision: Rates = option("Report the recall at these precisions.", default=PRECISIONS)
    breakdown: bool = option("Report recall by face height, blur, occlusion, pose and illumination.", default=False)
    threshold: float | None = option(
        "Give that breakdown at this score instead of the best F1's.", default=None, metavar="SCORE"
    )
    baselines: Sequence[PathLike] = option(
        "Folders of official curve files to rank and plot beside this run.", default=(), parse=Path, metavar="DIR"
    )
    save_curves: PathLike | None = option("Write the official tool's curve files.", default=None, role="output folder")
    save_matches: PathLike | None = option("Write each detection's outcome as CSV.", default=None, role="output")

    def check(self) -> None:
        if not 0 < self.iou <= 1:
            raise InputError(f"{spell('iou')} must be above 0 and at most 1, not {self.iou!r}")
        if self.threshold is not None and math.isnan(self.threshold):
            raise InputError("the threshold is NaN")
        if self.save_curves is not None and not self._name:
            raise InputError(f"{spell('save_curves')} needs {spell('name')}")
        if isinstance(self.baselines, str | os.PathLike):
            raise InputError(f"{spell('baselines')} must be a list of folders")
        if self.max_detections is not None and (self.rule != "coco" or self.max_detections < 1):
            raise InputError(f"{spell('max_detections')} must be at least 1, and needs {spell('rule', 'coco')}")
        if self.rule == "coco":
            given = [name for name in _NOT_FOR_COCO if getattr(self, name) != self.options[name].default]
            given += [name for name in ("plus_one", "baselines") if getattr(self, name)]
            if given:
                raise InputError(f"the coco rule has its own overlaps and figures, so it takes no {spell(given[0])}")

    def measure(self, run: Run) -> None:
        self.record_predictor(run)
        run.baselines = [result for folder in self.baselines for result in read_wider_curves(folder)]
        self._claim_curves(Outputs([]))  # the baselines' files are known to be inputs only now
        with run.stage("read"):
            truth = self._read_truth(run)
        detections = self.detections(run, truth)
        if self.rule == "coco":
            self._measure_as_coco(run, detections)
        else:
            self._measure_as_wider(run, detections)

    def _measure_as_coco(self, run: Run, detections: Detections) -> None:
        from .coco_rule import add_coco_intervals, measure_as_coco

        run.settings.update(max_detections=self.max_detections or USUAL_CAP, subsets=["all"])
        source = str(run.input("predictions"))
        box_format = run.settings["boxes"].replace("yolo", "cxcywh")
        sample = FormatSample(detections)
        boxes = detections.boxes
        areas = (boxes[:, 2:] - boxes[:, :2] if box_format == "xyxy" else boxes[:, 2:]).prod(axis=1)
        corners = to_corners(boxes, box_format)
        check_score_column(corners, detections.scores, source)
        with run.stage("match"):
            ranked = measure_as_coco(run, detections, corners, areas)
        if run.metrics["ap_50"] < 0.5:
            sample.check(run.context, source, box_format)
        record_coverage(run, detections)
        run.note(*ap_notes(detections.scores, run.metrics["ap_50"]))
        if run.analysis(3 * _PAIRS_FOR_A_DETECTION * max(len(detections.scores), 1)):
            with run.stage("analyse"):
                add_coco_intervals(run, detections, ranked)

    def _measure_as_wider(self, run: Run, detections: Detections) -> None:
        with run.stage("match"):
            matching = self._match(run, detections)
        with run.stage("curves"):
            measure_curves(run, detections, matching)
            if self.breakdown or self.threshold is not None:
                measure_breakdown(run, detections.truth, matching, self.threshold)
        record_coverage(run, detections)
        best_ap = max(run.metrics[f"ap{end}"] for end in endings(detections.truth.subsets))
        run.note(*ap_notes(detections.scores, best_ap))
        matches = run.matches = BoxMatches(detections.truth, detections.offsets, matching)
        if run.analysis(_PAIRS_FOR_A_DETECTION * max(len(detections.scores), 1)):
            from .analysis import analyse_detections

            with run.stage("analyse"):
                analyse_detections(run, detections.truth, matches)

    def _read_truth(self, run: Run) -> GroundTruth:
        """Also settles the options whose defaults depend on the ground truth."""
        truth = read_truth(run.input("ground_truth"), self.images, self.category, self.boxes, self.threads)
        is_official = truth.format == "WIDER FACE"
        plus_one = truth.plus_one and self.rule != "coco" if self.plus_one is None else self.plus_one
        rule = self.rule or ("python" if is_official else "exact")
        if rule == "matlab" and (self.iou != 0.5 or not plus_one):
            raise InputError(
                f"the matlab rule rounds IoU to 0 or 1 in whole pixels, so it has no other {spell('iou')} "
                f"and needs {spell('plus_one')}"
            )
        if rule == "matlab" and not is_official and (truth.boxes != np.round(truth.boxes)).any():
            raise InputError(f"{truth.source}: the matlab rule needs faces in whole pixels")
        if plus_one and truth.relative:
            raise InputError(f"{truth.source}: adding a pixel needs the images' sizes; {name_images()}")
        if rule == "coco" and truth.relative:
            raise InputError(f"{truth.source}: the coco rule sorts faces by their size in pixels; {name_images()}")
        saves_curves = self.save_curves is not None
        if ((self.baselines or saves_curves) and "easy" not in truth.subsets) or (saves_curves and rule == "exact"):
            raise InputError(
                "official curve files need WIDER FACE's .mat ground truth, and to save them the python or matlab rule"
            )
        dataset = truth.format if len(truth.subsets) > 1 else f"{truth.format} labels"
        run.settings.update(dataset=dataset, subsets=list(truth.subsets), rule=rule, plus_one=plus_one)
        run.found_inputs["ground_truth"] = {"path": truth.source}
        return truth

    def _match(self, run: Run, detections: Detections) -> Matching:
        truth = detections.truth
        source = str(run.input("predictions"))
        box_format = run.settings["boxes"].replace("yolo", "cxcywh")
        sample = FormatSample(detections)
        corners = to_corners(detections.boxes, box_format)
        check_score_column(corners, detections.scores, source)
        is_matlab = run.settings["rule"] == "matlab"
        batch = BoxBatch(corners, truth.boxes, detections.offsets, truth.offsets, run.settings["plus_one"], is_matlab)
        matching = match(run.context, batch, detections.scores, self.iou)
        if np.count_nonzero(matching.finders >= 0) < len(truth.boxes) / 2:
            sample.check(run.context, source, box_format)
        return matching

    def claim_outputs(self, outputs: Outputs) -> None:
        super().claim_outputs(outputs)
        self._claim_curves(outputs)

    def _claim_curves(self, outputs: Outputs) -> None:
        if self.save_curves is not None:
            curve_files(outputs, self.save_curves, self._name or "")

    def save(self, result: Result) -> None:
        if self.save_matches is not None and result.matches:
            with atomic_output(self.save_matches) as file:
                write_matches(result.matches, file)
        if self.save_curves is not None:
            write_wider_curves(result, self.save_curves, result.settings["name"])


evaluate_wider = function_of(Wider, "evaluate_wider")
