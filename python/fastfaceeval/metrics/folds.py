"""Cross-validated accuracy."""

import numpy as np

from ..arrays import NumpyArray

# j * 0.01 as in InsightFace, which is not j / 100 for 51 of the values.
INSIGHTFACE_GRID = np.arange(400) * 0.01


def fold_accuracies(
    distances: NumpyArray, genuine: NumpyArray, folds: NumpyArray, grid: NumpyArray
) -> tuple[NumpyArray, NumpyArray]:
    """Each fold's accuracy at the lowest threshold that does best on the other folds, and those thresholds.

    A pair is accepted if its distance is below the threshold. Folds are numbered from 0.
    """
    count, bins = int(folds.max()) + 1, len(grid) + 1
    cells = (folds * 2 + genuine) * bins + np.searchsorted(grid, distances, "right")
    accepted = np.bincount(cells, minlength=count * 2 * bins).reshape(count, 2, bins).cumsum(axis=2)
    correct = accepted[:, 1, :-1] + accepted[:, 0, -1:] - accepted[:, 0, :-1]
    chosen = np.argmax(correct.sum(axis=0) - correct, axis=1)
    return correct[np.arange(count), chosen] / accepted[:, :, -1].sum(axis=1), grid[chosen]
