"""Finds where a table's rows begin: below any lines of prose, and below its header if it has one."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from .cells import is_image, is_number, is_value, is_whole, mostly, plain_title

MOST_LINES_ABOVE = 20
# What pandas and R call a column that has no name of its own.
_INDEX_TITLES = re.compile(r"|Unnamed: \d+(\.\d+)?|X|\.\.\.1|index|level_0")
_DEFAULT_TITLES = ("x", "v1")
_LONG_DECIMAL = re.compile(r"[-+]?0*[.,]?0*(\d[.,]?){7}.*")

Row = list[str]


class Header(NamedTuple):
    """`first_row` is a place among the rows. `doubtful` says that the first row may be pandas' titles 0, 1, ..."""

    titles: Row | None
    first_row: int
    doubtful: bool = False


def is_index_title(title: str) -> bool:
    return _INDEX_TITLES.fullmatch(title) is not None


class _Table:
    def __init__(self, rows: Sequence[Row], known: Collection[str], by_blanks: bool) -> None:
        body = rows[max(len(rows) // 2, min(1, len(rows) - 1)) :]
        self._body = body[:: len(body) // 50 + 1]
        lengths = [len(row) for row in self._body]
        self.width = max(lengths, key=lambda length: (lengths.count(length), length))
        self._rows = rows
        self._known = known
        self._by_blanks = by_blanks

    def _column(self, at: int) -> list[str]:
        return [row[at] for row in self._body if at < len(row) and row[at]]

    def _has_values(self) -> bool:
        return any(mostly(is_value, self._column(at)) for at in (*range(min(self.width, 12)), self.width - 1))

    def _lacks_first_title(self, row: Row) -> bool:
        """R's write.table and CelebA give the column of row names no title at all."""
        first = self._column(0)
        names_rows = len(row) > 1 or all(map(is_whole, first))
        return len(row) == self.width - 1 and len(set(first)) == len(self._body) and names_rows

    def aligned(self, row: Row) -> Row:
        return ["", *row] if self._lacks_first_title(row) else row

    def fits(self, row: Row) -> bool:
        """Returns whether the row is wide enough to be the header."""
        if len(row) == self.width or self._lacks_first_title(row):
            return True
        return not self._by_blanks and len(row) >= max(2, self.width - 1)

    def _numbers_its_columns(self, row: Row) -> bool:
        """pandas titles columns 0, 1, 2 and so on, perhaps beside some that have names."""
        numbers = [cell for cell in row if is_value(cell)]
        first = int(numbers[0]) if numbers[:1] in (["0"], ["1"]) and len(numbers) < len(row) else 0
        return numbers == list(map(str, range(first, first + len(numbers))))

    def is_header(self, at: int) -> bool | None:
        """Returns None if it cannot be told."""
        row = self._rows[at]
        if not self.fits(row) or not self._numbers_its_columns(row):
            return False
        titles = self.aligned(row)
        below = [self._column(column) for column in range(len(titles))]
        numbered = [cells for title, cells in zip(titles, below, strict=True) if is_value(title)]
        if is_index_title(row[0]) and len(row) > 1 and len(below[0]) == len(self._body) and row[0] not in below[0]:
            return True
        if len(numbered) not in (0, len(row)):  # a row such as "alice,0" is data
            numbered = numbered if len(numbered) > 2 else []
            if not numbered:
                return False
        if numbered:
            return self._are_titles(numbered)
        return (
            any(
                plain_title(title) in (*self._known, *_DEFAULT_TITLES) and title not in cells
                for title, cells in zip(titles, below, strict=True)
            )
            or self._rows[at + 1 :].count(row) * self._has_values() > 0
        )

    @staticmethod
    def _are_titles(columns: list[list[str]]) -> bool | None:
        """A whole number is a title above text, or above numbers that are all written with decimals."""
        unlike = [cells for cells in columns if cells and not any(cell.lstrip("-").isdecimal() for cell in cells)]
        if not unlike:
            return False
        # Only programs that round to a few digits write a zero as "0".
        sure = any(_LONG_DECIMAL.fullmatch(cell) or not is_number(cell) for cells in unlike for cell in cells)
        return True if sure or len(unlike) > 2 else None

    def is_prose(self, row: Row) -> bool:
        """Returns whether the row is a title, a remark or a count, and cannot be a damaged row of data."""
        filled = [cell for cell in row if cell]
        if not filled or any(is_image(word) for cell in filled for word in cell.split()):
            return False
        if len(filled) <= 2 and len(filled) < self.width and all(map(is_whole, filled)):
            return not all(map(is_number, self._body[-1]))
        if 2 < len(row) != self.width and not any(map(is_value, filled[:-1])):  # such as "Landmarks version 2"
            return sum(map(is_value, self._body[-1])) > 2 or not is_value(filled[-1])
        if is_value(filled[0]) or is_value(filled[-1]):
            return False
        if len(row) != self.width:
            return len(filled) == 1 or self._by_blanks or not any(map(is_value, filled))
        return not any(map(is_value, filled)) and self._has_values()


def find_header(rows: Sequence[Row], known: Collection[str], by_blanks: bool, remark: Row | None) -> Header:
    """`known` are plain titles. `remark` is the comment above the rows, where numpy.savetxt puts its header."""
    table = _Table(rows, known, by_blanks)
    at = 0
    while at < min(len(rows) - 1, MOST_LINES_ABOVE):
        verdict = table.is_header(at)
        if verdict is None:
            return Header(None, at, doubtful=True)
        if verdict and not (len(rows[at]) < len(rows[at + 1]) and table.is_header(at + 1)):
            return Header(table.aligned(rows[at]), at + 1)
        if not verdict and not table.is_prose(rows[at]):
            break
        at += 1
    if at and table.fits(above := rows[at - 1]) and not any(map(is_value, above)):
        titled_by_blanks = by_blanks and table.width > 1 and len(above) != table.width
        if (len(above) > 1 and not titled_by_blanks) or table.width == 1:
            return Header(table.aligned(above), at)
    if remark and len(remark) == table.width and any(plain_title(title) in known for title in remark):
        return Header(remark, at)
    return Header(None, at)
