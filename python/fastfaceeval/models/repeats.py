"""Which images of a run are equal."""

from array import array
from collections.abc import Iterator

from .photos import KEY_BYTES

_EMPTY = -1


class Repeats:
    """A hash table of the rows by their digests, at 28 bytes a row. A dict would take five times as much."""

    def __init__(self, rows: int) -> None:
        self.distinct = 0
        self._keys = bytearray(KEY_BYTES * rows)
        self._slots = array("i", [_EMPTY]) * (2 * rows + 1)
        self._firsts = array("i", [_EMPTY]) * rows

    def is_repeat(self, key: bytes, row: int) -> bool:
        """Enters a row, and returns whether one that was entered before has its key."""
        slot = hash(key) % len(self._slots)
        while (first := self._slots[slot]) != _EMPTY:
            if self._keys.startswith(key, KEY_BYTES * first):
                self._firsts[row] = first
                return True
            slot = (slot + 1) % len(self._slots)
        self._slots[slot] = row
        self._keys[KEY_BYTES * row : KEY_BYTES * (row + 1)] = key
        self.distinct += 1
        return False

    def is_first(self, row: int) -> bool:
        return self._firsts[row] == _EMPTY

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """Returns each repeat's row, and that of the image that it repeats."""
        return ((row, first) for row, first in enumerate(self._firsts) if first != _EMPTY)
