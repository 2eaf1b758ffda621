"""A set of embeddings as the search protocols take it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import NumpyArray, Vectors, as_vectors, contiguous, gpu_of
from ..context import Context
from ..io.embeddings import Embeddings
from ..metrics.similarity import check_rows


@dataclass(frozen=True)
class Faces:
    vectors: Vectors
    names: list[str] | None
    flipped: bool

    @classmethod
    def of(cls, context: Context, source: Embeddings, flip: bool) -> "Faces":
        """Without mirrored views the rows stay where they are, on disk if they are memory-mapped."""
        views = [as_vectors(view, "", context) for view in (source.plain, source.mirrored if flip else None) if view]
        for view in views:
            check_rows(context, view)
        if len(views) == 1:
            return cls(views[0], source.names, False)
        plain, mirrored = (view.values for view in views)
        if gpu_of(plain) is None:
            summed = np.add(plain, mirrored, dtype=np.float32)
        else:
            summed = contiguous(plain, "float32") + contiguous(mirrored, "float32")
        vectors = Vectors(summed, f"{source.plain.name} plus its mirrored view")
        check_rows(context, vectors)
        return cls(vectors, source.names, True)

    def part(self, first: int, last: int | None = None) -> Vectors:
        return Vectors(self.vectors.values[first:last], self.vectors.name)

    def names_of(self, rows: NumpyArray) -> list[Any]:
        return [row if self.names is None else self.names[row] for row in rows.tolist()]
