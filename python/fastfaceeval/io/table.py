"""Large text tables of numbers, parsed natively."""

import functools
import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from .files import open_input

Kind = Literal["skip", "name", "text", "score", "integer", "real", "label", "key"]


@dataclass(frozen=True, eq=False)
class Table:
    """`columns` are titles, for messages, with their kinds (see csrc/cpu/table.hpp)."""

    path: Path
    columns: list[tuple[str, Kind]]
    more_columns: bool = False
    keys: NumpyArray = field(default_factory=lambda: np.zeros(0, np.int64))
    unknown_key: str = ""
    start: int = -1  # the byte where the rows begin, if the caller has read the header,
    separator: str = " "  # and then their separator

    def read(self, context: Context) -> list[NumpyArray]:
        """An array for each column that is not skipped."""
        with open_input(self.path) as file:
            size = os.fstat(file.fileno()).st_size
            columns = _core.parse_table(context.during(f"Reading {self.path.name}"), self, file.fileno(), size)
        if len(columns[0]) == 0:
            raise InputError(f"{self.path}: it has no rows of {', '.join(title for title, _ in self.columns)}")
        return columns

    def place(self, row: int) -> str:
        """The file and line of a row, for a message."""
        return f"{self.path}, line {self._line_of(row)}"

    def _line_of(self, row: int) -> int:
        with open_input(self.path) as file:
            return _core.line_of_row(Context(1), self, file.fileno(), os.fstat(file.fileno()).st_size, int(row))

    def lines(self, rows: Iterable[int]) -> dict[int, tuple[int, str]]:
        """The number and text of each row's line."""
        wanted, found, passed = sorted(set(rows)), {}, 0
        # Finding a line takes a pass over the file, but where two rows lie equally far from theirs, so do all between.
        skipped = functools.cache(lambda at: self._line_of(wanted[at]) - wanted[at])

        def offsets(low: int, high: int) -> list[int]:
            if skipped(low) == skipped(high):
                return [skipped(low)] * (high - low + 1)
            return offsets(low, (low + high) // 2) + offsets((low + high) // 2 + 1, high)

        with open(self.path, encoding="utf-8-sig", errors="replace") as file:
            for row, offset in zip(wanted, offsets(0, len(wanted) - 1) if wanted else (), strict=True):
                found[row] = row + offset, next(itertools.islice(file, row + offset - 1 - passed, None), "").strip("\n")
                passed = row + offset
        return found
