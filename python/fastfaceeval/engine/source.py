"""The one way in which a protocol gets its embeddings, whether they are stored or come from a model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import NumpyArray, Vectors, as_vectors, contiguous, gpu_of, unusable_rows
from ..context import Context
from ..errors import InputError, missing_advice, spell
from ..io.embeddings import Embeddings, indexable, load_embeddings
from ..metrics.similarity import check_rows
from .run import Run

if TYPE_CHECKING:
    from ..io.image_sets import ImageSet
    from .inference import Inference

NO_FLIP_NOTE = "There are no mirrored embeddings (embs_f), so there is no flip; most papers use one."
MISSING = ("reject", "skip")
METRICS = ("cosine", "euclidean")


@dataclass(frozen=True, eq=False)
class Source(Embeddings):
    """Embeddings under a run's options. `failed` is None if every row is usable, and `mirrored` if there is no flip."""

    def take(self, rows: NumpyArray) -> "Source":
        """Returns a copy of these rows, in memory."""
        plain, *mirrored = (Vectors(indexable(view)[rows], view.name) for view in (self.plain, self.mirrored) if view)
        failed = None if self.failed is None else self.failed[rows]
        return replace(
            self,
            plain=plain,
            mirrored=mirrored[0] if mirrored else None,
            names=self.names and [self.names[row] for row in rows.tolist()],
            failed=failed if failed is not None and failed.any() else None,
        )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Adds the image's name and the way out to a kernel's refusal of a row."""
        try:
            yield
        except InputError as error:
            views = [
                view for view in (self.plain, self.mirrored) if view and str(error).startswith(f"{view.name}: row")
            ]
            if not views or not (unusable := unusable_rows(indexable(views[0]))).any():
                raise
            named = f"That of {self.names[int(unusable.argmax())]!r} is unusable. " if self.names else ""
            raise InputError(f"{error}. {named}If such rows had no face, {missing_advice()}") from None

    def fused(self, context: Context, euclidean: bool) -> Vectors:
        """Returns checked rows: the sum of the views, or for distances their mean. One view stays where it is."""
        views = [as_vectors(view, "", context) for view in (self.plain, self.mirrored) if view]
        with self.explaining():
            for view in views:
                check_rows(context, view)
        if len(views) == 1:
            return views[0]
        plain, mirrored = (view.values for view in views)
        if gpu_of(plain) is None:
            summed = np.add(plain, mirrored, dtype=np.float32)
        else:
            summed = contiguous(plain, "float32") + contiguous(mirrored, "float32")
        if euclidean:
            summed *= 0.5
        vectors = Vectors(summed, f"{self.plain.name} plus its mirrored view")
        check_rows(context, vectors)
        return vectors


class Sources:
    """Opens a run's sets of embeddings under its settings. With a model, each input is images instead."""

    def __init__(self, run: Run, inference: "Inference | None") -> None:
        self.run = run
        self.inference = inference
        self.flip: bool = run.settings.get("flip", True)
        self.layout: str = "single" if inference else run.settings.get("layout", "auto")
        self.missing: str | None = run.settings.get("missing")
        self.euclidean: bool = run.settings.get("metric") == "euclidean"
        self.images: ImageSet | None = None  # that `open` has embedded

    def open(self, images: "Callable[[], ImageSet]") -> Source:
        """Reads the run's `embeddings`; or, with a model, embeds the images."""
        if self.inference is not None:
            self.images = self.inference.attach_landmarks(images())
            return self.embed_images(self.images, "images")
        with self.run.stage("read"):
            return self.apply_settings(load_embeddings(self.run.input("embeddings"), self.layout))

    def embed_images(self, images: "ImageSet", role: str) -> Source:
        """Embeds images that already have any landmarks."""
        assert self.inference
        self.run.inputs.check_columns_used()
        found = load_embeddings(self.inference.embed(images, role), "single")
        return self.apply_settings(replace(found, names=images.listed_names(), model="this run's"))

    def apply_settings(self, found: Embeddings) -> Source:
        self.run.model_facts["dimensions"] = found.plain.dim
        mirrored = found.mirrored if self.flip else None
        failed = np.zeros(found.rows, bool) if found.failed is None else found.failed
        for view in (found.plain, mirrored) if self.missing else ():
            failed = failed if view is None else failed | unusable_rows(indexable(view))
        if len(failed) and failed.all():
            raise InputError(f"{found.input}: no image has a usable embedding")
        return replace(Source(**vars(found)), mirrored=mirrored, failed=failed if failed.any() else None)


def check_comparable(sources: Sequence[Source]) -> None:
    """Refuses sets whose rows cannot be compared with each other."""
    names = ", ".join(source.input.option for source in sources)
    if len(set(dims := [source.plain.dim for source in sources])) > 1:
        raise InputError(f"{names} differ in dimensions: {', '.join(map(str, dims))}")
    if len({source.mirrored is None for source in sources}) > 1:
        raise InputError(
            f"only some of the sets have mirrored embeddings (embs_f); add the rest, or use {spell('flip', False)}"
        )


def count_failures(run: Run, failures: int, note: str = "") -> None:
    """Counts the images that have no embedding, and says what became of them."""
    if not failures:
        return
    skipped = run.settings.get("missing") == "skip"
    fate = "were left out" if skipped else "match nothing, so their genuine pairs are false rejects"
    run.counts["failures_to_acquire"] = failures
    run.note(note or f"{failures:,} images are failures to acquire, and {fate}.")
