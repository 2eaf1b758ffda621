"""The declaration of the check, which tries each colour order and scaling on a pair set."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray
from ...engine.embeddings import MODEL_HELP, Model, WithLandmarks
from ...engine.functions import function_of
from ...engine.inference import Inference, with_detected_landmarks
from ...engine.options import Data, option
from ...engine.protocol import CommandValues, Protocol
from ...engine.run import Run
from ...engine.tables import curve_of
from ...errors import InputError, naming_flags, spell_together
from ...io.files import PathLike
from ...io.image_sets import ImageSet
from ...io.pair_protocols import read_protocol
from ...metrics.api import pair_scores
from ...metrics.counts import d_prime
from ...metrics.roc import build_roc
from ...models.crops import prepare
from ...models.photos import photos_of
from ...models.pipeline import UnusableEmbedding, embed_photos
from ...models.preprocessing import Preprocessing, other_forms
from ...models.recogniser import Recogniser
from ...protocols.pairs.images import images_for
from ...result import Result
from .contact_sheet import is_contact_sheet, write_contact_sheet
from .figures import CheckFigures

SHEET_PAIRS = 24


class Sample(NamedTuple):
    """Some pairs of a list, as rows of their photos. Genuine pairs come first."""

    photos: ImageSet
    pairs: NumpyArray
    genuine: NumpyArray


class Candidate(NamedTuple):
    """One row of the `candidates` curve."""

    colour: str
    scaling: str
    options: str
    current: bool
    d_prime: float = np.nan
    eer: float = np.nan
    mean_impostor_cosine: float = np.nan


class Check(CheckFigures, WithLandmarks, name="check"):
    """Ranks each colour order and scaling by d' on a pair set, to find those that a model was trained with.

    The function also returns RGB crops of what the model sees, two for each pair.
    """

    example = "lfw.bin --model model.onnx"

    protocol: PathLike = option(
        "A pair list or a .bin file.", role="input", kw_only=False, recorded_as="pairs", flags=["protocol"]
    )
    model: Model = option(MODEL_HELP, role="model", kw_only=False)
    images: Data | None = option("The list's images.", default=None, role="input", metavar="DIR")
    pairs: int = option("Use at most this many pairs.", default=600)
    sheet: PathLike | None = option(
        "Write a PNG of what the model sees. The command's default is contact-sheet.png, in any report's folder.",
        default=None,
        role="output",
    )

    def measure(self, run: Run) -> None:
        run.device = "cpu"  # the device is the model's
        sample = self._sample(run)
        landmarks = run.optional_input("landmarks")
        inference = Inference(self.model, landmarks, False, self.device, self.threads, self.progress)
        run.settings["model"] = inference.model.settings
        photos = inference.attach_landmarks(sample.photos).loaded()
        run.inputs.check_columns_used()
        model = copy.copy(inference.model)
        model.cache = model.sample_check = False
        model.no_face = "centre"
        if model.network.takes_photos:
            raise InputError("a model that takes photos does its own preprocessing, so there is none to check")
        if model.chosen_detector or (model.detector and photos.landmarks is None and not _are_crops(model, photos)):
            photos = with_detected_landmarks(photos, model.detector, model.face, self.threads)
        sample = sample._replace(photos=photos)
        run.arrays["crops"] = _crops(model, sample)
        _rank_candidates(run, model, _with_faces(run, sample))

    def _sample(self, run: Run) -> Sample:
        listed = read_protocol(run.input("pairs"))
        if listed.videos or self.pairs < 4:
            raise InputError("check needs at least 4 pairs, and of images rather than videos")
        run.settings["dataset"] = Path(listed.source).stem
        photos = images_for([listed], run.optional_input("images"))
        if photos.named:
            rows = listed.rows_in(list(photos.names), photos.source)
        else:
            rows = np.arange(len(photos.names)).reshape(-1, 2)
        classes = [np.flatnonzero(listed.genuine == same) for same in (True, False)]
        chosen = np.concatenate([one[:: -(-len(one) // (self.pairs // 2))] for one in classes])
        used, places = np.unique(rows[chosen].ravel(), return_inverse=True)
        return Sample(photos.part(used.tolist()), places.reshape(-1, 2), listed.genuine[chosen])

    def save(self, result: Result) -> None:
        if self.sheet is not None:
            write_contact_sheet(result.arrays["crops"], Path(self.sheet))

    @classmethod
    def from_command(cls, given: CommandValues, report_folder: Path | None) -> Sequence[Protocol]:
        if given["sheet"] is None:
            sheet = given["sheet"] = Path(report_folder or "", "contact-sheet.png")
            if sheet.is_file() and not is_contact_sheet(sheet):
                raise InputError(
                    f"{sheet}: no earlier run is known to have written it; move it, or name a file with --sheet"
                )
        return [cls(**given)]


def _are_crops(model: Recogniser, photos: ImageSet) -> bool:
    return bool((photos.pixel_sizes() == model.preprocessing.size).any())


def _crops(model: Recogniser, sample: Sample) -> NumpyArray:
    shown = sample.pairs[np.unique(np.linspace(0, len(sample.pairs) - 1, SHEET_PAIRS).astype(int))].ravel()
    plain = replace(model.preprocessing, colour="rgb", mean=(0, 0, 0), std=(1, 1, 1), channels_last=True)
    return prepare(model, photos_of(sample.photos, list(shown)), 1, plain).images.astype(np.uint8)


def _with_faces(run: Run, sample: Sample) -> Sample:
    """Pairs with a photo that has no face say nothing about the preprocessing, unless one class has no others."""
    photos = sample.photos
    count = len(photos.names)
    has_face = np.ones(count, bool) if photos.boxes is None else ~np.isnan(photos.boxes[:, 0])
    missed = int(np.count_nonzero(~has_face))
    run.counts |= {"pairs": len(sample.pairs), "images": count, "images_without_face": missed}
    if missed:
        run.note(f"No face was found in {missed:,} of the {count:,} images.")
    judged = has_face[sample.pairs].all(axis=1)
    return (
        Sample(photos, sample.pairs[judged], sample.genuine[judged]) if len(set(sample.genuine[judged])) > 1 else sample
    )


def _rank_candidates(run: Run, model: Recogniser, sample: Sample) -> None:
    current = model.preprocessing
    candidates = []
    for form in (current, *other_forms(current)):
        model.preprocessing = form
        candidates.append(
            Candidate(form.colour, form.scaling, _flags(form), form == current, *_try(run, model, sample))
        )
    own = candidates[0]
    candidates.sort(key=lambda one: -one.d_prime if np.isfinite(one.d_prime) else np.inf)
    run.curves["candidates"] = curve_of(candidates)
    run.metrics |= {"d_prime": own.d_prime, "eer": own.eer, "mean_impostor_cosine": own.mean_impostor_cosine}
    run.metrics["best_d_prime"] = candidates[0].d_prime


def _try(run: Run, model: Recogniser, sample: Sample) -> list[float]:
    """Returns a candidate's figures, or none if the model's embeddings are not finite."""
    photos = sample.photos
    try:
        with run.stage("embed"):
            (vectors,) = embed_photos(run.context, model, photos, False).views
    except UnusableEmbedding:
        return []
    scores = pair_scores(vectors, sample.pairs[:, 0], sample.pairs[:, 1], device="cpu")
    eer = build_roc(run.context, scores, sample.genuine).eer
    return [d_prime(run.context, scores, sample.genuine), eer, float(scores[~sample.genuine].mean())]


def _flags(form: Preprocessing) -> str:
    with naming_flags():
        return spell_together("Recogniser", **form.options)


def _with_crops(results: list[Result]) -> tuple[Result, NumpyArray]:
    return results[0], results[0].arrays["crops"]


check_preprocessing = function_of(Check, "check_preprocessing", _with_crops)
