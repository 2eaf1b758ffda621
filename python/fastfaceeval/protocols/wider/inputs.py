"""A detector or its saved predictions, as the detection protocols take them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ...arrays import NumpyArray
from ...engine.options import Data, Loaded, option
from ...engine.protocol import Protocol
from ...engine.run import Run
from ...errors import InputError, spell
from ...io.box_files import refuse_ellipses
from ...io.faces import BOX_FORMATS, Category, GroundTruth, to_pixels
from ...io.files import PathLike, is_path
from ...io.predictions import UNLISTED, Detections, Reading, load_predictions
from ...metrics.devices import beside_model
from .checks import check_not_cut_short, check_units

if TYPE_CHECKING:
    from ...models.detector import Detector


class WithPredictions(Protocol):
    """For a protocol that scores a detector's boxes."""

    takes_ellipses: ClassVar[bool] = False

    predictions: Data | Loaded = option(
        "A folder of text files, one table, or COCO result JSON. In Python they may also be a Predictions, "
        "a mapping from images (or from events and then images) to rows of a box and a score, or a Detector.",
        role="predictions",
        kw_only=False,
        flags=["-p", "--pred"],
        metavar="PATH",
        required=False,
    )
    boxes: str | None = option(
        "The form of the predicted boxes; by default as their titles say, or xywh.", default=None, choices=BOX_FORMATS
    )
    relative: bool = option("Predicted coordinates are shares of the image's size.", default=False)
    score_last: bool = option("The score ends each row, after landmarks, instead of being fifth.", default=False)
    images: PathLike | None = option(
        "The photos, for a detector or where their sizes are needed.", default=None, role="input", metavar="DIR"
    )
    pred_category: Category | None = option(
        "The class in the predictions that holds the faces, if it is not the ground truth's.",
        default=None,
        metavar="CLASS",
    )
    allow_missing: bool = option("Score an image without predictions as having no detections.", default=False)
    unlisted: str = option(
        "What to do with predictions for images that the ground truth lacks.", default="auto", choices=UNLISTED
    )
    name: str | None = option("This run's name in legends and curve files; by default its predictions'.", default=None)
    save_predictions: PathLike | None = option(
        "Write a detector's boxes as the standard folder of text files.", default=None, role="output folder"
    )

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
        if self._detector and (self.boxes not in (None, "xywh") or self.relative or self.score_last):
            options = f"{spell('boxes')}, {spell('relative')} and {spell('score_last')}"
            raise InputError(f"{options} describe saved predictions, not a detector")
        if self.save_predictions is not None and not self._detector:
            raise InputError(f"{spell('save_predictions')} needs a detector")

    def record_predictor(self, run: Run) -> None:
        if self._detector:
            run.device = beside_model(self.device, run.note)
            run.settings["detector"] = self._detector.settings
            run.note(*self._detector.notes)
        run.settings["name"] = self._name

    def detections(self, run: Run, truth: GroundTruth) -> Detections:
        """Runs any detector. The boxes come in the ground truth's units, and in the form of the setting `boxes`."""
        given = run.input("predictions")
        if self._detector:
            from .detect import detect_faces

            others_too = self.unlisted == "face-free"
            with run.stage("detect"):
                given.value = detect_faces(
                    run.context,
                    self._detector,
                    self.images,
                    truth,
                    others_too,
                    self.allow_missing,
                    self.save_predictions,
                )
        is_yolo = self.boxes == "yolo"
        reading = Reading(is_yolo, self.score_last or is_yolo, self.pred_category, self.allow_missing, self.unlisted)
        with run.stage("read"):
            found = load_predictions(run.context, given, truth, replace(reading, takes_ellipses=self.takes_ellipses))
        run.inputs.check_columns_used()
        boxes = run.settings["boxes"] = found.box_format or self.boxes or "xywh"
        refuse_ellipses(str(given), found.boxes[:: len(found.boxes) // 1000 + 1])
        if found.sparse and not self.allow_missing:
            check_not_cut_short(found, str(given))
        self._match_units(found, str(given), boxes == "yolo")
        return found

    def _match_units(self, detections: Detections, source: str, is_yolo: bool) -> None:
        truth = detections.truth
        relative = self.relative or is_yolo
        check_units(detections, source, relative, is_yolo)
        if relative == truth.relative:
            return
        sizes = truth.sizes
        if sizes is None and self.images is not None and not truth.relative:
            sizes = sizes_of(self.images, truth)
        if truth.relative or sizes is None:
            shares = truth.source if truth.relative else source
            raise InputError(f"{shares}: its boxes are shares of images whose sizes are unknown; {name_images()}")
        to_pixels(detections.boxes, detections.offsets, sizes)


def sizes_of(images: PathLike, truth: GroundTruth) -> NumpyArray:
    from ...io.image_sets import photos_in

    return photos_in(images).led_by(truth.names).part(range(len(truth.names))).pixel_sizes()


def name_images() -> str:
    return f"name their folder with {spell('images', ...)}"
