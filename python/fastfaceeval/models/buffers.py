"""Memory for a network's input that is used again, since the system takes longer to map a batch than we to fill it."""

import weakref
from collections import deque
from math import prod

import numpy as np

from ..arrays import NumpyArray


class Buffers:
    """An array's memory is given out again only when nothing refers to it, so a model may keep its input."""

    def __init__(self) -> None:
        self._free = deque[NumpyArray]()

    def floats(self, shape: tuple[int, ...]) -> NumpyArray:
        count = prod(shape)
        try:
            memory = self._free.pop()
        except IndexError:
            memory = np.empty(count, np.float32)
        if len(memory) < count:
            memory = np.empty(count, np.float32)
        # Through a memoryview, so that every view refers to this array rather than to the memory's owner.
        lent = np.frombuffer(memory.data, np.float32, count)
        weakref.finalize(lent, _give_back, weakref.ref(self._free), memory)
        return lent.reshape(shape)


def _give_back(pool: "weakref.ref[deque[NumpyArray]]", memory: NumpyArray) -> None:
    """An input that outlives its run must not keep the other buffers alive."""
    if (free := pool()) is not None:
        free.append(memory)
