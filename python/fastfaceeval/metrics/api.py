"""The public functions on vectors and scores. Each chooses a device, and hands its arrays to a kernel."""

import numpy as np

from ..arrays import Array, NumpyArray, as_vectors, flat, joined
from ..context import Progress
from ..errors import InputError
from .devices import choose
from .pooling import Pooling, pool_variants
from .roc import Roc, build_roc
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
