"""The options of protocols that work on embeddings, whether those are stored or come from a model."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..context import DeviceChoice
from ..errors import InputError, spell
from ..io.embeddings import LAYOUTS
from ..io.files import PathLike
from ..result import Result
from .options import Data, Loaded, option
from .protocol import Protocol
from .run import Run
from .shards import WithShard
from .source import METRICS, MISSING, Sources, count_failures

if TYPE_CHECKING:
    from ..io.image_sets import ImageSet

Model: TypeAlias = PathLike | Loaded | Callable[..., Any]

MODEL_HELP = (
    "The model: .onnx, TorchScript, .pt2, .h5, .keras, MXNet's prefix,epoch, a model pack, hf:owner/name, "
    "or module:factory. "
    "In Python it may also be a Recogniser, a torch or Keras model, or a callable."
)


class WithLandmarks(Protocol):
    """For a protocol that declares a `model`."""

    landmarks: Data | None = option("Five points to align each photo by.", default=None, role="input", needs="model")


class WithFlip(Protocol):
    """For a protocol that can add each image's mirrored view."""

    flip: bool = option("Use the embeddings of the mirrored images.", default=True)

    @classmethod
    def variant(cls, result: Result) -> str:
        flip = result.settings.get("flip")
        return "" if flip is None else "flip summed" if flip else "no flip"


class WithLayout(Protocol):
    """For a protocol that reads files of embeddings."""

    layout: str = option("With side-by-side, each row ends with its mirrored view.", default="auto", choices=LAYOUTS)


class WithModel(WithLandmarks, WithShard):
    """For a protocol whose embeddings may come from a model, and may be lacking for some images."""

    instead_of_model: ClassVar[Sequence[str]] = ()  # the options of which one is needed where there is no model

    model: Model | None = option(MODEL_HELP, default=None, role="model")
    missing: str | None = option(
        "Images whose embedding is absent or zero match nothing (reject), or are left out (skip).",
        default=None,
        choices=MISSING,
    )

    def check(self) -> None:
        names = [*self.instead_of_model, "model"]
        if self.instead_of_model and sum(getattr(self, name) is not None for name in names) != 1:
            raise InputError(f"give either {' or '.join(map(self._spelt, names))}")

    def _spelt(self, name: str) -> str:
        flags = self.options[name].flags
        return f"the {name}" if flags and not flags[0].startswith("-") else spell(name)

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

    instead_of_model = ("embeddings",)

    embeddings: Data | None = option("The embeddings.", default=None, role="input")
    images: Data | None = option("The model's images.", default=None, role="input", needs="model", metavar="DIR")

    def check(self) -> None:
        if self.model is not None and self.images is None:
            raise InputError(f"{spell('model')} needs {spell('images')}")

    def rows(self, run: Run) -> "Rows":
        """Reads the embeddings or makes them, checks them, and counts the failures to acquire."""

        def images() -> "ImageSet":
            from ..io.image_sets import load_images

            return load_images(run.input("images"))

        source = self.sources(run).open(images)
        run.settings["flip"] = source.mirrored is not None
        failed = np.zeros(source.rows, bool) if source.failed is None else source.failed
        count_failures(run, int(failed.sum()))
        usable = source.take(np.flatnonzero(~failed)) if failed.any() else source
        vectors = to_numpy(usable.fused(run.context, euclidean=False).values, "the embeddings")
        vectors = vectors.astype(np.float64 if vectors.dtype == np.float64 else np.float32, copy=False)
        run.fingerprint(images=source.names or [str(source.rows)])
        run.contents += [vectors, failed]
        if self.missing == "skip" or not failed.any():
            return Rows(vectors, usable.names, np.zeros(len(vectors), bool))
        every_row = np.zeros((source.rows, vectors.shape[1]), vectors.dtype)
        every_row[~failed] = vectors
        return Rows(every_row, source.names, failed)


class Rows(NamedTuple):
    """The sum of each image's views. An image that `failed` has a row of zeros, and must match nothing."""

    vectors: NumpyArray
    names: list[str] | None
    failed: NumpyArray
