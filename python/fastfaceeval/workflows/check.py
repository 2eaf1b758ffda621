"""Tries each colour order and scaling on a pair set, to find those that a model was trained with."""

import copy
import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..context import Progress, cpu_context
from ..engine.common import machine_settings
from ..engine.inference import Inference, photo_of
from ..errors import InputError
from ..io.columns import Inputs
from ..io.files import PathLike
from ..io.pair_protocols import read_protocol
from ..metrics.api import pair_scores
from ..metrics.counts import d_prime
from ..metrics.roc import build_roc
from ..models.crops import prepare
from ..models.pipeline import UnusableEmbedding, embed_photos
from ..models.preprocessing import COLOURS, Preprocessing
from ..protocols.pairs.images import images_for
from ..result import Result, timed
from .check_figures import CheckFigures
from .validator import with_detected_landmarks

# Mean and standard deviation, in RGB order. The last are ImageNet's.
SCALINGS = (
    ((0.0,) * 3, (1.0,) * 3),
    ((0.0,) * 3, (255.0,) * 3),
    ((127.5,) * 3, (127.5,) * 3),
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
)
SHEET_PAIRS = 24


class Check(CheckFigures, name="check"):
    pass


def check_preprocessing(
    protocol: PathLike,
    model: Any,
    *,
    images: Any = None,
    landmarks: Any = None,
    pairs: int = 600,
    columns: Any = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[Result, NumpyArray]:
    """A Result whose `candidates` table is ranked by d', and RGB crops of what the model sees, two for each pair."""
    inputs = Inputs(columns)
    listed = read_protocol(inputs.add("pairs", protocol))
    context = cpu_context(threads, progress)
    if listed.videos or pairs < 4:
        raise InputError("check needs at least 4 pairs, and of images rather than videos")
    photos = images_for([listed], images)
    rows = listed.rows_in(photos.names, photos.source) if photos.named else np.arange(len(photos.names)).reshape(-1, 2)
    classes = [np.flatnonzero(listed.genuine == same) for same in (True, False)]
    chosen = np.concatenate([one[:: -(-len(one) // (pairs // 2))] for one in classes])
    used, places = np.unique(rows[chosen].ravel(), return_inverse=True)
    inference = Inference(model, inputs.optional("landmarks", landmarks), False, device, threads, progress)
    genuine = listed.genuine[chosen]
    photos = inference.marked(photos.part(used.tolist())).loaded()
    trial = copy.copy(inference.model)
    inputs.check_columns_used()
    if trial.detector:
        photos = with_detected_landmarks(photos, trial.detector, trial.face, threads)
    trial.cache = trial.sample_check = False
    trial.no_face = "centre"
    # Pairs with a photo that has no face say nothing about the preprocessing.
    has_face = np.ones(len(used), bool) if photos.landmarks is None else ~np.isnan(photos.landmarks[:, 0, 0])
    judged = has_face[places].reshape(-1, 2).all(axis=1)
    judged |= len(set(genuine[judged])) < 2
    left, right = places.reshape(-1, 2)[judged].T
    genuine = genuine[judged]
    current = trial.preprocessing
    table = list[tuple[Any, ...]]()
    timings = dict[str, float]()
    for form in _candidates(current):
        trial.preprocessing = form
        figures = [np.nan] * 3
        try:
            with timed(timings, "embed"):
                (vectors,) = embed_photos(context, trial, len(used), lambda row: photo_of(photos, row), False).views
            scores = pair_scores(vectors, left, right, device="cpu")
            figures = [
                d_prime(context, scores, genuine),
                build_roc(context, scores, genuine).eer,
                float(scores[~genuine].mean()),
            ]
        except UnusableEmbedding:
            pass  # it ranks last
        table.append((form.colour, form.scaling, _options(form), form == current, *figures))
    table.sort(key=lambda row: -row[4] if np.isfinite(row[4]) else np.inf)
    titles = "colour", "scaling", "options", "current", "d_prime", "eer", "mean_impostor_cosine"
    ranking = {title: np.array(column) for title, column in zip(titles, zip(*table, strict=True), strict=True)}

    shown = places.reshape(-1, 2)[np.unique(np.linspace(0, len(chosen) - 1, SHEET_PAIRS).astype(int))].ravel()
    plain = replace(current, colour="rgb", mean=(0, 0, 0), std=(1, 1, 1), channels_last=True)
    crops = prepare(trial, [photo_of(photos, row) for row in shown], 1, plain)[0].astype(np.uint8)
    missed = int(np.count_nonzero(~has_face))
    result = Result(
        protocol="check",
        metrics={name: float(ranking[name][ranking["current"]][0]) for name in titles[4:]}
        | {"best_d_prime": float(ranking["d_prime"][0])},
        settings={"dataset": Path(listed.source).stem, "model": inference.model.settings} | machine_settings(context),
        inputs=inputs.described(),
        timings=timings,
        counts={"pairs": len(chosen), "images": len(used), "images_without_face": missed},
        curves={"candidates": ranking},
        notes=(f"No face was found in {missed:,} of the {len(used):,} images.",) * bool(missed),
    )
    return result, crops


def _candidates(current: Preprocessing) -> list[Preprocessing]:
    forms = [current]
    for colour, (mean, std) in itertools.product(COLOURS, SCALINGS):
        order = -1 if colour == "bgr" else 1
        forms.append(replace(current, colour=colour, mean=mean[::order], std=std[::order]))
    return list(dict.fromkeys(forms))


def _options(form: Preprocessing) -> str:
    mean, std = (
        " ".join(f"{value:g}" for value in (one[:1] if len(set(one)) == 1 else one)) for one in (form.mean, form.std)
    )
    return f"--colour {form.colour} --mean {mean} --std {std}"
