"""A recognition model, with the preprocessing that it needs."""

import copy
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..context import DeviceChoice, cpu_context
from ..errors import DeviceMemoryError, InputError, check_choice, first_few, spell
from ..result import Settings, as_json
from .alignment import target_points
from .answers import Answer, answer_among
from .detector import FACES, Detector
from .network import Network, Request, digest_of
from .precision import check_dtype, detector_dtype
from .preprocessing import RESIZES, resolve
from .provenance import preparation_digest
from .runtimes.kinds import load_network, model_files
from .shared_crops import SharedCrops

NO_FACE_CHOICES = ("reject", "centre")
MOST_BATCH = 4096
POINTS_UNUSED = (
    "with the template 'none' the whole image is embedded, and this model takes no key points, "
    "so a detector or landmarks would change nothing. Leave out one or the other"
)
_OWN_ALIGNMENT = (
    "a model that takes photos does its own detection, alignment and scaling, so it has no options for them"
)


def _checked_alignment(detector: object, resize: str | None, face: str, no_face: str) -> str:
    """Returns `no_face` in its usual spelling."""
    no_face = str(no_face).replace("center", "centre")
    check_choice("face", face, FACES)
    check_choice("no_face", no_face, NO_FACE_CHOICES)
    check_choice("resize", resize or RESIZES[0], RESIZES)
    if detector is not None and resize is not None:
        raise InputError("give either a detector or resize")
    return no_face


def _usual_batch(network: Network) -> int:
    if network.streams:
        return 4  # one core does best on few images, whose layers stay in its cache
    return 128 if "cuda" in network.device else 16


class Recogniser:
    """Loads a model once, for any number of evaluations. docs/models.md has the options.

    `model` is a file, a model pack, `hf:owner/name`, `module:factory`, a torch or Keras model, or a callable from a
    NumPy batch to embeddings. With `takes_photos`, a callable takes one RGB photo and gives a vector or None.
    """

    def __init__(
        self,
        model: Any,
        *,
        weights: Any = None,
        weights_key: str | None = None,
        trust_remote_code: bool = False,
        takes_photos: bool = False,
        output: int | None = None,
        preset: str | None = None,
        colour: str | None = None,
        mean: Any = None,
        std: Any = None,
        size: Any = None,
        channels_last: bool | None = None,
        template: Any = None,
        resize: str | None = None,
        detector: Any = None,
        face: str = "central",
        no_face: str = "reject",
        batch_size: int | None = None,
        cache: bool = True,
        sample_check: bool = True,
        winograd: bool = True,
        device: str = "auto",
        dtype: str | None = None,
        threads: int | None = None,
    ) -> None:
        _checked_alignment(detector, resize, face, no_face)
        if batch_size is not None and not (isinstance(batch_size, Integral) and 1 <= batch_size <= MOST_BATCH):
            raise InputError(f"batch_size must be a whole number from 1 to {MOST_BATCH}, not {batch_size!r}")
        if weights_key is not None and weights is None:
            raise InputError(f"{spell('weights_key')} needs {spell('weights')}")
        check_dtype(dtype)
        form = preset, colour, mean, std, size, resize, template
        if takes_photos and any(one is not None for one in (*form, channels_last, detector)):
            raise InputError(_OWN_ALIGNMENT)
        request = Request(
            DeviceChoice.parse(device),
            dtype,
            cpu_context(threads).threads,
            None if weights is None else os.fspath(weights),
            weights_key,
            trust_remote_code is True,
            bool(takes_photos),
            bool(sample_check),
        )
        network = self.network = load_network(model, request)
        self.preprocessing = resolve(
            *form,
            published=network.preset,
            declared_size=network.size,
            channels_last=network.channels_last if channels_last is None else bool(channels_last),
            input_range=network.input_range,
        )
        self.has_default_form = not takes_photos and all(one is None for one in (preset, colour, mean, network.preset))
        self._load_detector = partial(Detector, device=device, dtype=detector_dtype(dtype))
        self._packed_detector: list[Detector] = []  # once it is loaded; copies share it
        self.source_files: list[Any] = [*model_files(model), weights]
        self._align_with(detector, resize, face, no_face)
        self.sees_photos = False
        self.output = output
        self.cache = bool(cache)
        self.sample_check = bool(sample_check)
        self.winograd = bool(winograd)
        self.chosen_batch = None if batch_size is None else int(batch_size)
        self.shared_crops: SharedCrops | None = None
        self.batch = network.shape[0] or (1 if network.mixes_batch else int(batch_size or _usual_batch(network)))
        self.takes_any_batch = not network.shape[0]
        self._probed = None if network.digest is None else self._probe(may_shrink=batch_size is None)

    def _align_with(self, detector: Any, resize: str | None, face: str, no_face: str) -> None:
        """`detector` is then the one that may run: the user's, or else that of the model's pack."""
        self.no_face = _checked_alignment(detector, resize, face, no_face)
        self.face = face
        if detector is not None and not isinstance(detector, Detector):
            detector = self._load_detector(detector)
        self.chosen_detector: Detector | None = detector
        if detector and not self.uses_points:
            raise InputError(POINTS_UNUSED)
        needs_none = resize or not self.uses_points
        self.detector: Detector | None = detector or (None if needs_none else self._detector_of_pack())
        self.source_files = [*self.source_files, *(self.detector.source_files if self.detector else ())]
        if self.network.takes_photos and self.no_face != "reject":
            raise InputError(_OWN_ALIGNMENT)

    @property
    def uses_points(self) -> bool:
        """Whether a face's place in a photo changes what the model is given."""
        return self.preprocessing.template != "none" or self.network.takes_points

    def _detector_of_pack(self) -> Detector | None:
        files = self.network.detectors
        if len(files) > 1:
            raise InputError(
                f"{self.network.name}: several detectors come with it. Name its file alone, "
                f"or one of these as {spell('detector', ..., of='Recogniser')}: {first_few(files)}"
            )
        if files and not self._packed_detector:
            self._packed_detector.append(self._load_detector(files[0]))
        return self._packed_detector[0] if files else None

    def detector_for(self, pixels: NumpyArray) -> Detector | None:
        """A pack's detector is for photos. What has the model's size is an aligned crop, unless it is among photos."""
        is_crop = pixels.shape[::-1] == self.preprocessing.size and not (self.network.takes_points or self.sees_photos)
        return self.chosen_detector if is_crop else self.detector

    def for_sample(self, pictures: Iterable[NumpyArray]) -> "Recogniser":
        """Returns the model for a set that has these pictures. They are looked at only for a pack's detector."""
        if self.detector is self.chosen_detector or not any(map(self.detector_for, pictures)):
            return self
        other = copy.copy(self)
        other.sees_photos = True
        return other

    def realigned(self, detector: Detector | None, resize: str | None, face: str, no_face: str) -> "Recogniser":
        """Returns the same loaded network, for images that need another alignment."""
        if self.network.takes_photos:
            return self
        other = copy.copy(self)
        vars(other).pop("settings", None)
        other.preprocessing = replace(self.preprocessing, resize=resize)
        other._align_with(detector, resize, face, no_face)
        return other

    def for_crops(self) -> "Recogniser":
        """Returns the same loaded network, for crops that have been aligned already and may be unrecognisable."""
        other = copy.copy(self)
        vars(other).pop("settings", None)
        other.preprocessing = replace(self.preprocessing, resize=None, template="none")
        other.detector = other.chosen_detector = other.shared_crops = None
        other.sample_check = False
        return other

    def embed(self, images: NumpyArray, points: NumpyArray | None = None) -> Answer:
        """Returns a row for each input. Call it inside `network.in_use()`."""
        return Answer.joined(self.embed_in_parts(images, points))

    def embed_in_parts(self, images: NumpyArray, points: NumpyArray | None = None) -> list[Answer]:
        """Returns an answer for each batch, which another thread may join."""
        parts = []
        for first in range(0, len(images), self.batch):
            part = images[first : first + self.batch]
            its_points = None if points is None else points[first : first + self.batch]
            parts.append(self.embed_batch(self._filled(part, self.batch), its_points, len(part)))
        return parts

    def send(self, crops: NumpyArray, views: int) -> Any:
        """Returns a batch on the GPU for `embed_batch`, from packed pixels that do not overfill one."""
        assert self.network.send
        return self.network.send(self._filled(crops, self.batch // views), self.preprocessing.as_scaling, views)

    @property
    def _fills_batches(self) -> bool:
        """Full batches suit a fixed size, and keep an image's result from depending on its place in the run."""
        return self.network.digest is not None or bool(self.network.shape[0])

    def _filled(self, values: NumpyArray, size: int) -> NumpyArray:
        return values[np.arange(size) % len(values)] if self._fills_batches and len(values) < size else values

    def embed_batch(self, images: Any, points: NumpyArray | None, count: int) -> Answer:
        """Returns the first `count` rows for one batch of images, which has been filled up if need be."""
        outputs = self.network.run(images, *([] if points is None else [self._filled(points, self.batch)]))
        size = self.batch if self._fills_batches else count
        answer = answer_among(outputs, size, self.output, self.network.name).take(slice(count))
        # AdaFace returns unit vectors and their lengths, and fuses the views by length.
        if self.preprocessing.preset == "adaface" and list(answer.widths.values()) == [1]:
            with np.errstate(all="ignore"):
                return answer._replace(vectors=answer.vectors * next(iter(answer.extras.values())))
        return answer

    def _probe(self, may_shrink: bool) -> Answer:
        """Finds a batch size that the model accepts, and returns its answer for a fixed input."""
        with self.network.in_use():
            wanted = self.batch
            for size in dict.fromkeys([wanted] if self.network.shape[0] else [wanted, *self.network.batch_hints, 1]):
                self.batch = size
                self.takes_any_batch &= size == wanted and size not in self.network.batch_hints
                with suppress(InputError):
                    answer = self._embed_full_batch(may_shrink and self.takes_any_batch)
                    break
            else:
                self.batch = wanted
                answer = self._embed_noise(wanted)
            first = answer.vectors[0]
            alone = self._embed_noise(1).vectors[0] if self.batch > 1 else first
            with np.errstate(all="ignore"):
                moved = np.linalg.norm(alone - first) / np.linalg.norm(first)
            if moved > 0.05 and not self.network.mixes_batch:
                raise InputError(
                    f"{self.network.name}: an image's embedding depends on the rest of its batch. "
                    "Was the model exported in training mode?"
                )
        return answer.take(slice(1))

    def _embed_full_batch(self, may_shrink: bool) -> Answer:
        while may_shrink and self.batch > 2:
            try:
                return self._embed_noise(self.batch)
            except DeviceMemoryError:
                self.batch //= 2
        return self._embed_noise(self.batch)

    def _embed_noise(self, count: int) -> Answer:
        form = self.preprocessing
        values = np.random.default_rng(0).random((count, *form.shape), np.float32) * 255
        usual = np.tile(target_points(form.template, form.size) / form.size, (count, 1, 1)).astype(np.float32)
        images = np.asarray((values - form.mean[0]) / form.std[0], np.float32)
        return self.embed(images, usual if self.network.takes_points else None)

    @property
    def given(self) -> str:
        """Says what the model is given."""
        if self.network.takes_photos:
            return "whole photos"
        return f"{self.preprocessing}, and key points" if self.network.takes_points else str(self.preprocessing)

    @property
    def notes(self) -> tuple[str, ...]:
        """Says why a GPU is not used, where there is one."""
        return self.network.notes + (self.detector.notes if self.detector else ())

    @cached_property
    def settings(self) -> Settings:
        """What is usual is left out, so that files of one model agree on these whichever release made them."""
        network = self.network
        facts = {"name": network.name, "sha256": network.digest, "runtime": network.runtime, "device": network.device}
        facts |= {"precision": network.precision, "preprocessing": self.given}
        options = {} if network.takes_photos else asdict(self.preprocessing)
        if options.get("template") == "scaled":
            del options["template"]
        options |= {"output": self.output, "batch_size": self.batch, "no_face": self.no_face}
        if network.rewritten:
            options["winograd"] = self.winograd
        if network.code_digest:
            options["code_sha256"] = network.code_digest
        if network.revision:
            options["revision"] = network.revision
        if self.detector:
            options["detector"] = self.detector.settings | {"face": self.face}
        if self.detector and not self.chosen_detector:
            options["detector"]["only_for_photos"] = True
        return facts | dict(as_json(options))

    @property
    def extra_widths(self) -> dict[str, int]:
        """The further outputs of a stored model. Those of a live one show only when it runs."""
        return self._probed.widths if self._probed else {}

    @property
    def answer(self) -> NumpyArray:
        """The embedding of a fixed input. A live model is asked afresh, since it may have changed."""
        if self._probed is not None:
            return self._probed.vectors
        if self.network.takes_photos:  # it would find no face in noise
            return np.empty((1, 0), np.float32)
        with self.network.in_use():
            return self._embed_noise(2).vectors[:1]

    @property
    def identity(self) -> str | None:
        """Differs whenever embeddings could; None if that cannot be known.

        The answer for a fixed input catches what the file does not show, such as edited code or other hardware.
        """
        if self._probed is None or (self.detector and self.detector.settings["sha256"] is None):
            return None
        parts = [self.settings, self.settings.get("detector", {})]
        facts = [{key: value for key, value in part.items() if key not in ("name", "detector")} for part in parts]
        probed = self._probed
        described = repr([facts, probed.widths, self.sees_photos]).encode()
        return digest_of(described, probed.vectors, *probed.extras.values(), preparation_digest().encode())
