"""MegaFace's lists and feature files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ... import _core
from ...arrays import NumpyArray, unusable_rows
from ...context import Context
from ...errors import InputError, missing_advice
from ...io.cells import is_image, mostly
from ...io.columns import Input
from ...io.fields import IMAGE_TITLES
from ...io.files import PathLike
from ...io.sheets import filled_lines, sheet_of
from ...io.text import read_json, read_text

MOST_MEGABYTES = 1024
PROBE_LIST = "facescrub_features_list.json"
_OPENCV_TYPES = {5: "<f4", 6: "<f8"}
_BATCH = 4096


def read_list(path: PathLike, *keys: str) -> list[list[str]]:
    document = read_json(path, MOST_MEGABYTES)
    try:
        columns = [[str(entry) for entry in document[key]] for key in keys]
    except (LookupError, TypeError, RecursionError):
        raise InputError(f"{path}: expected JSON with the lists {' and '.join(keys)}") from None
    if len(set(map(len, columns))) > 1 or not columns[0]:
        raise InputError(f"{path}: its lists are empty or of different lengths")
    return columns


def distractor_lists(folder: PathLike, sizes: Sequence[int] | None) -> dict[int, Path]:
    """Returns the lists by ascending size: all that the folder has unless `sizes` chooses."""
    matches = (re.fullmatch(r"megaface_features_list\.json_(\d+)_1", path.name) for path in Path(folder).glob("*"))
    sizes = sizes or [int(match[1]) for match in matches if match]
    if not sizes:
        raise InputError(f"{folder}: it holds no megaface_features_list.json_<size>_1; name the devkit's templatelists")
    return {int(size): Path(folder, f"megaface_features_list.json_{int(size)}_1") for size in sorted(sizes)}


def read_noise(source: Input) -> list[str]:
    """Returns the distinct names in a noise list. FaceScrub's may hold blanks, and some lists give each a score."""
    lines = [(at, line) for at, line in filled_lines(read_text(source.path, MOST_MEGABYTES)) if line[0] != "#"]
    if not lines:
        return []
    sheet = sheet_of(source, lines, (*IMAGE_TITLES, "name"), lambda line: line.startswith('"'))
    columns = sheet.chooser("name")
    files = sheet.where(lambda cells: mostly(is_image, cells))
    # Some lines of the published list have a score before the name, and others have none.
    ragged = len(set(map(len, sheet.rows))) > 1 and not sheet.titles
    if ragged:
        return list(dict.fromkeys(row[-1] for row in sheet.rows))
    names = sheet.filled_cells(columns.require("name", columns.with_title(IMAGE_TITLES), files, columns.free), "a name")
    return list(dict.fromkeys(names))


def _layout(path: str) -> tuple[bytes, int, str]:
    """Returns the header that every feature file must share with this one, the dimensions and the type."""
    with open(path, "rb") as file:
        try:
            if path.endswith(".npy"):
                np.lib.format.read_magic(file)
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                kind = dtype.str
                dim = int(np.prod(shape))
            else:
                rows, columns, _, code = np.frombuffer(file.read(16), "<i4").tolist()
                kind = _OPENCV_TYPES[code]
                dim = rows * columns
            if kind not in ("<f2", "<f4", "<f8") or not 0 < dim <= 65536:
                raise ValueError
        except (ValueError, KeyError):
            raise InputError(
                f"{path}: it is cut short, or is not a vector of floats in the devkit's format or .npy"
            ) from None
        length = file.tell()
        file.seek(0)
        return file.read(length), dim, kind


def feature_paths(root: PathLike, names: Sequence[str], ending: str) -> list[str]:
    """The file of each name is root/name + ending. FaceX-Zoo's .npy files replace the image's extension instead."""
    prefix = os.path.join(root, "")
    if ending == ".npy" and not any(os.path.exists(prefix + name + ending) for name in names[:100]):
        names = [os.path.splitext(name)[0] for name in names]
    return [prefix + name + ending for name in names]


def read_features(context: Context, root: PathLike, names: Sequence[str], ending: str, may_lack: bool) -> NumpyArray:
    """With `may_lack`, a file that is absent or holds no usable feature gives a row of zeros."""
    files = feature_paths(root, names, ending)
    present = [at for at, path in enumerate(files) if os.path.exists(path)] if may_lack else range(len(files))
    if may_lack and not present:  # a shard's few files may all be absent
        return np.zeros((len(files), 1), np.float32)
    try:
        header, dim, kind = _layout(files[present[0]])
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; check the folder and the ending") from None
    features = np.empty((len(present), dim), kind)
    for first in range(0, len(present), _BATCH):
        paths = [os.fsencode(files[at]) for at in present[first : first + _BATCH]]
        try:
            _core.read_records(context, paths, header, features[first : first + _BATCH].view(np.uint8))
        except InputError as error:
            if all(map(os.path.exists, paths)):
                raise error from None
            raise InputError(f"{error}. If such images had no face, {missing_advice()}") from None
        context.during("Reading features").tick(first / len(present))
    unusable = unusable_rows(features)
    if not may_lack and unusable.any():
        path = files[int(unusable.argmax())]
        raise InputError(
            f"{path}: its feature is all zeros, or holds NaN or infinity. "
            f"If such images had no face, {missing_advice()}"
        )
    features[unusable] = 0
    if len(present) == len(files):
        return features
    every_row = np.zeros((len(files), dim), kind)
    every_row[present] = features
    return every_row
