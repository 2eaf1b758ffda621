"""The public functions on vectors and scores. Each chooses a device, and hands its arrays to a kernel."""

import math
from numbers import Integral

import numpy as np

from ..arrays import Array, NumpyArray, as_vectors, empty, flat, joined, shape_of
from ..context import Context, Progress
from ..errors import InputError
from .devices import choose
from .pooling import Pooling, pool_variants
from .rates import lowest_accepted
from .roc import Roc, build_roc
from .search import ScoreMatrix
from .similarity import score_pairs


def pair_scores(
    embeddings: Array,
    left: Array,
    right: Array,
    *,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """Returns the float32 cosine of rows `left[i]` and `right[i]`, for every i.

    The pairs may be in any order and may repeat. Rows need not be of unit length.
    """
    context = choose(device, threads, progress, (embeddings, left, right))
    return score_pairs(context, as_vectors(embeddings, "embeddings", context), left, right)


def pool_templates(
    embeddings: Array,
    templates: Array,
    media: Array = None,
    *,
    mirrored: Array = None,
    normalize: bool = False,
    detector_scores: Array = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[NumpyArray, Array]:
    """Returns the distinct template ids, ascending, and a unit vector for each.

    A row has its `mirrored` row added, is scaled to unit length if `normalize`, and is multiplied by its
    detector score. Within a template, rows of one media id are averaged and the averages are summed.
    """
    context = choose(device, threads, progress, (embeddings,))
    ids, pooled = pool_variants(
        context,
        as_vectors(embeddings, "embeddings", context),
        None if mirrored is None else as_vectors(mirrored, "mirrored", context),
        templates,
        media,
        detector_scores,
        [Pooling(mirrored is not None, normalize, detector_scores is not None)],
    )
    return ids, pooled[0]


def roc(
    *,
    scores: Array = None,
    labels: Array = None,
    genuine: Array = None,
    impostor: Array = None,
    device: str = "auto",
    threads: int | None = None,
) -> Roc:
    """Returns the curve of `scores` with `labels` (1 genuine; 0 or -1 impostor), or of `genuine` and `impostor` scores.

    Higher scores mean more alike.
    """
    context = choose(device, threads, None, (scores, genuine, impostor))
    given = [array is not None for array in (scores, labels, genuine, impostor)]
    if given == [False, False, True, True]:
        genuine = flat(genuine, "genuine", context)
        impostor = flat(impostor, "impostor", context)
        scores = joined(genuine, impostor)
        labels = np.zeros(len(genuine) + len(impostor), np.int8)
        labels[: len(genuine)] = 1
    elif given != [True, True, False, False]:
        raise InputError("give either scores and labels, or genuine and impostor")
    return build_roc(context, scores, labels)


def _prepare_search(
    probes: Array, gallery: Array, device: str, threads: int | None, progress: Progress | None
) -> tuple[Context, ScoreMatrix]:
    probe_values = math.prod(shape_of(probes))
    gallery_values = math.prod(shape_of(gallery))
    products = probe_values * math.prod(shape_of(gallery)[:1])
    context = choose(
        device, threads, progress, (probes, gallery), products=products, values=probe_values + gallery_values
    )
    matrix = ScoreMatrix(as_vectors(probes, "probes", context), as_vectors(gallery, "gallery", context))
    return context.during("Searching"), matrix


def topk(
    probes: Array,
    gallery: Array,
    k: int,
    *,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[Array, Array]:
    """Returns each probe's `k` highest cosines and their gallery rows, best first. Ties go to the lower row."""
    context, matrix = _prepare_search(probes, gallery, device, threads, progress)
    if not isinstance(k, Integral) or not 1 <= k <= matrix.columns.rows:
        raise InputError(f"k must be a whole number from 1 to the gallery's {matrix.columns.rows} rows, not {k!r}")
    shape = (matrix.rows.rows, int(k))
    inputs = (matrix.rows.values, matrix.columns.values)
    scores = empty(shape, "float32", *inputs)
    indices = empty(shape, "int64", *inputs)
    context.backend.top_k(context, matrix, int(k), scores, indices)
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
    """Returns every pair whose cosine is at or above the threshold, as `(offsets, scores, indices)`.

    Probe i's matches are `offsets[i]:offsets[i + 1]`, best first. More than `max_results` is an error.
    """
    context, matrix = _prepare_search(probes, gallery, device, threads, progress)
    cutoff = float(lowest_accepted(threshold, np.dtype(np.float32)))
    rows, indices, scores = context.backend.pairs_in_range(context, matrix, cutoff, int(min(max_results, 1 << 62)))
    return np.searchsorted(rows, np.arange(matrix.rows.rows + 1)), scores, indices
