"""Recognises a pair protocol, and reads those that are not one text file."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .files import PathLike, open_input, read_text
from .pair_lists import PairList, marks_of
from .pair_text import MOST_MEGABYTES, read_pair_text


def read_protocol(source: PathLike | PairList) -> PairList:
    if isinstance(source, PairList):
        return source
    path = Path(source)
    if path.is_dir():
        return _read_cfp(path)
    with open_input(path) as file:
        head = file.read(8)
    if head.startswith(b"MATLAB"):
        return _read_matlab(path)
    if head.startswith(b"\x80") or path.suffix == ".bin":
        from .bin_files import read_bin

        items, genuine = read_bin(path)
        marks = marks_of(items) if isinstance(items, list) else None
        return PairList(str(path), "InsightFace .bin", genuine, None, marks=marks)
    return read_pair_text(path)


def protocols_in(path: Path) -> list[Path]:
    """CFP's folder stands for both of its protocols."""
    for split in (path / "Protocol/Split", path / "Split", path):
        if (split / "FP").is_dir():
            return [folder for folder in (split / "FF", split / "FP") if folder.is_dir()]
    return [path]


def _fields(path: Path, pattern: str, form: str) -> list[tuple[int, str, str]]:
    rows = []
    for number, line in enumerate(read_text(path, MOST_MEGABYTES).splitlines(), 1):
        if line.strip():
            if len(line) > 4096 or not (match := re.fullmatch(pattern, line.strip())):
                raise InputError(f"{path}, line {number}: expected {form}, not {line[:60]!r}")
            rows.append((number, match[1], match[2]))
    return rows


def _read_cfp(folder: Path) -> PairList:
    views, folds = folder.resolve().name.upper(), sorted(part.parent for part in folder.glob("*/same.txt"))
    if views not in ("FF", "FP") or not folds:
        raise InputError(f"{folder}: expected a pair list, or CFP's folder Protocol/Split/FP or Protocol/Split/FF")
    lists = [folder.resolve().parents[1] / f"Pair_list_{view}.txt" for view in views]
    names = [
        {int(key): name for _, key, name in _fields(path, r"(\d{1,9})\s+(\S.*)", "a number and a path")}
        for path in lists
    ]
    images, labels = [], []
    for fold, part in enumerate(folds):
        for genuine, path in ((True, part / "same.txt"), (False, part / "diff.txt")):
            for number, *keys in _fields(path, r"(\d{1,9})[\s,;]+(\d{1,9})", "two numbers"):
                for key, known, source in zip(map(int, keys), names, lists, strict=True):
                    if key not in known:
                        raise InputError(f"{path}, line {number}: {source.name} has no image {key}")
                    images.append(known[key])
                labels.append((genuine, fold))
    table = np.array(labels, np.int64).reshape(-1, 2)
    return PairList(str(folder), f"CFP-{views}", table[:, 0] == 1, images, folds=table[:, 1])


def _first_field(cell: Any) -> Any:
    """Unwraps SciPy's one-element arrays and structs, down to the first value in them."""
    while isinstance(cell, np.ndarray | np.void):
        cell = cell.flat[0] if isinstance(cell, np.ndarray) else cell[0]
    return cell


def _read_matlab(path: Path) -> PairList:
    from .mat_files import read_mat, reading

    variables = read_mat(path, ("splits", "Splits", "video_names"))
    with reading(path, "AgeDB's protocol or YouTube Faces' meta_and_splits.mat"):
        if "Splits" in variables:
            names = [str(_first_field(name)) for name in variables["video_names"].ravel()]
            table = np.moveaxis(variables["Splits"], 2, 0).astype(np.int64)
            folds, table = np.repeat(np.arange(len(table)), table.shape[1]), table.reshape(-1, 3)
            if table[:, :2].min() < 1:
                raise ValueError("its videos are not numbered from 1")
            images = [names[number - 1] for number in table[:, :2].ravel()]
            return PairList(str(path), "YouTube Faces", table[:, 2] == 1, images, folds=folds, videos=True)
        splits = [cell.flat[0] for cell in variables["splits"].ravel()]
        images = [f"{_first_field(image)}.jpg" for split in splits for image in split[0].T.ravel()]
        labels = [split[1].ravel() == 1 for split in splits]
        folds = np.repeat(np.arange(len(labels)), list(map(len, labels)))
        if len(images) != 2 * len(folds):
            raise ValueError("its pairs and labels disagree")
        return PairList(str(path), "AgeDB", np.concatenate(labels), images, folds=folds)
