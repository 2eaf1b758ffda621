"""Template pooling: many images of a person into one vector."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from ..arrays import Array, NumpyArray, Vectors, contiguous, empty, flat, integers
from ..context import Context
from ..errors import InputError
from ..stored import StoredMatrix


class Pooling(NamedTuple):
    """What happens to each image's embedding before pooling, in this order."""

    flip: bool
    normalize: bool
    detector_score: bool


def pool_variants(
    context: Context,
    plain: Vectors,
    mirrored: Vectors | None,
    templates: Array,
    media: Array,
    detector_scores: Array,
    variants: Sequence[Pooling],
) -> tuple[NumpyArray, Array]:
    """Pools in several ways from one pass over the rows: variants x templates x dimensions."""
    templates = contiguous(integers(templates, "templates"), "int64")
    media = np.zeros_like(templates) if media is None else contiguous(integers(media, "media"), "int64")
    if detector_scores is not None:
        detector_scores = contiguous(flat(detector_scores, "detector_scores"), "float32")
        if not (np.isfinite(detector_scores) & (detector_scores >= 0)).all():
            raise InputError("detector_scores must be finite and not negative")
    for name, values in (("templates", templates), ("media", media), ("detector_scores", detector_scores)):
        if values is not None and len(values) != plain.rows:
            raise InputError(f"{name} has {len(values)} entries but {plain.name} has {plain.rows} rows")
    with ExitStack() as stack:
        for view in (plain, mirrored if any(variant.flip for variant in variants) else None):
            if view and isinstance(view.values, StoredMatrix):
                stack.enter_context(view.values.streaming(context))
        return context.backend.pool_templates(
            context.during("Pooling templates"),
            plain,
            mirrored,
            templates,
            media,
            detector_scores,
            variants,
            lambda count: empty((len(variants), count, plain.dim), "float32", plain.values),
        )
