"""The one reader of text tables. It gives cells; `columns.py` says which of them play which role."""

import csv
import itertools
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell
from .cells import are_reals, is_image, is_number, is_value, is_whole, number, plain_title
from .columns import Chooser, Input
from .grids import Grid, as_grid
from .headers import Header, Row, find_header, is_index_title
from .text import open_as_utf8, read_text, refuse_binary, with_newlines

BLANKS = " "
LONGEST_LARGE_LINE = 4096
_SEPARATORS = "\t;,|"
_SAMPLED_ROWS = 400
_HEAD_BYTES = 1 << 16
_HEAD_LINES = 100
_SAMPLED_PLACES = 12
_LINES_AT_A_PLACE = 12

Line = tuple[int, str]


@dataclass(frozen=True, eq=False)
class Sheet:
    """Row i is on line `lines[i]`. Rows end at their last filled cell, so they may differ in length."""

    input: Input
    separator: str
    titles: Row | None
    rows: Sequence[Row] = field(repr=False)
    lines: list[int] = field(repr=False)
    above: Sequence[Row] = field(repr=False)  # the lines of prose and the counts at the top
    start: int | None = None  # of a sample from a larger file: the byte where the rows begin
    is_whole_file: bool = True

    @cached_property
    def width(self) -> int:
        return max(len(self.titles or ()), int(self.lengths.max(initial=0)))

    @cached_property
    def lengths(self) -> NumpyArray:
        """The number of cells in each row."""
        if isinstance(self.rows, Grid):
            return np.full(len(self.rows), self.rows.width)
        return np.fromiter(map(len, self.rows), int, len(self.rows))

    @cached_property
    def samples(self) -> list[list[str]]:
        """Some cells of each column, from all over the file."""
        some = self.rows[:: len(self.rows) // _SAMPLED_ROWS | 1]
        columns = list(map(list, itertools.zip_longest(*some, fillvalue="")))
        return columns + [[""] * len(some)] * (self.width - len(columns))

    @cached_property
    def index_columns(self) -> list[int]:
        """The leading columns in which pandas or R has numbered the rows."""

        titles = self.titles or []

        def is_index(at: int) -> bool:
            is_coordinate = titles[at] == "X" and "Y" in titles
            return is_index_title(titles[at]) and not is_coordinate and all(map(is_whole, self.samples[at]))

        return list(itertools.takewhile(is_index, range(len(titles) - 1)))

    def chooser(self, *roles: str) -> Chooser:
        titles = [*(self.titles or ()), *[""] * self.width][: self.width]
        examples = [next(filter(None, cells), "") for cells in self.samples]
        return Chooser(self.input, roles, titles, examples, ignored=self.index_columns)

    def where(self, test: Callable[[list[str]], bool]) -> list[int]:
        """Returns the columns whose cells pass the test."""
        return [at for at, cells in enumerate(self.samples) if test(cells)]

    def place(self, row: int) -> str:
        return f"{self.input}, line {self.lines[row]}"

    def bad_row(self, row: int, expected: str) -> InputError:
        shown = self.separator.replace("\t", " ").join(self.rows[row])
        return InputError(f"{self.place(row)}: expected {expected}, not {shown[:80]!r}")

    def check_widths(self, form: str = "") -> None:
        """Refuses a row whose cells may have moved: one that is too long or, between blanks, too short."""
        lengths = self.lengths
        usual = max(len(self.titles or ()), int(np.bincount(lengths, minlength=1).argmax()))
        if (odd := lengths != usual if self.separator == BLANKS else lengths > usual).any():
            raise self.bad_row(int(odd.argmax()), f"{form}{', ' if form else ''}{usual} fields as on the other lines")

    def cells(self, column: int) -> list[str]:
        if isinstance(self.rows, Grid):
            return self.rows.column(column)
        try:
            return list(map(itemgetter(column), self.rows))
        except IndexError:
            return [row[column] if column < len(row) else "" for row in self.rows]

    def filled_cells(self, column: int, what: str) -> list[str]:
        cells = self.cells(column)
        if "" in cells:
            raise self.bad_row(cells.index(""), f"{what} in column {column + 1}")
        return cells

    def numbers(self, columns: Sequence[int], rows: Iterable[int] | None = None) -> NumpyArray:
        """Returns a float64 matrix of these columns."""
        rows = range(len(self.rows)) if rows is None else list(rows)
        values = np.empty((len(rows), len(columns)))
        for at, row in enumerate(rows):
            cells = self.rows[row]
            try:
                values[at] = [float(cells[column]) for column in columns]
            except (ValueError, IndexError):
                values[at] = [self._number(row, column) for column in columns]
        return values

    def _number(self, row: int, column: int) -> float:
        cell = self.rows[row][column] if column < len(self.rows[row]) else ""
        if not is_number(cell) or ("," in cell and self.separator in (",", BLANKS)):
            raise InputError(f"{self.place(row)}: expected a number in column {column + 1}, not {cell[:40]!r}")
        return number(cell)


def _is_remark(line: str) -> bool:
    return line.startswith("# ") or line.rstrip() == "#"


def filled_lines(text: str) -> list[Line]:
    lines = text.split("\n")
    return list(itertools.compress(enumerate(lines, 1), map(str.lstrip, lines, itertools.repeat(" \t,;"))))


def _starts_of_records(lines: Sequence[Line]) -> Sequence[Line]:
    """Leaves out the lines that go on with a quoted cell."""
    if not any(line.count('"') % 2 for _, line in lines[:_HEAD_LINES]):
        return lines
    quotes_before = itertools.accumulate((line.count('"') for _, line in lines), initial=0)
    return [line for line, quotes in zip(lines, quotes_before, strict=False) if quotes % 2 == 0]


def _are_several_values(words: list[str]) -> bool:
    """A file's name may hold a blank, as `1 (1).jpg` does."""
    return len(words) > 1 and all(map(is_value, words)) and (is_image(words[0]) or not is_image(words[-1]))


def _splits(line: str, mark: str) -> bool:
    """A tab may be one more blank, and a bar may be part of a name between blanks."""
    cells = [cell.split() for cell in (line.strip("\t") if mark == "\t" else line).split(mark)]
    if mark == "\t" and any(map(_are_several_values, cells[:50])):
        return False
    return len(cells) > 1 and not (mark == "|" and len(cells[-1]) > 1 and are_reals(cells[-1][-1:]))


def _separator_of(lines: Sequence[Line], blanks_separate: Callable[[str], bool]) -> str:
    """Returns the first mark that splits most lines outside their quotes. A mark that no line has splits nothing."""
    starts = _starts_of_records(lines)
    body = starts[len(starts) // 2 :]
    some = [re.sub(r'"[^"]*("|$)', "q", line[:10_000]).strip(" ") for _, line in body[:: len(body) // 20 + 1]]
    top = lines[0][1] if lines else ""
    if some and top.count("\t") == some[-1].count("\t") > 0 and not any(map(is_value, top.split())):
        return "\t"  # a header says so
    for mark in _SEPARATORS:
        if 2 * sum(_splits(line, mark) for line in some) > len(some):
            return mark
    return BLANKS if not lines or blanks_separate(lines[0][1]) or blanks_separate(lines[-1][1]) else "\t"


def split_lines(source: object, lines: Sequence[Line], separator: str) -> tuple[list[int], Sequence[Row]]:
    """Returns the number of each row's line, and its cells without the blanks around them."""
    texts = [line for _, line in lines]
    numbers = [at for at, _ in lines]
    if '"' not in "".join(texts):
        if grid := as_grid(texts, None if separator == BLANKS else separator):
            return numbers, grid
        if separator == BLANKS:
            return numbers, list(map(str.split, texts))
        rows: Iterable[Row] = (text.split(separator) for text in texts)
    else:
        numbers, rows = _split_quoted(source, numbers, texts, separator)
    cleaned = [list(map(str.strip, row)) for row in rows]
    for row in cleaned:
        while len(row) > 1 and not row[-1]:
            row.pop()
    return numbers, cleaned


def _split_quoted(source: object, numbers: list[int], texts: list[str], separator: str) -> tuple[list[int], list[Row]]:
    ended = [(text.replace("\t", " ").strip() if separator == BLANKS else text) + "\n" for text in texts]
    starts = list[int]()
    rows = list[Row]()
    done = 0
    try:
        reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
        for row in reader:
            if reader.line_num > done + 1 or (row and row[-1].endswith("\n")):
                # A quote that never closes would swallow the rows below it.
                next(csv.reader(ended[done : reader.line_num], delimiter=separator, skipinitialspace=True, strict=True))
            if any(row) or len(row) == 1:  # a lone "" is how pandas writes a missing value
                starts.append(numbers[done])
                rows.append(row)
            done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{source}, line {numbers[done]}: a quoted value is not closed, or is too long ({error})"
        ) from None
    return starts, rows


def _always(_: str) -> bool:
    return True


def sheet_of(
    source: Input,
    lines: Sequence[Line],
    titles: Collection[str],
    blanks_separate: Callable[[str], bool] = _always,
    separator: str | None = None,
) -> Sheet:
    remarks = [line for line in lines[:20] if _is_remark(line[1])]
    lines = [line for line in lines if line[1][0] != "#" or not _is_remark(line[1])]
    if lines and lines[0][1].lstrip("[").startswith('{"'):
        raise InputError(f"{source}: this is JSON; save the table as CSV")
    separator = separator or _separator_of(lines, blanks_separate)
    numbers, rows = split_lines(source, lines, separator)
    if not rows:
        return Sheet(source, separator, None, [], [], [])
    remarks = [(at, text[1:]) for at, text in remarks if at < numbers[0] and text[1:].strip() and '"' not in text]
    remark = split_lines(source, remarks[-1:], separator)[1]
    wanted = {plain_title(name) for name in source.wanted.values() if not name.isdecimal()}
    header = find_header(rows, {*titles, *wanted}, separator == BLANKS, remark[0] if remark else None)
    header = _as_the_user_says(source, header, rows, numbers)
    first = header.first_row
    # Files that were joined repeat their header. A row that equals titles such as 0 is data.
    if header.titles and not all(map(is_number, rows[first - 1])) and rows[first - 1] in rows[first:]:
        kept = [at for at, row in enumerate(rows) if at < first or row != rows[first - 1]]
        numbers = [numbers[at] for at in kept]
        rows = [rows[at] for at in kept]
    return Sheet(source, separator, header.titles, rows[first:], numbers[first:], rows[:first])


def _as_the_user_says(source: Input, header: Header, rows: Sequence[Row], numbers: list[int]) -> Header:
    """Columns count from 1, so only a title can be 0."""
    row = rows[header.first_row] if header.first_row < len(rows) else []
    if header.titles is None and "0" in source.wanted.values() and row[:1] == ["0"]:
        return Header(row, header.first_row + 1)
    if header.doubtful:
        raise InputError(
            f"{source}, line {numbers[header.first_row]}: {','.join(row)[:60]!r} may be pandas' titles, or data. "
            f"For titles, name a column by the title 0, as in {spell('columns', 'score=0')}. For data, write 0 as 0.0"
        )
    return header


def read_sheet(
    source: Input, most_megabytes: int, titles: Collection[str], blanks_separate: Callable[[str], bool] = _always
) -> Sheet:
    """`titles` are the plain titles by which a header is known. `blanks_separate` judges a line without other marks."""
    return sheet_of(source, filled_lines(read_text(source.path, most_megabytes)), titles, blanks_separate)


def sample_sheet(source: Input, titles: Collection[str]) -> Sheet:
    """Reads the top of a file of any size, and a few lines from all over the rest, for the native parser."""
    with open_as_utf8(source.path) as file:
        size = os.fstat(file.fileno()).st_size
        head = os.pread(file.fileno(), _HEAD_BYTES, 0).splitlines(keepends=True)
        head = head if size <= _HEAD_BYTES and len(head) <= 10 * _HEAD_LINES else head[:-1][:_HEAD_LINES]
        done = sum(map(len, head))
        rest = []
        for offset in sorted(set(map(int, np.linspace(done, max(done, size - 512), _SAMPLED_PLACES)))):
            piece = os.pread(file.fileno(), LONGEST_LARGE_LINE, offset).splitlines(keepends=True)
            rest += [line for line in piece[1 : 1 + _LINES_AT_A_PLACE] if line.endswith((b"\n", b"\r"))]
    if size and not head:
        raise InputError(f"{source}, line 1: it is longer than {LONGEST_LARGE_LINE} bytes")
    # Bytes that are not UTF-8 can only be in names, which the native parser compares as they are.
    text = with_newlines(b"".join(head + rest).decode("utf-8-sig", "replace"))
    refuse_binary(source.path, text)
    sheet = sheet_of(source, [line for line in filled_lines(text) if line[1].count('"') % 2 == 0], titles)
    skipped = head[: sheet.lines[0] - 1] if sheet.rows else head
    start = sum(map(len, skipped)) or 3 * head[0].startswith(b"\xef\xbb\xbf") if head else 0
    return replace(sheet, start=start, is_whole_file=done == size)
