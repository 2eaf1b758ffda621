"""Pair protocols that stay loaded, for validation during training."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.cross_validation import RULES
from ..engine.inference import with_detected_landmarks
from ..errors import InputError, check_choice
from ..io.files import PathLike
from ..io.image_sets import ImageSet
from ..io.pair_lists import PairList
from ..io.pair_protocols import read_protocol
from ..models.detector import FACES
from ..models.preprocessing import check_one_alignment
from ..models.recogniser import Recogniser
from ..protocols.pairs.images import images_for
from ..protocols.pairs.protocol import evaluate_pairs
from ..result import Result


class Validator:
    """Holds each set's images in memory, still compressed. Calling it with a model gives flat metrics.

    `sets` is a protocol, several, or a mapping from names to them. `images` and `landmarks` may be mappings by
    the sets' names. Where there are lists too, .bin files are taken as aligned crops. Other options are those of
    `Recogniser`.
    """

    def __init__(
        self,
        sets: PathLike | Iterable[PathLike] | Mapping[str, PathLike],
        *,
        images: Any = None,
        landmarks: Any = None,
        detector: Any = None,
        face: str = "central",
        rule: str | None = None,
        flip: bool = True,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        check_choice("face", face, FACES)
        check_choice("rule", rule or RULES[0], RULES)
        check_one_alignment(landmarks, detector, options.get("resize"))
        if not isinstance(sets, Mapping):
            paths = [sets] if isinstance(sets, str | os.PathLike) else list(sets)
            sets = {Path(path).stem: path for path in paths}
            if len(sets) < len(paths):
                raise InputError("two sets share a file name; give a mapping from names to them")
        self._sets: dict[str, tuple[PairList, ImageSet]] = {}
        for name, path in sets.items():
            source, points = (
                one.get(name) if isinstance(one, Mapping) and one.keys() <= sets.keys() else one
                for one in (images, landmarks)
            )
            pairs = read_protocol(path)
            # Beside lists, the options are for those, and a .bin file holds crops.
            is_spared = pairs.images is None and not all(str(one).endswith(".bin") for one in sets.values())
            photos = images_for([pairs], None if is_spared else source).loaded()
            if not is_spared:
                photos = (
                    photos.with_landmarks(points)
                    if detector is None
                    else with_detected_landmarks(photos, detector, face, threads)
                )
            self._sets[name] = pairs, photos
        self._evaluation: dict[str, Any] = {"rule": rule, "flip": flip, "threads": threads}
        # An untrained model's embeddings are all alike, which must not stop its training.
        self._options: dict[str, Any] = {"sample_check": False, "threads": threads} | options
        Recogniser(np.asarray, **self._options)  # refuses a bad option now, not after the first epoch
        self.results: dict[str, Result] = {}

    def __call__(self, model: Any) -> dict[str, float]:
        """Returns metrics such as `lfw/accuracy`, and `mean_accuracy`. `results` then holds each set's whole Result."""
        recogniser = Recogniser(model, **self._options)
        self.results = {
            name: evaluate_pairs(pairs, model=recogniser, images=photos, **self._evaluation)
            for name, (pairs, photos) in self._sets.items()
        }
        metrics = {
            f"{name}/{key}": value for name, result in self.results.items() for key, value in result.metrics.items()
        }
        return metrics | {"mean_accuracy": float(np.mean([one.metrics["accuracy"] for one in self.results.values()]))}
