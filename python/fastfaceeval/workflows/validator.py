"""Sets that stay loaded, for validation during training."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..catalogue import BY_NAME
from ..engine.cross_validation import RULES
from ..engine.declaration import main_figures
from ..engine.inference import with_detected_landmarks
from ..errors import InputError, check_choice, spell
from ..io.files import PathLike, is_path
from ..io.image_sets import ImageSet, load_images
from ..io.pair_protocols import has_own_images, protocols_in, read_protocol
from ..io.stores.kinds import is_packed
from ..models.detector import FACES, Detector
from ..models.preprocessing import check_one_alignment
from ..models.recogniser import Recogniser
from ..protocols.all_pairs.protocol import evaluate_all_pairs
from ..protocols.pairs.images import images_for
from ..protocols.pairs.protocol import evaluate_pairs
from ..result import Result
from .suite.cells import plan_cells
from .suite.description import BenchmarkEntry, ModelEntry, Suite, benchmark_entries

_FARS = (1e-5, 1e-4, 1e-3, 1e-2)  # for sets of people, which are often small


class _Given(NamedTuple):
    """A set as the user gave it. It has pairs or labels, unless its folders are its people."""

    pairs: Any = None
    images: Any = None
    labels: Any = None
    is_crops: bool = False  # so that the options for other sets' photos are not for it


class Validator:
    """Holds each set's images in memory, still compressed. Calling it with a model gives flat metrics.

    `sets` is a set, several, or a mapping from names to them. A set is a pair protocol, a folder with a folder for
    each person, the name of a benchmark under `data`, or a tuple of images and their labels: one for each pair of
    them, or one for each. `images` and `landmarks` may be mappings by the sets' names. Where there are photos too,
    sets that hold their own images are taken as aligned crops. Other options are those of `Recogniser`.
    """

    def __init__(
        self,
        sets: Any,
        *,
        images: Any = None,
        landmarks: Any = None,
        detector: Any = None,
        face: str = "central",
        rule: str | None = None,
        flip: bool = True,
        threads: int | None = None,
        data: PathLike | None = None,
        all_metrics: bool = False,
        **options: Any,
    ) -> None:
        check_choice("face", face, FACES)
        check_choice("rule", rule or RULES[0], RULES)
        check_one_alignment(landmarks, detector, options.get("resize"))
        # An untrained model's embeddings are all alike, which must not stop its training.
        self._options: dict[str, Any] = {"sample_check": False, "threads": threads} | options
        Recogniser(np.asarray, **self._options)  # refuses a bad option now, not after the first epoch
        self._detector = detector if detector is None or isinstance(detector, Detector) else Detector(detector)
        self._face = face
        self._rule = rule
        self._flip = flip
        self._threads = threads
        self._all_metrics = all_metrics
        self._evaluations: dict[str, Callable[..., Result]] = {}
        self.results: dict[str, Result] = {}

        named = _by_name(sets)

        def own(name: str, value: Any) -> Any:
            return value.get(name) if isinstance(value, Mapping) and value.keys() <= named.keys() else value

        found = {name: _found(one, data) or _given(one, own(name, images)) for name, one in named.items()}
        has_photos = not all(isinstance(one, _Given) and one.is_crops for one in found.values())
        for name, one in found.items():
            if isinstance(one, BenchmarkEntry):
                self._evaluations[name] = self._from_files(one)
            elif one.is_crops and has_photos:
                self._evaluations[name] = self._loaded(one._replace(images=None) if is_path(one.pairs) else one, None)
            else:
                self._evaluations[name] = self._loaded(one, partial(self._aligned, landmarks=own(name, landmarks)))

    def _aligned(self, photos: ImageSet, landmarks: Any) -> ImageSet:
        if self._detector is None:
            return photos.with_landmarks(landmarks)
        return with_detected_landmarks(photos, self._detector, self._face, self._threads)

    def _loaded(self, given: _Given, align: Callable[[ImageSet], ImageSet] | None) -> Callable[..., Result]:
        pairs = None if given.pairs is None else read_protocol(given.pairs)
        photos = load_images(given.images) if pairs is None else images_for([pairs], given.images)
        photos = photos.loaded() if photos.store is None else photos
        photos = align(photos) if align else photos
        options: dict[str, Any] = {"flip": self._flip, "threads": self._threads}
        if pairs is None:
            return partial(evaluate_all_pairs, photos, given.labels, far=_FARS, **options)
        return partial(evaluate_pairs, pairs, images=photos, rule=self._rule, **options)

    def _from_files(self, benchmark: BenchmarkEntry) -> Callable[..., Result]:
        """A large benchmark, such as IJB-C, is read again for each call."""
        entry = ModelEntry("the model", {"model": np.asarray, "flip": self._flip}, {})
        (cell,) = plan_cells(Suite([entry], [benchmark], []), lambda text: None)

        def evaluate(model: Recogniser) -> Result:
            if self._detector and not cell.is_aligned:
                model = model.realigned(self._detector, None, self._face, model.no_face)
            return cell.evaluation(model, threads=self._threads).evaluate()[0]

        return evaluate

    def __call__(self, model: Any) -> dict[str, float]:
        """Returns metrics such as `lfw/accuracy`, and `mean_accuracy`. `results` then holds each set's whole Result."""
        recogniser = Recogniser(model, **self._options)
        self.results = {name: evaluate(model=recogniser) for name, evaluate in self._evaluations.items()}
        metrics = {
            f"{name}/{key}": result.metrics[key]
            for name, result in self.results.items()
            for key in (result.metrics if self._all_metrics else main_figures(result))
        }
        if accuracies := [one.metrics["accuracy"] for one in self.results.values() if "accuracy" in one.metrics]:
            metrics["mean_accuracy"] = fmean(accuracies)
        return metrics


def _is_arrays(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and not is_path(given[1]) and not isinstance(given[1], tuple)


def _by_name(sets: Any) -> Mapping[str, Any]:
    if isinstance(sets, Mapping):
        return sets
    listed = list(sets) if isinstance(sets, Iterable) and not is_path(sets) and not _is_arrays(sets) else [sets]
    named = {Path(one).stem if is_path(one) else f"set_{at}": one for at, one in enumerate(listed, 1)}
    if len(named) < len(listed):
        raise InputError("two sets share a file name; give a mapping from names to them")
    return named


def _found(name: Any, data: PathLike | None) -> _Given | BenchmarkEntry | None:
    """Returns the benchmark of this name under the folder, or None if a name is not what was given."""
    if not isinstance(name, str) or (os.path.exists(name) and (data is None or name not in BY_NAME)):
        return None
    if data is None and name in BY_NAME:
        raise InputError(f"{name} is a benchmark's name, so give the folder that holds it as {spell('data', ...)}")
    if data is None or os.path.splitext(name)[1] or os.sep in name:
        return None
    entry, *others = benchmark_entries(data, {name: {}})
    if others:
        raise InputError(
            f"{data} holds {name} several times; choose {' or '.join(repr(one.name) for one in [entry, *others])}"
        )
    if entry.missing:
        raise InputError(f"{name} lacks {', '.join(entry.missing.values())}")
    if entry.protocol != "pairs":
        return entry
    return _Given(entry.values["pairs"], entry.values.get("images"), is_crops=entry.values["aligned"])


def _given(source: Any, images: Any) -> _Given:
    if _is_arrays(source):
        photos = load_images(source[0])
        if len(source[1]) == len(photos):
            _refuse_flags(to_numpy(source[1], "the labels"))
            return _Given(None, photos, source[1])
        if 2 * len(source[1]) != len(photos):
            raise InputError(f"{len(photos):,} images need a label for each, or for each two, not {len(source[1]):,}")
        return _Given(source[1], photos, is_crops=True)
    if not is_path(source):
        return _Given(source, images) if images is not None else _Given(None, source)
    path = Path(source)
    if has_own_images(path):
        return _Given(path, images, is_crops=True)
    is_cfp = protocols_in(path) != [path] or any(path.glob("*/same.txt"))
    holds_people = (path.is_dir() and not is_cfp) or is_packed(path)
    return _Given(None, path) if holds_people else _Given(path, images)


def _refuse_flags(labels: NumpyArray) -> None:
    """Some data sets give both images of a pair its flag, which would otherwise be taken for two people."""
    if labels.dtype == bool or (np.isin(labels, (0, 1)).all() and np.array_equal(labels[::2], labels[1::2])):
        raise InputError(
            "the labels may say whether each pair is of one person. If so, give one for each pair, as labels[::2]; "
            "if they stand for two people, give their names"
        )
