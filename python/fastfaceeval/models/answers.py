"""Sorts a network's outputs into the embeddings and any further values, such as a quality or a length."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell
from .network import Outputs

MOST_DIMENSIONS = 65536
MOST_EXTRA_VALUES = 1024  # for an image; what has more is a feature map, or the scores of the training classes


class Answer(NamedTuple):
    """Each array has a row of float32 for each input."""

    vectors: NumpyArray
    extras: dict[str, NumpyArray]

    @property
    def widths(self) -> dict[str, int]:
        return {name: values.shape[1] for name, values in self.extras.items()}

    def take(self, rows: slice) -> "Answer":
        return Answer(self.vectors[rows], {name: values[rows] for name, values in self.extras.items()})

    def extras_like(self, earlier: dict[str, int]) -> dict[str, NumpyArray]:
        """Returns those that earlier batches had. Any other output is only by chance as long as this batch."""
        if not earlier.items() <= self.widths.items():
            raise InputError(f"the model's further outputs had the widths {earlier}, and then {self.widths}")
        return {name: self.extras[name] for name in earlier}

    @classmethod
    def joined(cls, parts: Sequence["Answer"]) -> "Answer":
        if len(parts) == 1:
            return parts[0]
        widths = parts[0].widths
        for part in parts[1:]:
            check_same_width(parts[0].vectors.shape[1], part.vectors.shape[1])
        listed = [part.extras_like(widths) for part in parts]
        extras = {name: np.concatenate([one[name] for one in listed]) for name in widths}
        return cls(np.concatenate([part.vectors for part in parts]), extras)


def check_same_width(earlier: int, later: int) -> None:
    if earlier != later:
        raise InputError(f"the model gave outputs of {earlier} dimensions, and then of {later}")


def answer_among(outputs: Outputs, count: int, wanted: int | None, name: str) -> Answer:
    """`wanted` is the place of the embeddings among the outputs, where the user has chosen it."""
    arrays = list(outputs.values())
    fitting = [
        at
        for at, one in enumerate(arrays)
        if one.ndim > 1 and len(one) == count and 2 < one.size // count == max(one.shape[1:]) <= MOST_DIMENSIONS
    ]
    chosen = fitting if wanted is None else [at for at in fitting if at == wanted]
    if len(chosen) != 1:
        choice = spell("output", ..., of="Recogniser")
        advice = f"choose one with {choice}, counted from 0" if fitting else f"expected ({count}, dimensions)"
        shapes = ", ".join(str(one.shape) for one in arrays) or "none"
        raise InputError(f"{name}: for {count} images it gives outputs of the shapes {shapes}; {advice}")
    rows = {
        key: _as_rows(one, count)
        for at, (key, one) in enumerate(outputs.items())
        if at == chosen[0] or (one.shape[:1] == (count,) and 0 < one.size <= count * MOST_EXTRA_VALUES)
    }
    vectors = rows.pop(list(outputs)[chosen[0]])
    return Answer(vectors, {re.sub(r"\W+", "_", key).strip("_"): values for key, values in rows.items()})


def _as_rows(output: NumpyArray, count: int) -> NumpyArray:
    """Returns a copy, since a model may write each answer to the same memory."""
    rows = output.reshape(count, -1)
    if rows.dtype == np.float32:
        return rows.copy()
    with np.errstate(all="ignore"):
        return rows.astype(np.float32)
