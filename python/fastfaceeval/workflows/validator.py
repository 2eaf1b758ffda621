"""Pair protocols that stay loaded, for validation during training."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..context import cpu_context
from ..engine.cross_validation import RULES
from ..errors import InputError, check_choice
from ..io.files import PathLike, is_path
from ..io.image_sets import ImageSet
from ..io.pair_lists import PairList
from ..io.pair_protocols import read_protocol
from ..models.decoding import decode
from ..models.detector import FACES, Detector
from ..models.preprocessing import check_one_alignment
from ..models.recogniser import Recogniser
from ..models.streams import in_order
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
            paths: Any = [sets] if is_path(sets) else list(sets)  # type: ignore[arg-type]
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
        """Such as `lfw/accuracy`, and `mean_accuracy`. `results` then holds each set's whole Result."""
        recogniser = Recogniser(model, **self._options)
        self.results = {
            name: evaluate_pairs(pairs, model=recogniser, images=photos, **self._evaluation)
            for name, (pairs, photos) in self._sets.items()
        }
        metrics = {
            f"{name}/{key}": value for name, result in self.results.items() for key, value in result.metrics.items()
        }
        return metrics | {"mean_accuracy": float(np.mean([one.metrics["accuracy"] for one in self.results.values()]))}


def with_detected_landmarks(images: ImageSet, detector: Any, face: str, threads: int | None) -> ImageSet:
    """For images that are embedded many times. A photo without a face gets NaN."""
    finder = detector if isinstance(detector, Detector) else Detector(detector)
    found = in_order(
        lambda row: finder.landmarks(decode(images.read(row), images.place(row)), face),
        range(len(images.names)),
        cpu_context(threads).threads,
    )
    return replace(
        images, landmarks=np.array([np.full((5, 2), np.nan) if one is None else one for one in found], np.float32)
    )
