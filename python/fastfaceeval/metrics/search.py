"""Exact search by cosine."""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from ..arrays import Array, NumpyArray, Vectors, as_vectors, empty, shape_of
from ..context import Context, Progress
from ..errors import InputError
from .devices import choose
from .rates import lowest_accepted

FARTHEST = 1e16  # no two usable vectors lie further apart


@dataclass(frozen=True)
class Comparison:
    """The cells of a score matrix that a search looks at. With labels (int32), those of impostor pairs."""

    rows: Vectors
    columns: Vectors
    upper_triangle: bool = False
    row_labels: NumpyArray | None = None
    column_labels: NumpyArray | None = None
    euclidean: bool = False  # a score is then a negated distance, and not a cosine

    @property
    def score_range(self) -> tuple[float, float]:
        return (-FARTHEST, 0.0) if self.euclidean else (-1.0, 1.0)


def nearest(context: Context, comparison: Comparison, k: int) -> tuple[NumpyArray, NumpyArray]:
    """Each row's k best scores and their columns, on the host."""
    shape = comparison.rows.rows, k
    scores = np.empty(shape, np.float32)
    columns = np.empty(shape, np.int64)
    context.backend.top_k(context, comparison, k, scores, columns)
    return scores, columns


def _compare(
    probes: Array, gallery: Array, device: str, threads: int | None, progress: Progress | None
) -> tuple[Context, Comparison]:
    probe_values = math.prod(shape_of(probes))
    gallery_values = math.prod(shape_of(gallery))
    products = probe_values * math.prod(shape_of(gallery)[:1])
    context = choose(
        device, threads, progress, (probes, gallery), products=products, values=probe_values + gallery_values
    )
    comparison = Comparison(as_vectors(probes, "probes", context), as_vectors(gallery, "gallery", context))
    return context.during("Searching"), comparison


def topk(
    probes: Array,
    gallery: Array,
    k: int,
    *,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[Array, Array]:
    """Each probe's `k` highest cosines and their gallery rows, best first. Ties go to the lower row."""
    context, comparison = _compare(probes, gallery, device, threads, progress)
    if not isinstance(k, Integral) or not 1 <= k <= comparison.columns.rows:
        raise InputError(f"k must be a whole number from 1 to the gallery's {comparison.columns.rows} rows, not {k!r}")
    shape = (comparison.rows.rows, int(k))
    inputs = (comparison.rows.values, comparison.columns.values)
    scores = empty(shape, "float32", *inputs)
    indices = empty(shape, "int64", *inputs)
    context.backend.top_k(context, comparison, int(k), scores, indices)
    return scores, indices


def range_search(
    probes: Array,
    gallery: Array,
    threshold: float,
    *,
    max_results: int = 50_000_000,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
    """Every pair whose cosine is at or above the threshold, as `(offsets, scores, indices)`.

    Probe i's matches are `offsets[i]:offsets[i + 1]`, best first. More than `max_results` is an error.
    """
    context, comparison = _compare(probes, gallery, device, threads, progress)
    cutoff = float(lowest_accepted(threshold, np.dtype(np.float32)))
    rows, indices, scores = context.backend.pairs_in_range(context, comparison, cutoff, int(min(max_results, 1 << 62)))
    return np.searchsorted(rows, np.arange(comparison.rows.rows + 1)), scores, indices
