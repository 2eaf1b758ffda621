"""The declaration of FDDB."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from ...engine.functions import function_of
from ...engine.options import Data, option
from ...engine.outputs import Outputs
from ...engine.run import Run
from ...errors import InputError, spell
from ...io.faces import GroundTruth, to_corners
from ...io.files import PathLike
from ...io.predictions import Detections
from ...result import Result
from ..wider.checks import FormatSample, check_score_column, failure_notes
from ..wider.inputs import WithPredictions, sizes_of
from ..wider.measures import record_coverage
from . import files
from .curves import Gains, Regions, add_budget_intervals, figures_within
from .figures import FddbFigures

FACES = 5171
IMAGES = 2845
_CURVE_POINTS = 2000
_PAIRS_FOR_A_DETECTION = 3  # that take as long to resample


class Fddb(FddbFigures, WithPredictions, name="fddb"):
    """The discrete and the continuous ROC of a face detector on FDDB, from boxes or ellipses.

    The predictions may also be in FDDB's own form. docs/fddb.md has the rules.
    """

    example = "-p detections.txt -g FDDB-folds --sizes sizes.txt --save-curves curves"
    takes_ellipses = True

    ground_truth: PathLike = option(
        "The folder of FDDB's folds, or one file of ellipses.",
        role="input",
        kw_only=False,
        flags=["-g", "--gt"],
        metavar="PATH",
    )
    sizes: Data | None = option(
        "Lines of an image, its width and its height, in place of the photos.", default=None, role="input"
    )
    fp: Sequence[int] = option("The budgets of false positives.", default=(100, 500, 1000, 2000), metavar="N")
    save_curves: PathLike | None = option(
        "Write the official program's DiscROC.txt and ContROC.txt.", default=None, role="output folder"
    )

    def check(self) -> None:
        if not (
            isinstance(self.fp, Sequence)
            and self.fp
            and all(isinstance(one, Integral) and 0 <= int(one) < 2**31 for one in self.fp)
        ):
            raise InputError(f"{spell('fp')} must be a list of whole numbers that are not negative")
        if self.unlisted == "face-free":
            raise InputError(f"FDDB has no images without faces, so {spell('unlisted')} cannot be face-free")

    def measure(self, run: Run) -> None:
        self.record_predictor(run)
        with run.stage("read"):
            truth, ellipses = files.read_truth(run.input("ground_truth").path)
            truth = self._with_sizes(run, truth)
        assert truth.sizes is not None
        detections = self.detections(run, truth)
        run.settings.update(dataset=files.FORMAT, shape="boxes" if detections.ellipses is None else "ellipses")
        with run.stage("match"):
            faces = Regions(ellipses, truth.offsets, True)
            sample = FormatSample(detections)
            gains = Gains.of(run.context, _regions(run, detections), detections.scores, faces, truth.sizes)
        if detections.ellipses is None and gains.hits.sum() < len(ellipses) / 2:
            sample.check(run.context, str(run.input("predictions")), run.settings["boxes"].replace("yolo", "cxcywh"))
        whole = gains.curve(len(ellipses))
        run.arrays |= whole
        points = len(whole["recall"])
        kept = np.linspace(0, points - 1, min(points, _CURVE_POINTS)).round().astype(np.int64)
        run.curves["roc"] = {name: column[kept] for name, column in whole.items()}
        run.metrics |= figures_within(whole, self.fp)
        run.counts["faces"] = len(ellipses)
        record_coverage(run, detections)
        run.note(*failure_notes(detections.scores, whole["recall"].max(initial=0)))
        self._note_limits(run, whole["false_positives"].max(initial=0))
        if run.analysis(_PAIRS_FOR_A_DETECTION * max(len(detections.scores), 1)):
            with run.stage("analyse"):
                add_budget_intervals(run, gains, truth.offsets)

    def _with_sizes(self, run: Run, truth: GroundTruth) -> GroundTruth:
        if given := run.optional_input("sizes"):
            return files.with_sizes(truth, files.read_sizes(given, truth.names), given)
        if self.images is None:
            raise InputError(
                f"{truth.source}: FDDB clips each region to its image, and the folds do not give the images' sizes. "
                f"Give {spell('images', ...)} or {spell('sizes', ...)}"
            )
        return files.with_sizes(truth, sizes_of(self.images, truth), self.images)

    def _note_limits(self, run: Run, false_positives: int) -> None:
        counts = run.counts
        if (counts["faces"], counts["images"]) != (FACES, IMAGES):
            run.note(
                f"FDDB has {FACES:,} faces in {IMAGES:,} images, but this ground truth has {counts['faces']:,} in "
                f"{counts['images']:,}, so the figures are not comparable with published ones."
            )
        if false_positives < max(self.fp):
            run.note(f"The detections end at {false_positives:,} false positives, so larger budgets gain nothing.")

    def claim_outputs(self, outputs: Outputs) -> None:
        super().claim_outputs(outputs)
        if self.save_curves is not None:
            outputs.file_set(self.save_curves, "curves", files.CURVE_FILES)

    def save(self, result: Result) -> None:
        if self.save_curves is not None:
            written = Outputs(self.input_files()).file_set(self.save_curves, "curves", files.CURVE_FILES)
            contents = files.curve_files(result.arrays, result.counts["images_without_detections"] > 0)
            with written.replacing():
                for name, content in contents.items():
                    written.write(name, content)


def _regions(run: Run, detections: Detections) -> Regions:
    if detections.ellipses is not None:
        return Regions(detections.ellipses, detections.offsets, True)
    corners = to_corners(detections.boxes, run.settings["boxes"])
    check_score_column(corners, detections.scores, str(run.input("predictions")))
    return Regions(corners, detections.offsets, False)


evaluate_fddb = function_of(Fddb, "evaluate_fddb")
