"""What is declared of a family of detectors, and the arithmetic that their outputs share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray
from .framing import Framing

MOST_CANDIDATES = 100_000


class Outputs(NamedTuple):
    """A graph's outputs for one frame of this size, without the batch's axis."""

    named: Mapping[str, NumpyArray]
    width: int
    height: int
    metadata: Mapping[str, str]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [one.shape for one in self.named.values()]

    def with_columns(self, columns: int) -> list[NumpyArray]:
        """Returns the matrices of this width, longest first. Exporters name and order them differently."""
        matrices = (one for one in self.named.values() if one.shape[1:] == (columns,))
        return sorted(matrices, key=len, reverse=True)

    def grid(self, stride: int) -> tuple[int, int]:
        """Returns the number of cells down and across."""
        return -(-self.height // stride), -(-self.width // stride)

    def cells(self, strides: Iterable[int]) -> int:
        return sum(down * across for down, across in map(self.grid, strides))


class Decoder(NamedTuple):
    """`rows` gives x1, y1, x2, y2, score and any points, in the frame, for at least all that reach a score."""

    rows: Callable[[Outputs, float], Iterable[NumpyArray]]
    unit: int = 32  # a frame's sides are multiples of this
    is_suppressed: bool = False  # the graph has removed the overlaps


class Limits(NamedTuple):
    """The least score, the most overlap, and the most boxes before and after overlaps are removed."""

    score: float
    overlap: float | None
    candidates: int = MOST_CANDIDATES
    faces: int = MOST_CANDIDATES


@dataclass(frozen=True)
class Family:
    """`decoder_for` is shown the outputs for a blank frame, and returns None if they are another family's.

    `benchmarking` has the limits of its authors' own script for WIDER FACE.
    """

    name: str
    decoder_for: Callable[[Outputs], Decoder | None]
    colour: str
    mean: Sequence[float]
    std: float
    framing: Framing
    benchmarking: Limits
    aligning: Limits
    plus_one: bool = False  # a box's side counts both of its end pixels
    ignores_declared_size: bool = False  # its authors run it at each photo's size, whatever an export declares


def passing(scores: NumpyArray, least: float) -> NumpyArray:
    """Returns the places that reach the score. NaN passes, to be reported."""
    return np.flatnonzero(~(scores < least))


def passing_cells(
    scores: NumpyArray, least: float, grid: tuple[int, int], anchors: int = 1
) -> tuple[NumpyArray, NumpyArray]:
    """Also returns the column and row of each place's cell."""
    down, across = grid
    places = passing(scores.reshape(down * across * anchors), least)
    return places, np.stack(np.divmod(places // anchors, across)[::-1], axis=1).astype(np.float32)


def corners(centres: NumpyArray, sides: NumpyArray) -> NumpyArray:
    return np.hstack([centres - sides / 2, centres + sides / 2])


def sigmoid(values: NumpyArray) -> NumpyArray:
    return np.asarray(1 / (1 + np.exp(-values)))
