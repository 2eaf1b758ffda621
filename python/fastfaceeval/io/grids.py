"""Rows of one width, kept as one list of cells. That is faster than making a list for each row."""

from collections.abc import Iterator, Sequence
from typing import overload

from .headers import Row

_END_OF_LINE = "\0"  # no text holds it


class Grid(Sequence[Row]):
    """Each row is followed by one cell that is no part of it."""

    def __init__(self, cells: list[str], width: int, starts: range) -> None:
        self.width = width
        self._cells = cells
        self._starts = starts

    def __len__(self) -> int:
        return len(self._starts)

    @overload
    def __getitem__(self, at: int) -> Row: ...
    @overload
    def __getitem__(self, at: slice) -> "Grid": ...
    def __getitem__(self, at: int | slice) -> "Row | Grid":
        if isinstance(at, slice):
            return Grid(self._cells, self.width, self._starts[at])
        start = self._starts[at]
        return self._cells[start : start + self.width]

    def __iter__(self) -> Iterator[Row]:
        return (self._cells[start : start + self.width] for start in self._starts)

    def column(self, at: int) -> list[str]:
        if at < 0 or self._starts.step < 0:
            return [row[at] for row in self]
        if at >= self.width:
            return [""] * len(self)
        first = self._starts.start + at
        return self._cells[first : first + len(self) * self._starts.step : self._starts.step]


def as_grid(lines: Sequence[str], separator: str | None) -> Grid | None:
    """Splits lines without quotes, if each has as many cells and ends with a filled one. None splits at blanks."""
    mark = separator or " "
    cells = f"{mark}{_END_OF_LINE}{mark}".join([*lines, ""]).split(separator)
    if separator:
        cells = list(map(str.strip, cells[:-1]))
    width = len(cells) // max(len(lines), 1) - 1
    if width < 1 or len(cells) != (width + 1) * len(lines) or cells[width :: width + 1] != [_END_OF_LINE] * len(lines):
        return None
    grid = Grid(cells, width, range(0, len(cells), width + 1))
    return None if "" in grid.column(width - 1) else grid
