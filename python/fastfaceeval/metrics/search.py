"""The cells that an exact search looks at, and its best ones."""

from dataclasses import dataclass

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context

FARTHEST = 1e16  # no two usable vectors lie further apart


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """The cells of a score matrix that a search looks at. With labels (int32), those of impostor pairs."""

    rows: Vectors
    columns: Vectors
    upper_triangle: bool = False
    row_labels: NumpyArray | None = None
    column_labels: NumpyArray | None = None
    euclidean: bool = False  # a score is then a negated distance, and not a cosine
    prepared: object = None  # what the back end's `prepare_columns` made of the columns

    @property
    def score_range(self) -> tuple[float, float]:
        return (-FARTHEST, 0.0) if self.euclidean else (-1.0, 1.0)


def nearest(context: Context, matrix: ScoreMatrix, k: int) -> tuple[NumpyArray, NumpyArray]:
    """Returns each row's k best scores and their columns, on the host."""
    shape = matrix.rows.rows, k
    scores = np.empty(shape, np.float32)
    columns = np.empty(shape, np.int64)
    context.backend.top_k(context, matrix, k, scores, columns)
    return scores, columns
