"""From a release's images and their embeddings to its templates."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, NumpyArray, Vectors, to_numpy
from ...context import Context
from ...engine.source import Source
from ...errors import InputError, missing_advice
from ...io.ijb import Images, Release
from ...metrics.similarity import FAILED_COSINE, score_pairs


class Templates(NamedTuple):
    """A release's ids, ascending. `slots` has each one's row among the pooled, or -1 if all its images failed."""

    ids: NumpyArray
    slots: NumpyArray

    @classmethod
    def of(cls, ids: NumpyArray, pooled_ids: NumpyArray) -> "Templates":
        return cls(ids, np.where(np.isin(ids, pooled_ids), np.searchsorted(pooled_ids, ids), -1).astype(np.int32))

    @property
    def usable(self) -> NumpyArray:
        return self.slots >= 0

    def score(self, context: Context, vectors: Vectors, left: NumpyArray, right: NumpyArray) -> Array:
        if len(self.slots) == vectors.rows:
            return score_pairs(context, vectors, left, right)
        left = self.slots[left]
        right = self.slots[right]
        scores = to_numpy(score_pairs(context, vectors, np.maximum(left, 0), np.maximum(right, 0)), "scores")
        return np.where((left < 0) | (right < 0), np.float32(FAILED_COSINE), scores)


def line_up(release: Release, images: Images, source: Source, may_lack: bool) -> tuple[Source, Images]:
    """Returns the usable embeddings, and the image of each. Rows stay in their file if all are used."""
    if source.names is None and source.rows != len(images.templates):
        raise InputError(
            f"{source.plain.name}: it has the shape {tuple(source.plain.values.shape)}, but "
            f"{release.paths['images']} needs ({len(images.templates)}, dimensions): a row for each image"
        )
    if source.names is None and source.failed is None:
        return source, images
    rows = np.arange(source.rows) if source.names is None else release.rows_of(images, source.names, source.plain.name)
    if rows.min() < 0 and (not may_lack or rows.max() < 0):
        raise InputError(
            f"{release.place_of_image(int(rows.argmin()))}: {source.plain.name} has no embedding of this name, "
            f"nor of {np.count_nonzero(rows < 0) - 1:,} others. If they had no face, {missing_advice()}"
        )
    usable = np.flatnonzero((rows >= 0) if source.failed is None else (rows >= 0) & ~source.failed[rows])
    usable = usable[np.argsort(rows[usable], kind="stable")]
    return source if len(usable) == source.rows else source.take(rows[usable]), images.take(usable)
