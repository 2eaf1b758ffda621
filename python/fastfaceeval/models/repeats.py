"""Which images of a run are equal."""

from array import array
from collections.abc import Iterator

from .photos import KEY_BYTES, Photo

_EMPTY = -1


class Repeats:
    """A hash table of the rows by their digests, at 28 bytes a row. A dict would take five times as much."""

    def __init__(self, rows: int) -> None:
        self.distinct = 0
        self._keys = bytearray(KEY_BYTES * rows)
        self._slots = array("i", [_EMPTY]) * (2 * rows + 1)
        self._firsts = array("i", [_EMPTY]) * rows

    def new_among(self, photos: list[Photo]) -> list[Photo]:
        """Enters the photos, and returns those whose keys no earlier one has."""
        keys = self._keys
        slots = self._slots
        new = []
        for photo in photos:
            key = photo.key
            slot = hash(key) % len(slots)
            while (first := slots[slot]) != _EMPTY and not keys.startswith(key, KEY_BYTES * first):
                slot = (slot + 1) % len(slots)
            row = photo.row
            if first == _EMPTY:
                slots[slot] = row
                keys[KEY_BYTES * row : KEY_BYTES * (row + 1)] = key
                new.append(photo)
            else:
                self._firsts[row] = first
        self.distinct += len(new)
        return new

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """Returns each repeat's row, and that of the image that it repeats."""
        return ((row, first) for row, first in enumerate(self._firsts) if first != _EMPTY)
