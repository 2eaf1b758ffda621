"""The options of protocols that work on embeddings, whether those are stored or come from a model."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from ..context import DeviceChoice
from ..errors import InputError, spell
from ..io.embeddings import LAYOUTS
from ..io.files import PathLike
from .options import Data, option
from .protocol import Protocol
from .run import Run
from .shards import WithShard
from .source import METRICS, MISSING, Source, Sources

if TYPE_CHECKING:
    from ..io.image_sets import ImageSet
    from ..models.recogniser import Recogniser

Model: TypeAlias = Union[PathLike, "Recogniser", Callable[..., Any]]
Images: TypeAlias = Union[Data, "ImageSet"]

MODEL_HELP = (
    "The model: .onnx, TorchScript, .pt2, .h5, .keras, MXNet's prefix,epoch, or module:factory. "
    "In Python it may also be a Recogniser, a torch or Keras model, or a callable."
)


class WithLandmarks(Protocol):
    """For a protocol that declares a `model`."""

    landmarks: Data | None = option("Five points to align each photo by.", default=None, role="input", needs="model")


class WithFlip(Protocol):
    """For a protocol that can add each image's mirrored view."""

    flip: bool = option("Use the embeddings of the mirrored images.", default=True)


class WithLayout(Protocol):
    """For a protocol that reads files of embeddings."""

    layout: str = option("With side-by-side, each row ends with its mirrored view.", default="auto", choices=LAYOUTS)


class WithModel(WithLandmarks, WithShard):
    """For a protocol whose embeddings may come from a model, and may be lacking for some images."""

    model: Model | None = option(MODEL_HELP, default=None, role="model")
    missing: str | None = option(
        "Images whose embedding is absent or zero match nothing (reject), or are left out (skip).",
        default=None,
        choices=MISSING,
    )

    def sources(self, run: Run, shares_images: bool = True) -> Sources:
        """Loads any model. Under torchrun the ranks share its images, unless each needs images of its own."""
        euclidean = run.settings.get("metric") == "euclidean"
        inference = None
        if self.model is not None:
            from .inference import Inference  # runs on embeddings load no imaging library

            shard = self.shard if shares_images else None
            inference = Inference.for_run(run, self.model, run.settings.get("flip", True), shard)
            run.device = inference.metrics_device
        elif euclidean and DeviceChoice.parse(self.device).kind == "cuda":
            raise InputError("the Euclidean metric runs only on the CPU, so the device must be auto or cpu")
        # Only what is not the default is settled, so that the parts of a default run stay as 0.1.0 wrote them.
        if self.missing is not None:
            run.settings["missing"] = self.missing
        if euclidean:
            run.settings.update(metric="euclidean", distance=True)
            run.device = "cpu"
        return Sources(run, inference)


class WithEmbeddings(WithFlip, WithLayout, WithModel):
    """For a protocol that compares embeddings one with another."""

    metric: str = option("With euclidean, thresholds are distances.", default="cosine", choices=METRICS)


class WithSource(WithFlip, WithLayout, WithModel):
    """For a protocol on one set of embeddings: a file of them, or a model and its images."""

    embeddings: Data | None = option("The embeddings.", default=None, role="input")
    images: Images | None = option("The model's images.", default=None, role="input", needs="model", metavar="DIR")

    def check(self) -> None:
        if (self.embeddings is None) == (self.model is None) or (self.embeddings is None and self.images is None):
            raise InputError(f"give either {spell('embeddings')}, or {spell('model')} and {spell('images')}")

    def source(self, run: Run) -> Source:
        def images() -> "ImageSet":
            from ..io.image_sets import load_images

            return load_images(run.input("images"))

        return self.sources(run).open(images)
