"""The options, on a command line or in a suite, that say how a model or a detector is loaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..errors import InputError, flag_of, spell
from .options import Options, option

if TYPE_CHECKING:
    from ..models.detector import Detector
    from ..models.recogniser import Recogniser


class DetectorFlags(Options):
    """The arguments of `Detector`."""

    detector: str | Path | None = option(
        "Find the faces with this .onnx file, model pack, hf:owner/name/file or file.py:factory.",
        default=None,
        role="input",
        parse=str,
        metavar="FILE",
    )
    detector_score: float | None = option("The least score of a face.", default=None, needs="detector", metavar="SCORE")
    detector_nms: float | None = option("The most overlap of two faces.", default=None, needs="detector", metavar="IOU")
    detector_size: Sequence[int] | None = option(
        "Scale photos to fit this side, or width and height.", default=None, needs="detector", metavar="PIXELS"
    )
    dtype: str | None = option(
        "What a network computes in on a GPU: tf32 (the default), float32 or, for a recogniser, float16.",
        default=None,
        metavar="TYPE",
    )

    @property
    def _detector_dtype(self) -> str | None:
        return self.dtype

    def load_detector(self, device: str) -> "Detector | None":
        if self.detector is None:
            return None
        from ..models.detector import Detector

        return Detector(
            self.detector,
            score=self.detector_score,
            nms=self.detector_nms,
            size=self.detector_size,
            device=device,
            dtype=self._detector_dtype,
        )


class RecogniserFlags(DetectorFlags):
    """The arguments of `Recogniser`, which has their defaults."""

    weights: Path | None = option("The checkpoint for module:factory.", default=None, role="input")
    weights_key: str | None = option(
        "Where the weights are in the checkpoint, if several sets fit.", default=None, needs="weights", metavar="KEY"
    )
    trust_remote_code: Literal[True] | None = option("Let a published model run its own code.", default=None)
    takes_photos: Literal[True] | None = option(
        "The factory's callable takes one photo, finds the face itself, and returns a vector or None.", default=None
    )
    output: int | None = option("Which of the model's outputs is the embedding, if several could be.", default=None)
    preset: str | None = option(
        "The preprocessing of insightface (the default), adaface, cvlface, facexzoo, sface, facenet or "
        "facenet-pytorch.",
        default=None,
        metavar="NAME",
    )
    colour: str | None = option(
        "The order rgb or bgr; by default, the preset's.", default=None, flags=["--colour", "--color"], metavar="ORDER"
    )
    mean: Sequence[float] | None = option("The model gets (x - mean) / std, for x from 0 to 255.", default=None)
    std: Sequence[float] | None = option("The divisor that goes with --mean.", default=None)
    size: Sequence[int] | None = option("The input's side, or its width and height.", default=None, metavar="PIXELS")
    channels_last: Literal[True] | None = option("The model takes NHWC, but does not declare it.", default=None)
    template: str | Sequence[float] | None = option(
        "Where the face is put: insightface, scaled, box, none, or five points x,y,x,y,...; by default, the preset's.",
        default=None,
        metavar="NAME",
    )
    resize: str | None = option("Do not align, but stretch, or crop the centre.", default=None, metavar="HOW")
    face: str | None = option(
        "Which of several faces in a photo to take: central (the default), largest or highest.",
        default=None,
        metavar="WHICH",
    )
    no_face: str | None = option(
        "With reject (the default) a photo without a face fails; with centre, its centre is embedded.",
        default=None,
        metavar="HOW",
    )
    batch_size: int | None = option("The batch size; by default, one that suits the runtime and device.", default=None)
    no_cache: Literal[True] | None = option("Neither read nor keep embeddings in the user's cache.", default=None)
    no_sample_check: Literal[True] | None = option("Run even if a sample's result looks wrong.", default=None)
    no_winograd: Literal[True] | None = option(
        "Do not rewrite an ONNX graph's convolutions for a long run.", default=None
    )

    @property
    def _detector_dtype(self) -> str | None:
        from ..models.precision import detector_dtype

        return detector_dtype(self.dtype)

    @property
    def _given(self) -> list[str]:
        return [name for name in self.options if getattr(self, name) is not None]

    def refuse_without_model(self) -> None:
        if self._given:
            raise InputError(f"{flag_of(self._given[0])} needs --model")

    def load(self, model: str, device: str, threads: int | None, quiet: bool) -> "Recogniser":
        import logging

        from ..models.recogniser import Recogniser

        logging.getLogger("fastfaceeval").setLevel(logging.ERROR if quiet else logging.NOTSET)
        switches = "no_cache", "no_sample_check", "no_winograd"
        plain = {name: getattr(self, name) for name in self._given if name not in (*DetectorFlags.options, *switches)}
        loaded = Recogniser(
            model,
            detector=self.load_detector(device),
            cache=not self.no_cache,
            sample_check=not self.no_sample_check,
            winograd=not self.no_winograd,
            device=device,
            dtype=self.dtype,
            threads=threads,
            **plain,
        )
        for name in ("face", "no_face"):
            if getattr(self, name) is not None and loaded.detector is None:
                raise InputError(f"{spell(name)} needs {spell('detector')}")
        return loaded
