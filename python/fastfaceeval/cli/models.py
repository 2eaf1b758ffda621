"""The options that say how a model is run."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError

_RECOGNISER = (
    "weights",
    "output",
    "preset",
    "colour",
    "mean",
    "std",
    "size",
    "channels_last",
    "resize",
    "face",
    "no_face",
    "batch_size",
)
_DETECTOR = "detector_score", "detector_nms", "detector_size"


def add_model(parser: ArgumentParser, required: bool = False) -> Any:
    """Returns the group, for the command's own way to name its images."""
    group = parser.add_argument_group("running a model (docs/models.md)")
    add = group.add_argument
    add(
        "--model",
        required=required,
        help=".onnx, TorchScript, .pt2, .h5, .keras, MXNet's prefix,epoch, or module:factory",
    )
    add("--weights", type=Path, metavar="FILE", help="the state dict for module:factory")
    add("--output", type=int, metavar="N", help="which of the model's outputs is the embedding, if several could be")
    add("--preset", metavar="NAME", help="insightface (the default), adaface, facexzoo or facenet")
    add("--colour", "--color", metavar="ORDER", help="rgb or bgr; default: the preset's")
    add(
        "--mean",
        type=float,
        nargs="+",
        metavar="X",
        help="with --std: the model gets (x - mean) / std, x from 0 to 255",
    )
    add("--std", type=float, nargs="+", metavar="X")
    add("--size", type=int, nargs="+", metavar="PIXELS", help="the input's side, or width and height")
    add("--channels-last", action="store_true", default=None, help="the model takes NHWC, but does not declare it")
    add("--landmarks", type=Path, metavar="FILE", help="align photos by these five points")
    add_detector(group, "or by those of this YuNet or SCRFD .onnx file")
    add("--face", metavar="WHICH", help="of several in a photo: central (the default), largest or highest")
    add("--no-face", metavar="HOW", help="a photo without one: reject (the default) fails it; centre embeds its centre")
    add("--resize", metavar="HOW", help="or only resize: stretch, or crop the centre")
    add("--batch-size", type=int, metavar="N", help="default: chosen for the runtime and device")
    add("--no-cache", action="store_true", default=None, help="neither read nor keep embeddings in the user's cache")
    add("--no-sample-check", action="store_true", default=None, help="run even if a sample's result looks wrong")
    return group


def add_detector(group: Any, purpose: str) -> None:
    add = group.add_argument
    add("--detector", type=Path, metavar="FILE", help=purpose)
    add("--detector-score", type=float, metavar="SCORE", help="the least score of a face")
    add("--detector-nms", type=float, metavar="IOU", help="the most overlap of two faces")
    add(
        "--detector-size",
        type=int,
        nargs="+",
        metavar="PIXELS",
        help="scale photos to fit this side, or width and height",
    )


def _refuse_without(arguments: Namespace, needed: str, names: tuple[str, ...]) -> None:
    if stray := next((name for name in names if getattr(arguments, name, None) is not None), None):
        raise InputError(f"--{stray.replace('_', '-')} needs --{needed}")


def detector_of(arguments: Namespace) -> Any:
    if arguments.detector is None:
        _refuse_without(arguments, "detector", (*_DETECTOR, "face", "no_face"))
        return None
    from ..models.detector import Detector

    options = {name.removeprefix("detector_"): getattr(arguments, name) for name in _DETECTOR}
    return Detector(arguments.detector, device=arguments.device, **options)


def model_options(arguments: Namespace) -> dict[str, Any]:
    """Keyword arguments for a protocol: the loaded model and the landmarks, if there is a model."""
    if arguments.model is None:
        _refuse_without(
            arguments,
            "model",
            (*_RECOGNISER, *_DETECTOR, "detector", "landmarks", "images", "no_cache", "no_sample_check"),
        )
        return {}
    import logging

    from ..models.recogniser import Recogniser
    from .outputs import announce

    logging.getLogger("fastfaceeval").setLevel(logging.ERROR if arguments.quiet else logging.NOTSET)
    given = {
        name: value for name in (*_RECOGNISER, "device", "threads") if (value := getattr(arguments, name)) is not None
    }
    model = Recogniser(
        arguments.model,
        detector=detector_of(arguments),
        cache=not arguments.no_cache,
        sample_check=not arguments.no_sample_check,
        **given,
    )
    announce(f"Running {model.network.name} on {model.network.device} with {model.preprocessing}", arguments)
    return {"model": model, "landmarks": arguments.landmarks}


@contextmanager
def running_model(arguments: Namespace) -> Iterator[dict[str, Any]]:
    """As `model_options`, for commands whose only long work is the model's: under torchrun the ranks share that."""
    if arguments.model is None or "TORCHELASTIC_RUN_ID" not in os.environ:
        yield model_options(arguments)
        return
    from .sharding import torchrun

    with torchrun(arguments) as shard:
        if shard.index:
            arguments.json = arguments.out = arguments.save_scores = None
            arguments.named_files = []
            arguments.require = []
        yield model_options(arguments) | {"shard": shard}


def model_files(arguments: Namespace) -> list[Path | None]:
    """Inputs that no output may replace."""
    images = getattr(arguments, "images", None)
    models = []
    if arguments.model:
        from ..models.mxnet import checkpoint_files

        models = [arguments.model, arguments.model.rpartition(":")[0], *(checkpoint_files(arguments.model) or ())]
    files = [Path(name) for name in models if os.path.isfile(name)]
    return [
        *files,
        arguments.weights,
        arguments.landmarks,
        arguments.detector,
        *(images if isinstance(images, list) else [images]),
    ]
