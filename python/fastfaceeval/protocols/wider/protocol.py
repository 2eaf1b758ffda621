"""The declaration of face detection: WIDER FACE, and users' own boxes."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine.functions import function_of
from ...engine.options import Data, Loaded, Rates, option
from ...engine.outputs import Outputs
from ...engine.protocol import Protocol
from ...engine.run import Run
from ...errors import InputError, spell
from ...io.box_files import refuse_ellipses
from ...io.faces import BOX_FORMATS, Category, GroundTruth, to_corners, to_pixels
from ...io.files import PathLike, atomic_output, is_path
from ...io.ground_truth import read_truth
from ...io.predictions import UNLISTED, Detections, Reading, load_predictions
from ...metrics.box_batch import BoxBatch
from ...metrics.detection import Matching, match
from ...metrics.devices import beside_model
from ...result import Result
from .checks import FormatSample, check_not_cut_short, check_score_column, check_units
from .curves import curve_files, read_wider_curves, write_wider_curves
from .details import BoxMatches
from .figures import DetectionFigures
from .match_file import write_matches
from .measures import measure_breakdown, measure_curves, record_coverage

if TYPE_CHECKING:
    from ...models.detector import Detector

RULES = ("python", "matlab", "exact")
PRECISIONS = (0.9, 0.95, 0.99)
_PAIRS_FOR_A_DETECTION = 10  # that take as long to resample


class Wider(DetectionFigures, Protocol, name="wider"):
    """A face detector's AP, on WIDER FACE's easy, medium and hard faces or on other ground truth.

    docs/detection.md has the rules, and docs/formats.md the files.
    """

    example = "-p widerface_txt -g ground_truth --out report"

    predictions: Data | Loaded = option(
        "A folder of text files, one table, or COCO result JSON. In Python they may also be a Predictions, "
        "a mapping from images (or from events and then images) to rows of a box and a score, or a Detector.",
        role="predictions",
        kw_only=False,
        flags=["-p", "--pred"],
        metavar="PATH",
        required=False,
    )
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
    boxes: str | None = option(
        "The form of the predicted boxes; by default as their titles say, or xywh.", default=None, choices=BOX_FORMATS
    )
    relative: bool = option("Predicted coordinates are shares of the image's size.", default=False)
    score_last: bool = option("The score ends each row, after landmarks, instead of being fifth.", default=False)
    images: PathLike | None = option(
        "The photos, for a detector or where their sizes are needed.", default=None, role="input", metavar="DIR"
    )
    category: Category | None = option(
        "The class that holds the faces if there are several, or all.", default=None, metavar="CLASS"
    )
    pred_category: Category | None = option(
        "That class in the predictions, if it differs.", default=None, metavar="CLASS"
    )
    allow_missing: bool = option("Score an image without predictions as having no detections.", default=False)
    unlisted: str = option(
        "What to do with predictions for images that the ground truth lacks.", default="auto", choices=UNLISTED
    )
    precision: Rates = option("Report the recall at these precisions.", default=PRECISIONS)
    breakdown: bool = option("Report recall by face height, blur, occlusion, pose and illumination.", default=False)
    threshold: float | None = option(
        "Give that breakdown at this score instead of the best F1's.", default=None, metavar="SCORE"
    )
    baselines: Sequence[PathLike] = option(
        "Folders of official curve files to rank and plot beside this run.", default=(), parse=Path, metavar="DIR"
    )
    name: str | None = option("This run's name in legends and curve files; by default its predictions'.", default=None)
    save_predictions: PathLike | None = option(
        "Write a detector's boxes as the standard folder of text files.", default=None, role="output folder"
    )
    save_curves: PathLike | None = option("Write the official tool's curve files.", default=None, role="output folder")
    save_matches: PathLike | None = option("Write each detection's outcome as CSV.", default=None, role="output")

    @property
    def _detector(self) -> "Detector | None":
        predictions: Any = self.predictions
        return predictions if hasattr(predictions, "detect") else None

    @property
    def _name(self) -> str | None:
        origin = self._detector.settings["name"] if self._detector else self.predictions
        if self.name or not is_path(origin):
            return self.name
        return Path(origin).resolve().name.removesuffix(".json").removesuffix(".onnx")

    def check(self) -> None:
        if not 0 < self.iou <= 1:
            raise InputError(f"{spell('iou')} must be above 0 and at most 1, not {self.iou!r}")
        if self.threshold is not None and math.isnan(self.threshold):
            raise InputError("the threshold is NaN")
        if self._detector and (self.boxes not in (None, "xywh") or self.relative or self.score_last):
            options = f"{spell('boxes')}, {spell('relative')} and {spell('score_last')}"
            raise InputError(f"{options} describe saved predictions, not a detector")
        if self.save_predictions is not None and not self._detector:
            raise InputError(f"{spell('save_predictions')} needs a detector")
        if self.save_curves is not None and not self._name:
            raise InputError(f"{spell('save_curves')} needs {spell('name')}")
        if isinstance(self.baselines, str | os.PathLike):
            raise InputError(f"{spell('baselines')} must be a list of folders")

    def measure(self, run: Run) -> None:
        if self._detector:
            run.device = beside_model(self.device, run.note)
            run.settings["detector"] = self._detector.settings
            run.note(*self._detector.notes)
        run.settings["name"] = self._name
        run.baselines = [result for folder in self.baselines for result in read_wider_curves(folder)]
        self._claim_curves(Outputs([]))  # the baselines' files are known to be inputs only now
        with run.stage("read"):
            truth = self._read_truth(run)
        if self._detector:
            with run.stage("detect"):
                self._detect(run, self._detector, truth)
        with run.stage("read"):
            detections = self._read_detections(run, truth)
        with run.stage("match"):
            matching = self._match(run, detections)
        with run.stage("curves"):
            measure_curves(run, detections, matching)
            if self.breakdown or self.threshold is not None:
                measure_breakdown(run, detections.truth, matching, self.threshold)
        record_coverage(run, detections)
        matches = run.matches = BoxMatches(detections.truth, detections.offsets, matching)
        if run.analysis(_PAIRS_FOR_A_DETECTION * max(len(detections.scores), 1)):
            from .analysis import analyse_detections

            with run.stage("analyse"):
                analyse_detections(run, detections.truth, matches)

    def _read_truth(self, run: Run) -> GroundTruth:
        """Also settles the options whose defaults depend on the ground truth."""
        truth = read_truth(run.input("ground_truth"), self.images, self.category, self.boxes, self.threads)
        is_official = truth.format == "WIDER FACE"
        plus_one = truth.plus_one if self.plus_one is None else self.plus_one
        rule = self.rule or ("python" if is_official else "exact")
        if rule == "matlab" and (self.iou != 0.5 or not plus_one):
            raise InputError(
                f"the matlab rule rounds IoU to 0 or 1 in whole pixels, so it has no other {spell('iou')} "
                f"and needs {spell('plus_one')}"
            )
        if rule == "matlab" and not is_official and (truth.boxes != np.round(truth.boxes)).any():
            raise InputError(f"{truth.source}: the matlab rule needs faces in whole pixels")
        if plus_one and truth.relative:
            raise InputError(f"{truth.source}: adding a pixel needs the images' sizes; {_name_images()}")
        saves_curves = self.save_curves is not None
        if ((self.baselines or saves_curves) and "easy" not in truth.subsets) or (saves_curves and rule == "exact"):
            raise InputError(
                "official curve files need WIDER FACE's .mat ground truth, and to save them the python or matlab rule"
            )
        dataset = truth.format if len(truth.subsets) > 1 else f"{truth.format} labels"
        run.settings.update(dataset=dataset, subsets=list(truth.subsets), rule=rule, plus_one=plus_one)
        run.found_inputs["ground_truth"] = {"path": truth.source}
        return truth

    def _detect(self, run: Run, detector: "Detector", truth: GroundTruth) -> None:
        from .detect import detect_faces

        others_too = self.unlisted == "face-free"
        run.input("predictions").value = detect_faces(
            run.context, detector, self.images, truth, others_too, self.allow_missing, self.save_predictions
        )

    def _read_detections(self, run: Run, truth: GroundTruth) -> Detections:
        given = run.input("predictions")
        is_yolo = self.boxes == "yolo"
        reading = Reading(is_yolo, self.score_last or is_yolo, self.pred_category, self.allow_missing, self.unlisted)
        detections = load_predictions(run.context, given, truth, reading)
        run.inputs.check_columns_used()
        boxes = run.settings["boxes"] = detections.box_format or self.boxes or "xywh"
        refuse_ellipses(str(given), detections.boxes[:: len(detections.boxes) // 1000 + 1])
        if detections.sparse and not self.allow_missing:
            check_not_cut_short(detections, str(given))
        self._match_units(detections, str(given), boxes == "yolo")
        return detections

    def _match_units(self, detections: Detections, source: str, is_yolo: bool) -> None:
        """Brings the boxes to the units of the ground truth."""
        truth = detections.truth
        relative = self.relative or is_yolo
        check_units(detections, source, relative, is_yolo)
        if relative == truth.relative:
            return
        sizes = truth.sizes
        if sizes is None and self.images is not None and not truth.relative:
            from ...io.image_sets import photos_in

            sizes = photos_in(self.images).led_by(truth.names).part(range(len(truth.names))).pixel_sizes()
        if truth.relative or sizes is None:
            shares = truth.source if truth.relative else source
            raise InputError(f"{shares}: its boxes are shares of images whose sizes are unknown; {_name_images()}")
        to_pixels(detections.boxes, detections.offsets, sizes)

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


def _name_images() -> str:
    return f"name their folder with {spell('images', ...)}"


evaluate_wider = function_of(Wider, "evaluate_wider")
