"""Winograd's minimal filtering: a tile of a 3 x 3 convolution's output, from far fewer products.

A tile of m x m outputs needs (m + 2)^2 inputs. Both they and the kernel are evaluated at m + 2 points on each axis,
where the convolution is one product for each point, and the outputs are interpolated from those.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray

# Beside infinity. Larger tiles need points that lose a further digit of float32.
_POINTS = {4: (0, 1, -1, 0.5, -2), 5: (0, 1, -1, 0.5, -2, -0.5)}


class Transforms(NamedTuple):
    """Each is a matrix for one axis of a square."""

    inputs: NumpyArray
    kernel: NumpyArray
    outputs: NumpyArray


def tile_side(height: int, width: int) -> int:
    """Returns the side that needs the fewest products; of two, the smaller."""
    return min(_POINTS, key=lambda side: math.ceil(height / side) * math.ceil(width / side) * (side + 2) ** 2)


@functools.cache
def transforms(side: int) -> Transforms:
    def evaluation(terms: int) -> NumpyArray:
        return np.vstack([np.vander(np.array(_POINTS[side], float), terms, increasing=True), np.eye(terms)[-1]])

    return Transforms(np.linalg.inv(evaluation(side + 2)).T, evaluation(3), evaluation(side).T)


def transformed_kernel(kernel: NumpyArray, side: int) -> NumpyArray:
    """Turns outputs x inputs x 3 x 3 into points x outputs x inputs."""
    on_one_axis = transforms(side).kernel
    on_both = np.kron(on_one_axis, on_one_axis).astype(np.float32)
    return np.asarray(on_both @ kernel.reshape(-1, 9).T).reshape(-1, *kernel.shape[:2])


def tiled_places(shape: tuple[int, ...], side: int) -> NumpyArray:
    """Returns each pixel's place, where places go by the position in a tile and then by the tile."""
    height, width = shape
    across = math.ceil(width / side)
    tiles = math.ceil(height / side) * across
    rows, columns = np.indices((height, width))
    return np.asarray((rows % side * side + columns % side) * tiles + rows // side * across + columns // side)


def windows(places: NumpyArray, outside: int, side: int) -> NumpyArray:
    """Returns the places of each tile's inputs, as positions x tiles. Those beyond the map are `outside`."""
    margins = [(1, 1 + -length % side) for length in places.shape]
    padded = np.pad(places, margins, constant_values=outside)
    tiles = np.lib.stride_tricks.sliding_window_view(padded, (side + 2, side + 2))[::side, ::side]
    return tiles.reshape(-1, (side + 2) ** 2).T
