"""Embeddings in a text table: a row for each image, with a column for each dimension or a list in one cell."""

import itertools
import re

import numpy as np

from ..arrays import Array, NumpyArray
from ..errors import InputError, spell
from .cells import are_reals, count_up, is_image_or_path, is_missing, is_number, is_whole, mostly, plain_title
from .columns import Chooser, Input
from .fields import IMAGE_TITLES, LABEL_TITLES, VECTOR_TITLES
from .frames import INDEX_TITLE, index_names
from .labels import tidy
from .sheets import Sheet, read_sheet

MOST_MEGABYTES = 1024
_USUAL_DIMENSIONS = (64, 128, 192, 256, 384, 512, 768, 1024, 2048, 4096)
_MOST_EXTRAS = 15
_SAMPLED_ROWS = 20


def read_embedding_table(source: Input) -> dict[str, Array]:
    """Returns the matrix as `embs`, and each other column under its title or number."""
    sheet = read_sheet(source, MOST_MEGABYTES, (*IMAGE_TITLES, *LABEL_TITLES, *VECTOR_TITLES, "name", "id"))
    if not sheet.rows:
        raise InputError(f"{source}: it has no embeddings")
    sheet.check_widths()
    columns = sheet.chooser("embs")
    dimensions = _dimensions(sheet, columns)
    vectors = _lists(sheet, dimensions[0]) if len(dimensions) == 1 else _matrix(sheet, dimensions)
    arrays: dict[str, Array] = {"embs": vectors}
    titles = [*(sheet.titles or ()), *[""] * sheet.width]
    for at in columns.free:
        cells = sheet.cells(at)
        if not are_reals(sheet.samples[at]) and (titles[at] or not count_up(cells)):
            key = titles[at] if titles[at] and titles[at] not in arrays else str(at + 1)
            arrays[key] = list(map(tidy, cells)) if mostly(is_whole, sheet.samples[at]) else cells
    # Columns keep their numbers as keys, so that the user can name them either way.
    for role in ("name", "label"):
        number = source.wanted.get(role, "")
        if number.isdecimal() and number not in arrays and 0 < int(number[:9]) <= sheet.width:
            arrays[number] = sheet.cells(int(number) - 1)
    return arrays


def read_frame(source: Input) -> dict[str, Array]:
    """Reads a data frame of pandas as `read_embedding_table` reads a file.

    Its first rows, as text, show which column is which.
    """
    frame = source.value
    titles = list(map(str, frame.columns))
    rows = [list(map(str, row)) for row in frame.head(_SAMPLED_ROWS).itertuples(index=False)]
    sheet = Sheet(source, ",", titles, rows, list(range(len(rows))), [])
    columns = sheet.chooser("embs")
    dimensions = _dimensions(sheet, columns)
    vectors = frame.iloc[:, dimensions[0]].tolist() if len(dimensions) == 1 else frame.iloc[:, dimensions].to_numpy()
    arrays = {titles[at]: frame.iloc[:, at].tolist() for at in columns.free} | {"embs": vectors}
    names = index_names(frame)
    is_named_by_index = names and mostly(is_image_or_path, names) and not columns.with_title(IMAGE_TITLES)
    return arrays | {INDEX_TITLE: names} if is_named_by_index else arrays


def _dimensions(sheet: Sheet, columns: Chooser) -> list[int]:
    if columns.is_named("embs"):
        return columns.named("embs")
    lists = sheet.where(lambda cells: mostly(lambda cell: cell.startswith(("[", "array(", "tensor(")), cells[:20]))
    if lists:
        return [columns.require("embs", [at for at in columns.with_title(VECTOR_TITLES) if at in lists], lists)]
    numeric = [at for at in columns.free if mostly(is_number, sheet.samples[at][:20])]
    runs = _numbered_runs(sheet, set(columns.free), set(numeric)) if sheet.titles else _real_runs(sheet, numeric)
    runs = [run for run in runs if len(run) > 2]
    if len(runs) > 1:  # a box or landmarks beside the embedding
        runs = [run for run in runs if len(run) > 10] or runs
    if len(runs) != 1:
        raise InputError(
            f"{sheet.input}: it is not clear which columns are the embedding, of {columns.listing()}. "
            f"Give their range with {spell('columns', 'embs=FIRST:LAST')}"
        )
    _refuse_extras(sheet, columns, runs[0])
    columns.record("embs", runs[0])
    return runs[0]


def _refuse_extras(sheet: Sheet, columns: Chooser, run: list[int]) -> None:
    """Without titles of their own, a few more numbers than a usual embedding has may be a box, an age or a quality."""
    names = [columns.name_of(at) for at in run]
    for usual in _USUAL_DIMENSIONS:
        if 0 < len(run) - usual <= _MOST_EXTRAS and all(map(str.isdecimal, names)):
            spans = (names[0], names[usual - 1]), (names[-usual], names[-1]), (names[0], names[-1])
            first, last, whole = (spell("columns", f"embs={start}:{end}") for start, end in spans)
            raise InputError(
                f"{sheet.input}: it has {len(run)} columns of numbers, so not all may be the embedding. Choose with "
                f"{first} for the first {usual}, {last} for the last, or {whole} for all"
            )


def _numbered_runs(sheet: Sheet, free: set[int], numeric: set[int]) -> list[list[int]]:
    """Returns the columns with titles such as e0, e1, e2, in the order of their numbers."""
    numbered: dict[str, list[tuple[int, int]]] = {}
    for at, title in enumerate(map(plain_title, sheet.titles or ())):
        if at in free and (parts := re.fullmatch(r"(.*?)(\d{1,9})", title[:100], re.ASCII)):
            numbered.setdefault(parts[1], []).append((int(parts[2]), at))
    # pandas numbers every column of a frame that was made from rows, whatever it holds.
    bare = [at for _, at in numbered.pop("", ()) if at in numeric]
    runs = [[at for _, at in sorted(run)] for run in numbered.values() if any(at in numeric for _, at in run)]
    return runs + (_real_runs(sheet, bare) or [bare])


def _real_runs(sheet: Sheet, numeric: list[int]) -> list[list[int]]:
    """Whole numbers at either end are labels or row numbers, but a dimension that is always 0 is not."""
    runs = []
    for _, places in itertools.groupby(enumerate(numeric), lambda entry: entry[1] - entry[0]):
        run = [at for _, at in places]
        real = [at for at in run if are_reals(sheet.samples[at]) or set(sheet.samples[at]) in ({"0"}, {"0.0"})]
        runs += [list(range(real[0], real[-1] + 1))] if real else []
    return runs


def _matrix(sheet: Sheet, dimensions: list[int]) -> NumpyArray:
    """A row without any value is an image without an embedding."""
    filled = [
        at
        for at, row in enumerate(sheet.rows)
        if not all(column >= len(row) or is_missing(row[column]) for column in dimensions)
    ]
    values = np.zeros((len(sheet.rows), len(dimensions)))
    values[filled] = sheet.numbers(dimensions, filled)
    return values


def _lists(sheet: Sheet, column: int) -> list[NumpyArray | None]:
    rows: list[NumpyArray | None] = []
    for at, cell in enumerate(sheet.cells(column)):
        inside = re.sub(r"np\.float\d+\(|[()]", "", cell.rpartition("[")[2].partition("]")[0])
        try:
            rows.append(None if is_missing(inside) else np.array(inside.replace(",", " ").split(), np.float64))
        except ValueError:
            cause = "was shortened with '...' when it was saved" if "..." in cell else "is not a list of numbers"
            raise InputError(f"{sheet.place(at)}: the embedding {cause}") from None
    return rows
