"""Recognises a pair protocol, and reads those that are not one text file."""

from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import flat
from ..errors import InputError
from .cells import is_whole, number, pair_label
from .columns import Input
from .containers import read_container
from .files import open_input
from .labels import as_text
from .numpy_files import is_numpy_file
from .pair_lists import PairList, mark_of, numbered_in_order
from .pair_text import MOST_MEGABYTES, PAIR_LABEL_TITLES, read_pair_text
from .sheets import read_sheet


def read_protocol(given: Any) -> PairList:
    """Reads a file or CFP's folder; or takes a label for each pair, or rows of two names and a label."""
    source = Input.of(given, "pairs")
    if isinstance(source.value, PairList):
        return source.value
    if not source.is_file:
        return _from_array(source, source.value)
    path = source.path
    if holds_pairs_of_images(path):
        return _read_packed(source)
    if path.is_dir():
        return _read_cfp(path)
    with open_input(path) as file:
        head = file.read(8)
    if head.startswith((b"MATLAB 5", b"MATLAB 7")):
        return _read_matlab(path)
    if head.startswith(b"\x80") or path.suffix == ".bin":
        return _read_bin(path)
    return _read_numpy(source) if is_numpy_file(path) else read_pair_text(source)


def has_own_images(path: Path) -> bool:
    return path.suffix == ".bin" or holds_pairs_of_images(path)


def holds_pairs_of_images(path: Path) -> bool:
    """Returns whether the path looks like a set in AdaFace's or CVLface's layout."""
    if path.suffix.lower() in (".parquet", ".arrow", ".feather"):
        return True
    if not path.is_dir():
        return False
    from .stores.kinds import is_saved_dataset
    from .stores.memfiles import is_bcolz, memfile_of

    is_from_hub = next(path.glob("data/*.parquet"), None) is not None
    return is_from_hub or is_saved_dataset(path) or memfile_of(path).is_file() or is_bcolz(path)


def _read_packed(source: Input) -> PairList:
    import hashlib

    from .image_sets import load_images

    images = load_images(source)
    if images.store is None or images.store.genuine is None:
        raise InputError(
            f"{source}: it has no labels of pairs: neither CVLface's column is_same, nor AdaFace's NAME_list.npy "
            "beside the folder. For a list of pairs, save the table as CSV"
        )

    def told_apart(image: Any) -> tuple[str, bytes]:
        return mark_of(image), hashlib.sha256(image).digest() if isinstance(image, bytes) else b""

    keys = images.each(told_apart)
    marks = [mark for mark, _ in keys]
    return PairList(
        str(source), "packed images", images.store.genuine, None, marks=marks, image_numbers=numbered_in_order(keys)
    )


def _read_bin(path: Path) -> PairList:
    from .bin_files import read_bin

    items, genuine = read_bin(path)
    if not isinstance(items, list):
        return PairList(str(path), "InsightFace .bin", genuine, None)
    marks = list(map(mark_of, items))
    return PairList(str(path), "InsightFace .bin", genuine, None, marks=marks, image_numbers=numbered_in_order(items))


def _read_numpy(source: Input) -> PairList:
    from .fields import Fields, plain_shape

    arrays = read_container(source.path, (*PAIR_LABEL_TITLES, "issamelist"))
    columns = Fields.chooser_of(source, arrays)
    vectors = [at for at, values in enumerate(arrays.values()) if len(plain_shape(values)) == 1 or len(arrays) == 1]
    at = columns.require("label", columns.with_title((*PAIR_LABEL_TITLES, "issamelist")), vectors)
    return _from_array(source, list(arrays.values())[at])


def _from_array(source: Input, values: Any) -> PairList:
    """Labels alone are for embeddings in which rows 2k and 2k + 1 are pair k."""
    if isinstance(values, np.ndarray) and values.dtype == bool and values.ndim == 1:
        return PairList(str(source), "array", np.array(flat(values, str(source))), None)
    rows = np.asarray(values).tolist() if getattr(values, "shape", ())[1:] == (3,) else values
    images = None
    if isinstance(rows, list | tuple) and rows and all(isinstance(row, list | tuple) and len(row) == 3 for row in rows):
        images = [as_text(name) for row in rows for name in row[:2]]
        labels = [as_text(row[2]) for row in rows]
    else:
        labels = list(map(str, flat(values, f"{source} (a label for each pair)").tolist()))
    genuine = list(map(pair_label, labels))
    if None in genuine:
        at = genuine.index(None)
        raise InputError(f"{source}: the label of pair {at} is {labels[at]!r}, not 1 (genuine) or 0 (impostor)")
    return PairList(str(source), "array", np.array(genuine, bool), images)


def protocols_in(path: Path) -> list[Path]:
    """CFP's folder stands for both of its protocols."""
    for split in (path / "Protocol/Split", path / "Split", path):
        if (split / "FP").is_dir():
            return [folder for folder in (split / "FF", split / "FP") if folder.is_dir()]
    return [path]


def _numbered_rows(path: Path, second_is_number: bool) -> list[tuple[str, int, str]]:
    """Returns each row's place, its number, and the rest of it."""
    sheet = read_sheet(Input("pairs", path), MOST_MEGABYTES, ())
    rows = [row[len(sheet.index_columns) :] for row in sheet.rows]
    for at, row in enumerate(rows):
        if len(row) < 2 or not is_whole(row[0]) or (second_is_number and not is_whole(" ".join(row[1:]))):
            raise sheet.bad_row(at, "two numbers" if second_is_number else "a number and a path")
    return [(sheet.place(at), int(number(row[0])), " ".join(row[1:])) for at, row in enumerate(rows)]


def _read_cfp(folder: Path) -> PairList:
    views = folder.resolve().name.upper()
    folds = sorted(part.parent for part in folder.glob("*/same.txt"))
    if views not in ("FF", "FP") or not folds:
        raise InputError(f"{folder}: expected a pair list, or CFP's folder Protocol/Split/FP or Protocol/Split/FF")
    lists = [folder.resolve().parents[1] / f"Pair_list_{view}.txt" for view in views]
    names = [{key: name for _, key, name in _numbered_rows(path, False)} for path in lists]
    images = []
    labels = []
    for fold, part in enumerate(folds):
        for genuine, path in ((True, part / "same.txt"), (False, part / "diff.txt")):
            for place, first, second in _numbered_rows(path, True):
                for key, known, source in zip((first, int(number(second))), names, lists, strict=True):
                    if key not in known:
                        raise InputError(f"{place}: {source.name} has no image {key}")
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
    if not variables.keys() & {"splits", "Splits"}:
        raise InputError(
            f"{path}: it is neither AgeDB's protocol nor YouTube Faces', and holds {', '.join(read_mat(path))[:200]}. "
            "Save the pairs as text, with two names and a label on each line"
        )
    with reading(path, "AgeDB's protocol or YouTube Faces' meta_and_splits.mat"):
        if "Splits" in variables:
            names = [str(_first_field(name)) for name in variables["video_names"].ravel()]
            table = np.moveaxis(variables["Splits"], 2, 0).astype(np.int64)
            folds = np.repeat(np.arange(len(table)), table.shape[1])
            table = table.reshape(-1, 3)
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
