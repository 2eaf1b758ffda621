"""The public searches: of a gallery as it is, or of one that is prepared once for many calls."""

import math
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from ..arrays import Array, NumpyArray, Vectors, as_vectors, copied, empty, gpu_of, numeric, shape_of
from ..context import Context, Progress
from ..errors import InputError
from .devices import choose
from .rates import lowest_accepted
from .search import ScoreMatrix

MOST_RESULTS = 50_000_000


class _Search(NamedTuple):
    context: Context
    matrix: ScoreMatrix
    is_single: bool  # the probes were one vector, and not a matrix

    @classmethod
    def of(cls, context: Context, probes: Array, columns: Vectors, prepared: object = None) -> "_Search":
        probes = numeric(probes, "probes", context)
        is_single = probes.ndim == 1
        rows = as_vectors(probes[None] if is_single else probes, "probes", context)
        return cls(context.during("Searching"), ScoreMatrix(rows, columns, prepared=prepared), is_single)

    def topk(self, k: int) -> tuple[Array, Array]:
        matrix = self.matrix
        if not isinstance(k, Integral) or not 1 <= k <= matrix.columns.rows:
            raise InputError(f"k must be a whole number from 1 to the gallery's {matrix.columns.rows} rows, not {k!r}")
        shape = (int(k),) if self.is_single else (matrix.rows.rows, int(k))
        inputs = (matrix.rows.values, matrix.columns.values)
        scores = empty(shape, "float32", *inputs)
        indices = empty(shape, "int64", *inputs)
        self.context.backend.top_k(self.context, matrix, int(k), scores, indices)
        return scores, indices

    def in_range(self, threshold: float, max_results: int) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
        cutoff = float(lowest_accepted(threshold, np.dtype(np.float32)))
        most = int(min(max_results, 1 << 62))
        rows, indices, scores = self.context.backend.pairs_in_range(self.context, self.matrix, cutoff, most)
        return np.searchsorted(rows, np.arange(self.matrix.rows.rows + 1)), scores, indices


def _search_once(probes: Array, gallery: Array, device: str, threads: int | None, progress: Progress | None) -> _Search:
    if isinstance(gallery, Gallery):
        raise InputError("a Gallery is searched by its own methods, as in gallery.topk(probes, k)")
    probe_values = math.prod(shape_of(probes))
    gallery_values = math.prod(shape_of(gallery))
    products = probe_values * math.prod(shape_of(gallery)[:1])
    context = choose(
        device, threads, progress, (probes, gallery), products=products, values=probe_values + gallery_values
    )
    return _Search.of(context, probes, as_vectors(gallery, "gallery", context))


def topk(
    probes: Array,
    gallery: Array,
    k: int,
    *,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[Array, Array]:
    """Returns each probe's `k` highest cosines and their gallery rows, best first. Ties go to the lower row.

    A single vector as `probes` gives two vectors of length `k`.
    """
    return _search_once(probes, gallery, device, threads, progress).topk(k)


def range_search(
    probes: Array,
    gallery: Array,
    threshold: float,
    *,
    max_results: int = MOST_RESULTS,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
    """Returns every pair whose cosine is at or above the threshold, as `(offsets, scores, indices)`.

    Probe i's matches are `offsets[i]:offsets[i + 1]`, best first. More than `max_results` is an error.
    """
    return _search_once(probes, gallery, device, threads, progress).in_range(threshold, max_results)


class Gallery:
    """Embeddings that are checked, measured and quantised once, so that a search reads one byte of each value.

    It gives the same bits as `topk` and `range_search`, and several threads may search it at once. `auto` leaves the
    embeddings where they are, and `device="cuda"` keeps them on the card. Without `copy` they must never change.
    """

    def __init__(
        self,
        embeddings: Array,
        *,
        copy: bool = True,
        device: str = "auto",
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        context = choose(device, threads, progress, (embeddings,))
        columns = as_vectors(embeddings, "gallery", context)
        is_uploaded = context.gpu >= 0 and gpu_of(columns.values) is None
        if copy and not is_uploaded:
            columns = replace(columns, values=copied(columns.values))
        self._columns = columns
        self._prepared = context.backend.prepare_columns(context.during("Preparing"), columns)
        self._context = context

    def __len__(self) -> int:
        return self._columns.rows

    def __repr__(self) -> str:
        return f"<Gallery of {len(self):,} x {self._columns.dim} on {self.device}>"

    @property
    def device(self) -> str:
        return self._context.device

    def topk(self, probes: Array, k: int) -> tuple[Array, Array]:
        """Returns each probe's `k` highest cosines and their rows, as `fastfaceeval.topk` does."""
        return self._search(probes).topk(k)

    def range_search(
        self, probes: Array, threshold: float, *, max_results: int = MOST_RESULTS
    ) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
        """Returns every pair at or above the threshold, as `fastfaceeval.range_search` does."""
        return self._search(probes).in_range(threshold, max_results)

    def _search(self, probes: Array) -> _Search:
        return _Search.of(self._context, probes, self._columns, self._prepared)
