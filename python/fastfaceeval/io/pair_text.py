"""Pair protocols in text files: a table with a pair in each row, or the layout of a known benchmark."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .cells import (
    are_pair_labels,
    are_reals,
    is_image,
    is_image_or_path,
    is_missing,
    is_whole,
    mostly,
    number,
    pair_label,
)
from .columns import Chooser, Input
from .fields import GROUP_TITLES
from .labels import folded, is_nobody, unify
from .names import path_of
from .pair_lists import PairList
from .sheets import Sheet, read_sheet

MOST_MEGABYTES = 256


def side_titles(things: Sequence[str], side: int) -> tuple[str, ...]:
    """Returns titles such as img1, image_a and first_image, or those of the other side."""
    endings = (("1", "a", "x", "left"), ("2", "b", "y", "right"))[side]
    starts = (("first", "left"), ("second", "right"))[side]
    return (
        *(f"{thing}{ending}" for thing in things if thing for ending in endings),
        *(f"{start}{thing}" for thing in things for start in starts),
    )


_IMAGES = ("", "img", "image", "file", "filename", "path", "imgpath", "imagepath", "name", "face", "photo", "video")
_PEOPLE = ("subject", "subjectid", "person", "personid", "identity")
SIDE_TITLES = {"first": side_titles(_IMAGES, 0), "second": side_titles(_IMAGES, 1)}
SUBJECT_TITLES = {
    "subject_a": ("biorefsubjectid", *side_titles(_PEOPLE, 0)),
    "subject_b": ("probesubjectid", *side_titles(_PEOPLE, 1)),
}
_TRUTH_TITLES = ("ytrue", "truth", "groundtruth", "gt", "truelabel", "actual", "actualissame", "expected")
PAIR_LABEL_TITLES = (
    *("label", "labels", "issame", "same", "sameperson", "genuine", "isgenuine", "target", "mated", "ismated"),
    *_TRUTH_TITLES,
)
FOLD_TITLES = ("fold", "foldid", "splitnumber")
TITLES = (
    *(title for titles in (SIDE_TITLES | SUBJECT_TITLES).values() for title in titles),
    *(*PAIR_LABEL_TITLES, *FOLD_TITLES, "split", "name"),
)
# A model's own decisions look like labels.
_DECISION_PREFIXES = ("pred", "ypred", "verified", "accept", "correct")
_ATTRIBUTE_TITLES = tuple(f"{start}{title}" for start in ("", "same", "issame") for title in GROUP_TITLES)

Row = list[str]

_whole = functools.lru_cache(1024)(is_whole)


def _is_lfw(row: Row) -> bool:
    return len(row) in (3, 4) and _whole(row[1]) and _whole(row[-1]) and not is_image_or_path(row[0])


def _is_ytf(row: Row) -> bool:
    numbered = len(row) in (5, 6) and _whole(row[0]) and _whole(row[1])
    return numbered and "/" in row[2] and not is_image(row[2]) and pair_label(row[-1]) is not None


def _is_half_a_pair(row: Row) -> bool:
    return len(row) == 2 and not _whole(row[0]) and (_whole(row[1]) or pair_label(row[1]) is not None)


def _is_lone_image(row: Row) -> bool:
    return len(row) == 1 and is_image_or_path(row[0]) and not re.search(r"[,;\t]|\.\w+ ", row[0])


LAYOUTS: dict[str, tuple[str, Callable[[Row], bool]]] = {
    "LFW": ("'name 1 2' or 'name 1 other_name 2'", _is_lfw),
    "YouTube Faces": ("'1, 1, name/0, name/3, 1'", _is_ytf),
    "two lines": ("'a.jpg 1'", _is_half_a_pair),
    "SLLFW": ("'name/a.jpg'", _is_lone_image),
}


def read_layout(source: Input) -> tuple[str | None, list[int], Sheet]:
    """Returns the benchmark whose layout the rows have, the counts above them, and the rows. None means a table."""
    sheet = read_sheet(source, MOST_MEGABYTES, TITLES)
    above = [" ".join(row).split() for row in sheet.above]
    if sheet.rows and len(sheet.rows[0]) <= 2 < len(sheet.rows[-1]) and all(map(_whole, sheet.rows[0])):
        above.append(sheet.rows[0])
        sheet = replace(sheet, rows=sheet.rows[1:], lines=sheet.lines[1:])
    if not sheet.rows:
        raise InputError(f"{source}: it has no pairs; expected lines like 'a.jpg b.jpg 1'")
    if (
        len(sheet.rows[-1]) == 2
        and (names := sheet.rows[-1][0].split(":"))
        and list(map(is_image, names)) == [True] * 2
    ):
        sheet = replace(sheet, titles=None, rows=[[*row[0].split(":"), *row[1:]] for row in sheet.rows])
    numbers = (words for words in above if 0 < len(words) <= 2 and all(map(_whole, words)) and words[0] != "0")
    counts = [int(number(word)) for word in next(numbers, [])]
    skipped = len(sheet.index_columns)
    rows = sheet.rows
    if skipped or (sheet.separator != " " and any("" in row or row[-1] == "NA" for row in rows)):
        rows = [[cell for cell in row[skipped:] if cell not in ("", "NA")] for row in rows]
    layout = None if source.wanted.keys() & {"first", "second"} else _layout_of(rows)
    if layout is None:
        return None, counts, sheet
    form, fits = LAYOUTS[layout]
    if not all(map(fits, rows)):
        raise sheet.bad_row(next(at for at, row in enumerate(rows) if not fits(row)), form)
    return layout, counts, replace(sheet, rows=rows)


def _layout_of(rows: Sequence[Row]) -> str | None:
    some = rows[:: len(rows) // 100 | 1]
    layout = next((name for name, (_, fits) in LAYOUTS.items() if 2 * sum(map(fits, some)) > len(some)), None)
    # Rows of three numbers are two images and a label, unless rows of four are among them.
    if layout == "LFW" and len({len(row) for row in rows}) == 1 and all(_whole(row[0]) for row in some):
        return None
    return layout


def read_pair_text(source: Input) -> PairList:
    layout, counts, sheet = read_layout(source)
    if layout is None:
        return _from_table(sheet)
    if layout == "LFW":
        return _lfw(counts, sheet)
    return _youtube_faces(sheet) if layout == "YouTube Faces" else _two_lines(layout, sheet)


def label_candidates(sheet: Sheet, columns: Chooser) -> list[int]:
    """Returns the columns that could hold the pairs' labels. In a sample, one class may be all that shows."""
    decisions = columns.starting_with(_DECISION_PREFIXES) + columns.with_title(_ATTRIBUTE_TITLES)
    found = [at for at in sheet.where(are_pair_labels) if at not in decisions]
    if not found:  # a stray value is then refused by its line
        nearly = sheet.where(lambda cells: mostly(lambda cell: pair_label(cell) is not None, cells))
        return [at for at in nearly if at not in decisions]
    if sheet.is_whole_file:
        return [at for at in found if len(set(map(pair_label, set(sheet.cells(at)))) - {None}) == 2] or found
    return found


def titled_label(sheet: Sheet, columns: Chooser) -> int | None:
    """Beside a column that is titled as the truth and disagrees, `label` may be a model's decision."""
    titled = [at for at in columns.with_title(PAIR_LABEL_TITLES) if not mostly(is_image_or_path, sheet.samples[at])]
    plain = columns.with_title(["label"])

    def labels(at: int) -> list[bool | None]:
        return list(map(pair_label, sheet.samples[at]))

    truths = [at for at in columns.with_title(_TRUTH_TITLES) if are_pair_labels(sheet.samples[at])]
    rivals = [at for at in truths if plain and labels(at) != labels(plain[0])]
    return columns.choose("label", plain + rivals, titled)


def fold_column(sheet: Sheet, columns: Chooser) -> int | None:
    """A column called split may instead say train or test."""
    splits = [at for at in columns.with_title(["split"]) if mostly(is_whole, sheet.samples[at])]
    return columns.choose("fold", columns.with_title(FOLD_TITLES), splits)


def _from_table(sheet: Sheet) -> PairList:
    sheet.check_widths("'a.jpg b.jpg 1'")
    columns = sheet.chooser("first", "second", "label", "fold", *SUBJECT_TITLES)
    sides = [columns.titled(role, titles) for role, titles in SIDE_TITLES.items()]
    fold = fold_column(sheet, columns)
    label = titled_label(sheet, columns)
    people = [at for role, titles in SUBJECT_TITLES.items() if (at := columns.titled(role, titles)) is not None]
    if label is None and len(people) < 2:
        label = columns.require("label", label_candidates(sheet, columns), advice=", or write 'a.jpg b.jpg 1'")
    first, second = _image_columns(sheet, columns, sides)
    names = [""] * (2 * len(sheet.rows))
    names[0::2] = sheet.filled_cells(first, "an image")
    names[1::2] = sheet.filled_cells(second, "an image")
    form = "label first" if label is not None and label < first else "label last"
    return PairList(
        str(sheet.input),
        f"one line, {form}",
        _same_people(sheet, people) if label is None else _labels(sheet, label),
        names,
        sheet.lines,
        None if fold is None else _folds(sheet, fold),
        videos="split number" in " ".join(sheet.titles or ()).lower() and not is_image(sheet.rows[0][first]),
    )


def _image_columns(sheet: Sheet, columns: Chooser, titled: list[int | None]) -> list[int]:
    sides = [at for at in titled if at is not None]
    tests: tuple[Callable[[list[str]], bool], ...] = (
        lambda cells: mostly(is_image_or_path, cells),
        lambda cells: any(cells) and not mostly(is_whole, cells) and not are_reals(cells),
        lambda cells: any(cells) and not are_reals(cells),
    )
    for test in tests:
        free = [at for at in columns.free if test(sheet.samples[at])]
        if len(sides) + len(free) == 2 and free:
            columns.record("images", free)
            return sorted(sides + free)
        if len(sides) + len(free) > 2:
            break
    if len(sides) < 2:
        raise columns.refusal("first", free if len(free) > 2 else [], ",second=NAME")
    return sides


def _labels(sheet: Sheet, column: int) -> NumpyArray:
    cells = sheet.cells(column)
    genuine = list(map(pair_label, cells))
    if None in genuine:
        raise sheet.bad_row(genuine.index(None), f"'a.jpg b.jpg 1', with 1 or 0 in column {column + 1}")
    return np.fromiter(genuine, bool, len(genuine))


def _same_people(sheet: Sheet, columns: list[int]) -> NumpyArray:
    sides = [sheet.cells(at) for at in columns]
    if unknown := [at for side in sides for at, label in enumerate(side) if is_nobody(label)]:
        raise sheet.bad_row(unknown[0], "two known people")
    unified = unify([(sheet.input, side) for side in sides])
    return np.array([unified[a] == unified[b] for a, b in zip(*sides, strict=True)])


def _folds(sheet: Sheet, column: int) -> NumpyArray:
    cells = sheet.cells(column)
    if missing := [at for at, cell in enumerate(cells) if is_missing(cell)]:
        raise sheet.bad_row(missing[0], f"a fold in column {column + 1}")
    keys = list(map(number, cells)) if all(map(_whole, cells)) else list(map(folded, cells))
    return np.unique(keys, return_inverse=True)[1]


def _youtube_faces(sheet: Sheet) -> PairList:
    width = len(sheet.rows[0])
    if odd := [at for at, row in enumerate(sheet.rows) if len(row) != width]:
        raise InputError(f"{sheet.place(odd[0])}: it has another number of fields than line {sheet.lines[0]}")
    return PairList(
        str(sheet.input),
        "YouTube Faces",
        _labels(sheet, width - 1),
        [name for row in sheet.rows for name in row[2:4]],
        sheet.lines,
        _folds(sheet, 0),
        videos=True,
        notes=("The labels are the corrected ones, from the sixth column.",) if width == 6 else (),
    )


def lfw_images(fields: Sequence[str]) -> list[str]:
    sides = (fields[0], fields[1]), (fields[0 if len(fields) == 3 else 2], fields[-1])
    return [f"{person}/{person}_{int(number(image)):04d}.jpg" for person, image in sides]


def _lfw(header: list[int], sheet: Sheet) -> PairList:
    # Kaggle keeps the two classes of a development list in two files.
    path = sheet.input.path
    rows = sheet.rows
    stem = path.name.removeprefix("mis")
    halves = stem.startswith("matchpairs")
    if halves:
        files = (sheet.input.for_file(path.with_name(name)) for name in (stem, f"mis{stem}"))
        rows = [row for file in files for row in lfw_rows(file)]
    images = [image for row in rows for image in lfw_images(row)]
    genuine = np.array([len(row) == 3 for row in rows])
    sizes = int(genuine.sum()), int((~genuine).sum())
    if header and sizes != (int(np.prod(header)),) * 2:
        promise = f"{header[0]} folds of {header[1]}" if len(header) == 2 else header[0]
        raise InputError(
            f"{path}: its header promises {promise} pairs of each class, "
            f"but it has {sizes[0]} genuine and {sizes[1]} impostor pairs"
        )
    return PairList(
        str(path),
        "LFW",
        genuine,
        images,
        None if halves else sheet.lines,
        fold_count=header[0] if len(header) == 2 else None,
        held_out=halves or len(header) == 1,
    )


def lfw_rows(source: Input) -> Sequence[Row]:
    layout, _, sheet = read_layout(source)
    if layout != "LFW":
        raise InputError(f"{source}: expected LFW's format, but it is a list of the kind {layout or 'one line'!r}")
    return sheet.rows


def _two_lines(layout: str, sheet: Sheet) -> PairList:
    labels = []
    for at in range(1, len(sheet.rows), 2):
        first, second = sheet.rows[at - 1 : at + 1]
        if layout == "SLLFW":
            folders = [path_of(name).rpartition("/")[0] for name in (first[0], second[0])]
            if not all(folders):
                raise InputError(f"{sheet.place(at)}: with no labels, each image needs its person's folder")
            labels.append(folders[0] == folders[1])
        elif folded(first[1]) != folded(second[1]):
            raise InputError(f"{sheet.place(at)}: the two lines of a pair have different numbers; is a line missing?")
        else:  # CALFW gives a genuine pair's fold here
            labels.append(number(first[1]) > 0 if _whole(first[1]) else bool(pair_label(first[1])))
    if len(sheet.rows) % 2:
        raise InputError(f"{sheet.place(-1)}: this image has no partner; each pair takes two lines")
    return PairList(str(sheet.input), layout, np.array(labels, bool), sheet.cells(0), sheet.lines[::2])
