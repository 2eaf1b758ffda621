"""Pair protocols in text files, recognised by the shape of their lines."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from .. import _core
from ..errors import InputError
from .files import PathLike, read_text
from .images import IMAGE_SUFFIXES
from .pair_lists import PairList

MOST_MEGABYTES = 256
Row = tuple[int, list[str]]


@functools.lru_cache(1024)
def _whole(field: str) -> bool:
    return field.removesuffix(".0").isdecimal() and len(field) < 10


def _number(field: str) -> int:
    return int(float(field))


_label = functools.lru_cache(64)(_core.parse_label)


def _is_label(field: str) -> bool:
    return len(field) < 30 and _label(field) is not None


def _is_lfw(fields: list[str]) -> bool:
    return len(fields) in (3, 4) and _whole(fields[1]) and _whole(fields[-1]) and not _is_path(fields[0])


def _is_path(field: str) -> bool:
    return "/" in field or "\\" in field or field.lower().endswith(IMAGE_SUFFIXES)


# On a tie the earlier wins: only LFW has lines of four fields, so it can outvote the lists of three.
SHAPES: dict[str, tuple[str, Callable[[list[str]], bool]]] = {
    "label last": ("'a.jpg b.jpg 1'", lambda f: len(f) == 3 and _is_label(f[2])),
    "label first": ("'1 a.jpg b.jpg'", lambda f: len(f) == 3 and _is_label(f[0])),
    "LFW": ("'name 1 2' or 'name 1 other_name 2'", _is_lfw),
    "YouTube Faces": (
        "'1, 1, name/0, name/3, 1'",
        lambda f: len(f) in (5, 6) and _whole(f[0]) and _whole(f[1]) and _is_label(f[-1]),
    ),
    "two lines": ("'a.jpg 1'", lambda f: len(f) == 2 and not _whole(f[0]) and (_whole(f[1]) or _is_label(f[1]))),
    "SLLFW": ("'name/a.jpg'", lambda f: len(f) == 1 and _is_path(f[0]) and not re.search(r"[,;\t]|\.\w+ ", f[0])),
}


def _split(lines: list[tuple[int, str]], separator: str) -> list[Row]:
    rows = []
    for number, line in lines:
        if '"' in line:
            fields = next(
                csv.reader(
                    [line.replace("\t", " ") if separator == " " else line], delimiter=separator, skipinitialspace=True
                )
            )
        elif separator == " ":
            rows += [(number, fields)] if (fields := line.split()) else []
            continue
        else:
            fields = line.split(separator)
        if fields := [field.strip() for field in fields if field.strip()]:
            rows.append((number, fields))
    return rows


def read_rows(path: PathLike) -> tuple[str, list[int], list[Row]]:
    """The shape that most lines have, the numbers in the header if any, and the rows."""
    numbered = enumerate(read_text(path, MOST_MEGABYTES).splitlines(), 1)
    lines = [(number, line) for number, line in numbered if line.strip(" \t,;") and not line.startswith("# ")]
    if long := next((number for number, line in lines if len(line) > 4096), None):
        raise InputError(f"{path}, line {long}: it is longer than 4096 characters")
    sample = lines[:: len(lines) // 101 + 1] if len(lines) > 1000 else lines
    votes: Counter[tuple[str, str]] = Counter()
    splits = {separator: _split(sample, separator) for separator in "\t,; "}
    for shape, (_, fits) in SHAPES.items():
        for separator, rows in splits.items():
            votes[shape, separator] = sum(fits(fields) for _, fields in rows)
    (shape, separator), most = votes.most_common(1)[0]
    if most == 0:
        forms = ", ".join(form for form, _ in SHAPES.values())
        raise InputError(f"{path}: it has no pairs; expected lines like {forms}")

    header: list[int] = []
    rows, (form, fits) = [], SHAPES[shape]
    for number, fields in _split(lines, separator):
        if fits(fields):
            rows.append((number, fields))
            continue
        words = " ".join(fields).split()
        if not rows and not header and len(words) <= 2 and all(map(_whole, words)):
            header = [_number(word) for word in words]
        elif rows or any(word.lower().endswith(IMAGE_SUFFIXES) for word in words) or any(map(_whole, fields)):
            raise InputError(f"{path}, line {number}: expected {form}, not {' '.join(fields)[:80]!r}")
    # Column names such as "first, second, same" have the shape of a pair, but name no file.
    if len(rows) > 1 and any(map(_is_path, rows[1][1])) and not any(_is_path(one) or _whole(one) for one in rows[0][1]):
        del rows[0]
    return shape, header, rows


def read_pair_text(path: Path) -> PairList:
    shape, header, rows = read_rows(path)
    if shape == "LFW":
        return _lfw(path, header, rows)
    if shape in ("two lines", "SLLFW"):
        return _two_lines(path, shape, rows)
    first, label = {"label last": (0, 2), "label first": (1, 0), "YouTube Faces": (2, -1)}[shape]
    images = [name for _, fields in rows for name in fields[first : first + 2]]
    genuine = np.array([_label(fields[label]) == 1 for _, fields in rows])
    lines = [number for number, _ in rows]
    if shape != "YouTube Faces":
        return PairList(str(path), f"one line, {shape}", genuine, images, lines)
    if odd := next((number for number, fields in rows if len(fields) != len(rows[0][1])), None):
        raise InputError(f"{path}, line {odd}: it has another number of fields than line {lines[0]}")
    folds = np.unique([_number(fields[0]) for _, fields in rows], return_inverse=True)[1]
    notes = ("The labels are the corrected ones, from the sixth column.",) * (len(rows[0][1]) == 6)
    return PairList(str(path), shape, genuine, images, lines, folds, videos=True, notes=notes)


def lfw_images(fields: Sequence[str]) -> list[str]:
    sides = (fields[0], fields[1]), (fields[0 if len(fields) == 3 else 2], fields[-1])
    return [f"{person}/{person}_{_number(image):04d}.jpg" for person, image in sides]


def _lfw(path: Path, header: list[int], rows: list[Row]) -> PairList:
    # Kaggle keeps the two classes of a development list in two files.
    stem = path.name.removeprefix("mis")
    halves = stem.startswith("matchpairs")
    if halves:
        rows = [row for name in (stem, f"mis{stem}") for row in read_rows(path.with_name(name))[2]]
    images = [image for _, fields in rows for image in lfw_images(fields)]
    genuine = np.array([len(fields) == 3 for _, fields in rows])
    sizes = int(genuine.sum()), int((~genuine).sum())
    if header and sizes != (int(np.prod(header)),) * 2:
        promise = f"{header[0]} folds of {header[1]}" if len(header) == 2 else header[0]
        raise InputError(
            f"{path}: its header promises {promise} pairs of each class, "
            f"but it has {sizes[0]} genuine and {sizes[1]} impostor pairs"
        )
    lines, count = [number for number, _ in rows], header[0] if len(header) == 2 else None
    return PairList(
        str(path),
        "LFW",
        genuine,
        images,
        None if halves else lines,
        fold_count=count,
        held_out=halves or len(header) == 1,
    )


def _two_lines(path: Path, shape: str, rows: list[Row]) -> PairList:
    labels = []
    for (_, first), (number, second) in zip(rows[::2], rows[1::2], strict=False):
        if shape == "SLLFW":
            folders = [name.replace("\\", "/").rpartition("/")[0] for name in (first[0], second[0])]
            if not all(folders):
                raise InputError(f"{path}, line {number}: with no labels, each image needs its person's folder")
            labels.append(folders[0] == folders[1])
        elif first[1] != second[1]:
            raise InputError(
                f"{path}, line {number}: the two lines of a pair have different numbers; is a line missing?"
            )
        else:  # CALFW gives a genuine pair's fold here
            labels.append(_number(first[1]) > 0 if _whole(first[1]) else _core.parse_label(first[1]) == 1)
    if len(rows) % 2:
        raise InputError(f"{path}, line {rows[-1][0]}: this image has no partner; each pair takes two lines")
    images, lines = [fields[0] for _, fields in rows], [number for number, _ in rows[::2]]
    return PairList(str(path), shape, np.array(labels, bool), images, lines)
