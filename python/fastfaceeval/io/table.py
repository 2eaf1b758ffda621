"""Text tables with millions of rows. `sheets.py` reads their layout from a sample, and the native parser the rest."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from .cells import plain_title
from .columns import Input
from .sheets import Sheet, sample_sheet, split_lines
from .text import open_as_utf8

Kind = Literal["skip", "name", "text", "category", "optional", "score", "integer", "real", "label", "key"]
Column = tuple[str, Kind]
SKIPPED: Column = ("other", "skip")


@dataclass(frozen=True, eq=False)
class Table:
    """`columns` has a role and a kind for every field of a row; csrc/cpu/table.hpp explains the kinds."""

    path: Path
    columns: list[Column]
    start: int
    separator: str
    keys: NumpyArray = field(default_factory=lambda: np.zeros(0, np.int64))
    unknown_key: str = ""
    spellings: dict[str, dict[int, str]] = field(default_factory=dict)  # `read` fills it for each category

    @classmethod
    def of(cls, sheet: Sheet, columns: Mapping[int, Column]) -> "Table":
        """Reads the given columns of the file that the sheet is a sample of."""
        assert sheet.start is not None
        lengths = [len(row) for row in sheet.rows]
        usual = max(set(lengths), key=lengths.count, default=0) if sheet.separator == " " else sheet.width
        width = max(len(sheet.titles or ()) or usual, max(columns) + 1)
        return cls(sheet.input.path, [columns.get(at, SKIPPED) for at in range(width)], sheet.start, sheet.separator)

    @classmethod
    def with_layout(
        cls, path: Path, layout: Sequence[Column], titles: Mapping[str, Collection[str]], more_columns: bool = False
    ) -> "Table":
        """Returns the table of a format with a fixed order of columns.

        A header with the `titles` of all that are read overrides it.
        """
        sheet = sample_sheet(Input("", path), {title for known in titles.values() for title in known})
        plain = list(map(plain_title, sheet.titles or ()))
        titled = {
            at: column for column in layout for at, title in enumerate(plain) if title in titles.get(column[0], ())
        }
        if sorted(titled.values()) == sorted(column for column in layout if column[0] in titles):
            return cls.of(sheet, titled)
        in_order = dict(enumerate(layout, len(sheet.index_columns)))
        if any(in_order.get(at) != column for at, column in titled.items()):
            raise InputError(
                f"{path}: expected the columns {_roles(layout)}, not {', '.join(sheet.titles or ())[:200]}"
            )
        table = cls.of(sheet, in_order)
        return table if more_columns else cls(path, table.columns[: max(in_order) + 1], table.start, table.separator)

    def read(self, context: Context) -> dict[str, NumpyArray]:
        """Returns an array for the role of each column that is not skipped."""
        with open_as_utf8(self.path) as file:
            size = os.fstat(file.fileno()).st_size
            arrays, spellings = _core.parse_table(
                context.during(f"Reading {self.path.name}"), self, file.fileno(), size
            )
        if len(arrays[0]) == 0:
            raise InputError(f"{self.path}: it has no rows of {_roles(self.columns)}")
        categories = (role for role, kind in self.columns if kind in ("category", "optional"))
        for role, by_hash in zip(categories, spellings, strict=True):
            self.spellings[role] = {key: _unquoted(text) for key, text in by_hash.items()}
        return dict(zip((role for role, kind in self.columns if kind != "skip"), arrays, strict=True))

    def place(self, row: int) -> str:
        """Returns the file and line of a row, for a message."""
        return f"{self.path}, line {self.rows(Context(1), [row])[0][0]}"

    def rows(self, context: Context, rows: Iterable[int]) -> list[tuple[int, list[str]]]:
        """Returns the number of each row's line, and its cells."""
        with open_as_utf8(self.path) as file:
            size = os.fstat(file.fileno()).st_size
            found = _core.find_rows(Context(context.threads), self, file.fileno(), size, np.fromiter(rows, np.int64))
        return [(number, self._cells(number, line.decode("utf-8", "replace").strip("\r"))) for number, line in found]

    def _cells(self, number: int, line: str) -> list[str]:
        balanced = line if line.count('"') % 2 == 0 else line.replace('"', "'")
        return next(iter(split_lines(self.path, [(number, balanced)], self.separator)[1]), [])


def _unquoted(cell: bytes) -> str:
    """The native parser drops the quotes around a cell, but leaves those inside it doubled."""
    return cell.decode("utf-8", "backslashreplace").replace('""', '"')


def _roles(columns: Sequence[Column]) -> str:
    return ", ".join(role for role, _ in columns)
