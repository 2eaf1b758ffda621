"""Who each row of a set of embeddings shows."""

import csv
import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..errors import InputError
from .embeddings import Embeddings
from .files import is_path, read_text
from .images import ImageIndex
from .numpy_files import read_arrays

MOST_MEGABYTES = 2048
_NAME_TITLES = ("name", "image", "file", "filename", "file_name", "path")
_TITLES = ("label", "labels", "id", "identity", "person", "subject", "subject_id", "class")
# As pandas, R, SQL and spreadsheets write them. Case matters: Na and Nan are names.
_MISSING = re.compile(r"nan|NaN|NA|<NA>|#?N/A|n/a|NULL|null|None|\\N|#[A-Z/0]+[!?]")


def identities(source: Embeddings, labels: Any) -> NumpyArray:
    """From `labels` (a file or an array), or the embeddings' own labels, or else the folders in their names."""
    name, rows = source.plain.name, source.plain.rows
    if is_path(labels):
        name, (names, labels) = str(labels), read_labels(Path(labels))
        if names is not None and source.names is not None:
            first: dict[str, Any] = {}
            if twice := next(
                (one for one, label in zip(names, labels, strict=True) if first.setdefault(one, label) != label), None
            ):
                raise InputError(f"{name}: it gives {twice!r} two labels")
            found = ImageIndex(names).find_all(source.names)
            if None in found:
                raise InputError(f"{name}: it has no label for {source.names[found.index(None)]!r}")
            labels = np.asarray(labels)[np.array(found)]
    elif labels is None and source.labels is not None:
        labels = source.labels
    elif labels is None:
        folders = [one.replace("\\", "/").rpartition("/")[0] for one in source.names or [""]]
        if not all(folders):
            loose = f" ({source.names[folders.index('')]!r} is in none)" if source.names else ""
            raise InputError(f"{name}: it has no labels, nor names inside a folder for each person{loose}; give labels")
        labels = [folder.rpartition("/")[2] for folder in folders]
        if len(set(labels)) < len(set(folders)):
            raise InputError(f"{name}: different folders share a name, so a folder may not be a person; give labels")
    labels = to_numpy(labels, "labels")
    labels = labels.reshape(-1) if labels.ndim == 2 and 1 in labels.shape else labels
    if labels.shape != (rows,):
        raise InputError(f"{name}: there are {rows} embeddings but labels has the shape {labels.shape}")
    if (labels != labels).any() or (labels.dtype == object and any(label is None for label in labels)):
        raise InputError(f"{name}: labels has missing values")
    if labels.dtype.kind == "f" and (labels == np.floor(labels)).all() and np.abs(labels).max(initial=0) < 2**53:
        return np.asarray(labels, np.int64)
    return np.asarray(labels, None if labels.dtype.kind in "iu" else str)


def numbered(*sets: NumpyArray) -> list[NumpyArray]:
    """The sets' labels as int32 from 0, equal where the labels are."""
    if all(
        labels.dtype.kind in "iu" and labels.min(initial=0) >= 0 and labels.max(initial=0) < 2**31 for labels in sets
    ):
        return [labels.astype(np.int32) for labels in sets]
    numbers = np.unique(np.concatenate([labels.astype(str) for labels in sets]), return_inverse=True)[1]
    return np.split(numbers.astype(np.int32), np.cumsum([len(labels) for labels in sets])[:-1])


def is_tinyface_list(labels: Any) -> bool:
    return is_path(labels) and Path(labels).suffix == ".mat"


def read_labels(
    path: Path, titles: tuple[str, ...] = _TITLES, two_columns: bool = False
) -> tuple[list[str] | None, Any]:
    """The image names, if the file has them, and the labels."""
    if is_tinyface_list(path):
        from .mat_files import read_mat, reading

        variables = {key.rpartition("_")[2]: value for key, value in read_mat(path).items()}
        with reading(path, "one of TinyFace's lists, with *_set and *_ids"):
            return [str(name.item()) for name in variables["set"].ravel()], variables["ids"].ravel()
    if path.suffix in (".npy", ".npz"):
        arrays = read_arrays(path, ["labels"])[0]
        if not arrays:
            raise InputError(f"{path}: it has no 'labels' array")
        return None, arrays.popitem()[1]
    lines = [(number, line.strip()) for number, line in enumerate(read_text(path, MOST_MEGABYTES).splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(",;")]
    last = lines[-1][1] if lines else ""
    # A blank separates only after a file name, since a person's name may hold one.
    separator = next(
        (mark for mark in "\t;," if mark in last),
        " " if two_columns or "." in last.partition(" ")[0].rstrip(".") else "\t",
    )
    try:
        cells = [[cell.strip() for cell in row] for row in csv.reader((line for _, line in lines), delimiter=separator)]
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    if len(cells) < len(lines):
        raise InputError(f"{path}: a quoted value runs over several lines")
    header = next((at for at, row in enumerate(cells[:5]) if any(cell.lower() in titles + _TITLES for cell in row)), -1)
    if header >= 0 and len(list(filter(None, cells[header]))) > 2:
        wanted = _named_columns(path, [cell.lower() for cell in cells[header]], titles)
        cells = [[row[at] for at in wanted if at < len(row)] for row in cells]
    table = [list(filter(None, row)) for row in cells]
    label_first = header >= 0 and [cell.lower() in titles for cell in table[header]] == [True, False]
    width = len(table[-1]) if table else 1
    for (number, line), row in zip(lines[header + 1 :], table[header + 1 :], strict=False):
        if len(row) != width or width > 2:
            raise InputError(
                f"{path}, line {number}: expected a label, or an image and a label, on each line, not {line[:60]!r}"
            )
    if two_columns and width < 2:
        raise InputError(f"{path}: expected lines of an image or subject and its group")
    columns = [[row[at] for row in table[header + 1 :]] for at in range(width)][:: -1 if label_first else 1]
    # A column of whole numbers gains ".0" on its way through floats.
    plain = {
        label: re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", label))
        for label in dict.fromkeys(columns[-1])
    }
    if missing := next(filter(_MISSING.fullmatch, plain), None):
        number = lines[header + 1 + columns[-1].index(missing)][0]
        raise InputError(f"{path}, line {number}: the label {missing!r} marks a missing value")
    return columns[0] if width == 2 else None, [plain[label] for label in columns[-1]]


def _named_columns(path: Path, header: list[str], titles: tuple[str, ...]) -> tuple[int, int]:
    """Among more columns, that of the names and that of the labels."""
    found = [title for title in header if title in titles]
    found = [titles[0]] if titles[0] in found else found
    keys = [title for title in (*_NAME_TITLES, *_TITLES) if title in header and title not in titles]
    if len(found) != 1 or not keys:
        raise InputError(
            f"{path}: of its columns, call one 'name' and one {titles[0]!r}; they are {', '.join(header)[:200]}"
        )
    return header.index(keys[0]), header.index(found[0])
