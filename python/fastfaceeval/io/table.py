"""Large text tables of numbers, parsed natively."""

import os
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
        with open_input(self.path) as file:
            size = os.fstat(file.fileno()).st_size
            return f"{self.path}, line {_core.line_of_row(Context(1), self, file.fileno(), size, int(row))}"
