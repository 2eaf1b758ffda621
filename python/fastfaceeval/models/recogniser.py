"""A recognition model, with the preprocessing that it needs."""

import copy
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..context import DeviceChoice, cpu_context
from ..errors import InputError, check_choice, spell
from ..result import Settings, as_json
from .detector import FACES, Detector
from .loading import load_network, model_files
from .network import digest_of
from .preprocessing import RESIZES, resolve
from .provenance import preparation_digest
from .shared_crops import SharedCrops

NO_FACE_CHOICES = ("reject", "centre")
MOST_BATCH = 4096
MOST_DIMENSIONS = 65536


def _checked_alignment(detector: object, resize: str | None, face: str, no_face: str) -> str:
    """Returns `no_face` in its usual spelling."""
    no_face = no_face.replace("center", "centre")
    check_choice("face", face, FACES)
    check_choice("no_face", no_face, NO_FACE_CHOICES)
    check_choice("resize", resize or RESIZES[0], RESIZES)
    if detector is not None and resize is not None:
        raise InputError("give either a detector or resize")
    return no_face


class Recogniser:
    """Loads a model once, for any number of evaluations. docs/models.md has the options.

    `model` is a file, `module:factory`, a torch or Keras model, or a callable from a NumPy batch to embeddings.
    """

    def __init__(
        self,
        model: Any,
        *,
        weights: Any = None,
        output: int | None = None,
        preset: str | None = None,
        colour: str | None = None,
        mean: Any = None,
        std: Any = None,
        size: Any = None,
        channels_last: bool | None = None,
        resize: str | None = None,
        detector: Any = None,
        face: str = "central",
        no_face: str = "reject",
        batch_size: int | None = None,
        cache: bool = True,
        sample_check: bool = True,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.no_face = _checked_alignment(detector, resize, face, no_face)
        if batch_size is not None and not (isinstance(batch_size, Integral) and 1 <= batch_size <= MOST_BATCH):
            raise InputError(f"batch_size must be a whole number from 1 to {MOST_BATCH}, not {batch_size!r}")
        network = self.network = load_network(model, weights, DeviceChoice.parse(device), cpu_context(threads).threads)
        self.preprocessing = resolve(
            preset,
            colour,
            mean,
            std,
            size,
            resize,
            declared_size=network.size,
            channels_last=network.channels_last if channels_last is None else bool(channels_last),
            input_range=network.input_range,
        )
        self.detector = (
            detector if detector is None or isinstance(detector, Detector) else Detector(detector, device=device)
        )
        self.source_files: list[Any] = [
            *model_files(model),
            weights,
            *(self.detector.source_files if self.detector else ()),
        ]
        self.output = output
        self.face = face
        self.cache = bool(cache)
        self.sample_check = bool(sample_check)
        self.shared_crops: SharedCrops | None = None
        # One core does best on few images, whose layers stay in its cache.
        self.batch = network.shape[0] or int(
            batch_size or (4 if network.streams else 128 if "cuda" in network.device else 16)
        )
        if network.mixes_batch and not network.shape[0]:
            self.batch = 1
        self._probed = None if network.digest is None else self._probe()

    def realigned(self, detector: Detector | None, resize: str | None, face: str, no_face: str) -> "Recogniser":
        """Returns the same loaded network, for images that need another alignment."""
        other = copy.copy(self)
        vars(other).pop("settings", None)
        other.source_files = [*self.source_files, *(detector.source_files if detector else ())]
        other.preprocessing = replace(self.preprocessing, resize=resize)
        other.detector = detector
        other.face = face
        other.no_face = _checked_alignment(detector, resize, face, no_face)
        return other

    def embed(self, inputs: NumpyArray) -> NumpyArray:
        """Returns a row for each input. Call it inside `network.in_use()`."""
        rows = []
        for first in range(0, len(inputs), self.batch):
            part = inputs[first : first + self.batch]
            # Full batches suit a fixed size, and keep an image's result from depending on its place in the run.
            padded = len(part) < self.batch and (self.network.digest is not None or self.network.shape[0])
            batch = part[np.arange(self.batch) % len(part)] if padded else part
            rows.append(self._embeddings_among(self.network.run(batch), len(batch))[: len(part)])
        return np.concatenate(rows)

    def _embeddings_among(self, outputs: list[NumpyArray], count: int) -> NumpyArray:
        fitting = [
            at
            for at, one in enumerate(outputs)
            if one.ndim > 1 and len(one) == count and 2 < one.size // count == max(one.shape[1:]) <= MOST_DIMENSIONS
        ]
        chosen = fitting if self.output is None else [at for at in fitting if at == self.output]
        if len(chosen) != 1:
            choice = spell("output", ..., of="Recogniser")
            advice = f"choose one with {choice}, counted from 0" if fitting else f"expected ({count}, dimensions)"
            shapes = ", ".join(str(one.shape) for one in outputs)
            raise InputError(
                f"{self.network.name}: for {count} images it gives outputs of the shapes {shapes}; {advice}"
            )
        with np.errstate(all="ignore"):
            rows = outputs[chosen[0]].reshape(count, -1).astype(np.float32)
            # AdaFace returns unit vectors and their lengths, and fuses the views by length.
            if self.preprocessing.preset == "adaface" and [one.shape for one in outputs[1:]] == [(count, 1)]:
                rows *= outputs[1]
        return rows

    def _probe(self) -> NumpyArray:
        """Finds a batch size that the model accepts, and returns its answer for a fixed input."""
        with self.network.in_use():
            wanted = self.batch
            for size in dict.fromkeys([wanted] if self.network.shape[0] else [wanted, *self.network.batch_hints, 1]):
                self.batch = size
                with suppress(InputError):
                    answer = self.embed(self._noise(self.batch))
                    break
            else:
                self.batch = wanted
                answer = self.embed(self._noise(wanted))
            alone = self.embed(self._noise(1))[0] if self.batch > 1 else answer[0]
            with np.errstate(all="ignore"):
                moved = np.linalg.norm(alone - answer[0]) / np.linalg.norm(answer[0])
            if moved > 0.05 and not self.network.mixes_batch:
                raise InputError(
                    f"{self.network.name}: an image's embedding depends on the rest of its batch. "
                    "Was the model exported in training mode?"
                )
        return answer[:1]

    def _noise(self, count: int) -> NumpyArray:
        form = self.preprocessing
        values = np.random.default_rng(0).random((count, *form.shape), np.float32) * 255
        return np.asarray((values - form.mean[0]) / form.std[0], np.float32)

    @cached_property
    def settings(self) -> Settings:
        network = self.network
        form = self.preprocessing
        facts = {"name": network.name, "sha256": network.digest, "runtime": network.runtime, "device": network.device}
        facts |= {"precision": network.precision, "preprocessing": str(form)}
        options = {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(form).items()}
        detector = {"detector": self.detector.settings | {"face": self.face}} if self.detector else {}
        return (
            facts
            | options
            | dict(as_json({"output": self.output, "batch_size": self.batch, "no_face": self.no_face} | detector))
        )

    @property
    def answer(self) -> NumpyArray:
        """The embedding of a fixed input. A live model is asked afresh, since it may have changed."""
        if self._probed is not None:
            return self._probed
        with self.network.in_use():
            return self.embed(self._noise(2))[:1]

    @property
    def identity(self) -> str | None:
        """Differs whenever embeddings could; None if that cannot be known.

        The answer for a fixed input catches what the file does not show, such as edited code or other hardware.
        """
        if self._probed is None or (self.detector and self.detector.settings["sha256"] is None):
            return None
        parts = [self.settings, self.settings.get("detector", {})]
        facts = [{key: value for key, value in part.items() if key not in ("name", "detector")} for part in parts]
        return digest_of(repr(facts).encode(), self._probed, preparation_digest().encode())
