"""AdaFace's validation sets: NAME/memfile/mem_file.dat holds scaled BGR planes, and NAME_list.npy the labels."""

import math
import os
from pathlib import Path

import numpy as np

from ...arrays import NumpyArray, to_numpy
from ...errors import InputError
from ..numpy_files import read_arrays
from ..text import read_json
from .spans import plain_reader
from .store import Contents, Store, check_image_size, damaged

LABELS_ENDING = "_list.npy"
_MOST_ROUNDING = 0.15  # of a pixel value, which float16 needs


def memfile_of(folder: Path) -> Path:
    return folder / "memfile" / "mem_file.dat"


def labels_of(folder: Path) -> Path:
    return Path(os.path.abspath(folder) + LABELS_ENDING)


def is_bcolz(folder: Path) -> bool:
    return (folder / "meta" / "sizes").is_file() and (folder / "data").is_dir()


def bcolz_refusal(folder: Path) -> InputError:
    original = f"{os.path.abspath(folder)}.bin"
    place = "" if os.path.isfile(original) else ", which comes with InsightFace's training sets"
    return InputError(
        f"{folder}: it is a bcolz array, which is not read. Use the file that it was made from, {original}{place}"
    )


def read_layout(path: Path) -> "tuple[tuple[int, ...], np.dtype[np.generic]]":
    """Returns the shape and type that the file beside a memfile states."""
    layout = Path(f"{path}.conf")
    stated = read_json(layout, 1)
    try:
        shape = tuple(map(int, stated["shape"]))
        dtype = np.dtype(str(stated["dtype"]))
    except (LookupError, TypeError, ValueError, OverflowError, SyntaxError):
        raise damaged(layout, "expected a shape and a dtype") from None
    if (
        dtype.kind not in "fiu"
        or min(shape, default=0) < 1
        or math.prod(shape) * dtype.itemsize != os.path.getsize(path)
    ):
        raise damaged(path, f"it does not hold the shape {shape} of {dtype} that {layout.name} states")
    return shape, dtype


def read_memfile(folder: Path) -> Store:
    path = memfile_of(folder)
    read = plain_reader(path)
    shape, dtype = read_layout(path)
    if len(shape) != 4 or shape[1] != 3 or dtype.kind != "f":
        raise InputError(f"{path}: expected N x 3 x height x width of floats, not {shape} of {dtype}")
    size = math.prod(shape[1:]) * dtype.itemsize
    check_image_size(path, size)

    def image(place: int) -> NumpyArray:
        planes = np.frombuffer(read(size, place * size), dtype).reshape(shape[1:])
        with np.errstate(all="ignore"):
            values = planes.astype(np.float32) * np.float32(127.5) + np.float32(127.5)
            pixels = (values + np.float32(0.5)).astype(np.uint8)
            is_whole = np.abs(values - pixels).max() <= _MOST_ROUNDING
        if not is_whole:
            raise InputError(f"{path}: image {place} is not made of pixels that were scaled to run from -1 to 1")
        return np.stack(list(pixels[::-1]), axis=2)

    contents = Contents(shape[0], image)
    listing = labels_of(folder)
    if not listing.exists():
        return Store(contents, [path])
    genuine = to_numpy(read_arrays(listing).get(""), str(listing)).ravel()
    if 2 * len(genuine) != shape[0] or not set(genuine.tolist()) <= {1, 0, -1}:
        raise InputError(f"{listing}: expected a true or false label for every two of the {shape[0]:,} images")
    return Store(contents, [path, listing], genuine=genuine == 1)
