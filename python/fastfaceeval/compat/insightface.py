"""InsightFace's `verification` module, and the two functions of its IJB scripts."""

from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from ..arrays import Array, NumpyArray, contiguous, integers, to_numpy
from ..context import cpu_context
from ..errors import InputError
from ..metrics.api import pair_scores, pool_templates
from ..metrics.folds import ACCURACY_GRID, VAL_GRID
from .folds import Pairs, calculate_accuracy, calculate_val_far, halves

if TYPE_CHECKING:
    from .training import CallBackVerification, load_bin, test
else:
    # Loaded on first use, since they bring the imaging library with them.
    def __getattr__(name):
        if name not in ("CallBackVerification", "load_bin", "test"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import training

        return getattr(training, name)


__all__ = [
    "CallBackVerification",
    "calculate_accuracy",
    "calculate_roc",
    "calculate_val",
    "calculate_val_far",
    "evaluate",
    "image2template_feature",
    "load_bin",
    "test",
    "verification",
]


def evaluate(
    embeddings: Array, actual_issame: Array, nrof_folds: int = 10, pca: int = 0
) -> tuple[NumpyArray, NumpyArray, NumpyArray, float, float, float]:
    """Returns tpr, fpr, accuracy, val, val_std, far. Rows 2k and 2k + 1 are pair k; they are not normalised here."""
    sides = halves(embeddings)
    plain = Pairs.of(*sides, actual_issame, nrof_folds)
    fitted = Pairs.of(*sides, actual_issame, nrof_folds, pca=pca) if pca else plain
    return *fitted.roc(ACCURACY_GRID)[:3], *plain.val(VAL_GRID, 1e-3)


def calculate_roc(
    thresholds: Array, embeddings1: Array, embeddings2: Array, actual_issame: Array, nrof_folds: int = 10, pca: int = 0
) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
    return Pairs.of(embeddings1, embeddings2, actual_issame, nrof_folds, pca=pca).roc(thresholds)[:3]


def calculate_val(
    thresholds: Array,
    embeddings1: Array,
    embeddings2: Array,
    actual_issame: Array,
    far_target: float,
    nrof_folds: int = 10,
) -> tuple[float, float, float]:
    return Pairs.of(embeddings1, embeddings2, actual_issame, nrof_folds).val(thresholds, far_target)


def image2template_feature(
    img_feats: Array = None,
    templates: Array = None,
    medias: Array = None,
    choose_templates: Array = None,
    choose_ids: Array = None,
) -> tuple[NumpyArray, ...]:
    """Returns unit template vectors and their ids.

    As in the 1:N scripts, `choose_*` picks some and adds their subjects.
    """
    ids, pooled = pool_templates(img_feats, templates, medias)
    pooled = to_numpy(pooled, "templates").astype(np.float64)
    if choose_templates is None:
        return pooled, ids
    chosen, first = np.unique(integers(choose_templates, "choose_templates"), return_index=True)
    return pooled[_places(ids, chosen)], chosen, np.asarray(choose_ids)[first]


def verification(
    template_norm_feats: Array = None, unique_templates: Array = None, p1: Array = None, p2: Array = None
) -> NumpyArray:
    """Returns the score of each pair of template ids."""
    ids = integers(unique_templates, "unique_templates")
    scores = pair_scores(template_norm_feats, _places(ids, integers(p1, "p1")), _places(ids, integers(p2, "p2")))
    return to_numpy(scores, "scores").astype(np.float64)


def _places(ids: NumpyArray, wanted: NumpyArray) -> NumpyArray:
    places = np.empty(len(wanted), np.int32)
    _core.find_ids(cpu_context(), contiguous(ids, "int64"), contiguous(wanted, "int64"), places)
    if places.min(initial=0) < 0:
        raise InputError(f"template {wanted[places.argmin()]} has no images")
    return places if (np.diff(ids) > 0).all() else np.unique(ids, return_index=True)[1][places]
