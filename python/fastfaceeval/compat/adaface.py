"""The evaluator of AdaFace (`evaluate_utils`), TreB1eN (`verifacation`) and face.evoLVe."""

from ..arrays import Array, NumpyArray
from ..metrics.folds import ACCURACY_GRID
from .adaface_data import get_val_data, get_val_pair, make_memmap, read_memmap
from .folds import Pairs, calculate_accuracy, calculate_val_far, halves
from .insightface import calculate_val

__all__ = [
    "calculate_accuracy",
    "calculate_roc",
    "calculate_val",
    "calculate_val_far",
    "evaluate",
    "get_val_data",
    "get_val_pair",
    "make_memmap",
    "read_memmap",
]


def evaluate(embeddings: Array, actual_issame: Array, nrof_folds: int = 10, pca: int = 0) -> tuple[NumpyArray, ...]:
    """Returns tpr, fpr, accuracy, best_thresholds."""
    return calculate_roc(ACCURACY_GRID, *halves(embeddings), actual_issame, nrof_folds, pca)


def calculate_roc(
    thresholds: Array, embeddings1: Array, embeddings2: Array, actual_issame: Array, nrof_folds: int = 10, pca: int = 0
) -> tuple[NumpyArray, ...]:
    return Pairs.of(embeddings1, embeddings2, actual_issame, nrof_folds, pca=pca).roc(thresholds)
