"""What _core and _cuda both provide. It exists for the type checker only."""

from collections.abc import Callable, Sequence
from typing import Protocol

from .arrays import Array, NumpyArray, Vectors
from .context import Context
from .metrics.box_batch import BoxBatch
from .metrics.search import ScoreMatrix

class Backend(Protocol):
    def pair_scores(self, context: Context, vectors: Vectors, left: Array, right: Array, out: Array, /) -> None: ...
    def pool_templates(
        self,
        context: Context,
        plain: Vectors,
        mirrored: Vectors | None,
        templates: NumpyArray,
        media: NumpyArray,
        detector_scores: NumpyArray | None,
        variants: Sequence[tuple[bool, bool, bool]],
        allocate: Callable[[int], Array],
        /,
    ) -> tuple[NumpyArray, Array]: ...
    def prepare_columns(self, context: Context, columns: Vectors, /) -> object: ...
    def top_k(self, context: Context, matrix: ScoreMatrix, k: int, scores: Array, indices: Array, /) -> None: ...
    def pairs_in_range(
        self, context: Context, matrix: ScoreMatrix, threshold: float, most: int, /
    ) -> tuple[NumpyArray, NumpyArray, NumpyArray]: ...
    def best_pairs(
        self, context: Context, matrix: ScoreMatrix, count: int, floor: float, /
    ) -> tuple[NumpyArray, NumpyArray, NumpyArray]: ...
    def count_scores(self, context: Context, matrix: ScoreMatrix, thresholds: NumpyArray, out: Array, /) -> None: ...
    def rank_mates(
        self,
        context: Context,
        matrix: ScoreMatrix,
        offsets: NumpyArray,
        mate_scores: Array,
        mates: Array,
        ahead: Array,
        best: Array,
        /,
    ) -> None: ...
    def box_iou(self, context: Context, batch: BoxBatch, out: Array, /) -> None: ...
    def best_boxes(self, context: Context, batch: BoxBatch, best: Array, overlaps: Array, /) -> None: ...
