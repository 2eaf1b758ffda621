"""AdaFace's validation sets, from its memfiles or straight from InsightFace's .bin files."""

import json
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..errors import InputError
from ..io.files import PathLike, atomic_output
from ..io.numpy_files import read_arrays
from ..io.stores.memfiles import bcolz_refusal, is_bcolz, labels_of, memfile_of, read_layout

_SIDE = 112


def get_val_data(data_path: PathLike) -> tuple[NumpyArray, ...]:
    """Returns the images of AgeDB-30, CFP-FP and LFW, their labels, and then CPLFW's and CALFW's two of each."""
    images, labels = zip(*(get_val_pair(data_path, name) for name in ("agedb_30", "cfp_fp", "lfw")), strict=True)
    return *images, *labels, *get_val_pair(data_path, "cplfw"), *get_val_pair(data_path, "calfw")


def get_val_pair(path: PathLike, name: str, use_memfile: bool = True) -> tuple[NumpyArray, NumpyArray]:
    """Returns BGR planes from -1 to 1, and each pair's label. As the original does, it makes a missing memfile."""
    folder = Path(path, name)
    memfile = memfile_of(folder)
    if memfile.is_file() and Path(f"{memfile}.conf").is_file():
        return read_memmap(memfile), _labels(folder)
    images, count = _original(folder)
    if not use_memfile:
        return np.fromiter(images, np.dtype((np.float32, (3, _SIDE, _SIDE))), count), _labels(folder)
    return _write(memfile, images, (count, 3, _SIDE, _SIDE), np.dtype(np.float32)), _labels(folder)


def make_memmap(mem_file_name: PathLike, np_to_copy: Any) -> NumpyArray:
    return _write(Path(mem_file_name), np_to_copy, tuple(np_to_copy.shape), np.dtype(np_to_copy.dtype))


def read_memmap(mem_file_name: PathLike) -> NumpyArray:
    """Changes to the array stay in memory, so the data may be read-only."""
    shape, dtype = read_layout(Path(mem_file_name))
    return np.memmap(mem_file_name, dtype, "c", shape=shape)


def _write(path: Path, rows: Iterable[Any], shape: tuple[int, ...], dtype: "np.dtype[Any]") -> NumpyArray:
    """The layout is written last, so a memfile that has one is whole."""
    with atomic_output(path) as file:
        for row in rows:
            file.write(np.asarray(row, dtype).tobytes())
    with atomic_output(f"{path}.conf") as file:
        file.write(json.dumps({"shape": shape, "dtype": str(dtype)}).encode())
    return read_memmap(path)


def _labels(folder: Path) -> NumpyArray:
    from ..io.bin_files import read_bin

    listing = labels_of(folder)
    return to_numpy(read_arrays(listing)[""], str(listing)) if listing.exists() else read_bin(f"{folder}.bin")[1]


def _original(folder: Path) -> tuple[Iterable[NumpyArray], int]:
    """Returns the images that a memfile is made of, and their number."""
    from ..io.image_sets import load_images

    if is_bcolz(folder) and not Path(f"{folder}.bin").exists():
        if not find_spec("bcolz"):
            raise bcolz_refusal(folder)
        import bcolz

        stored = bcolz.carray(rootdir=str(folder), mode="r")
        return (stored[row] for row in range(len(stored))), len(stored)
    images = load_images(f"{folder}.bin")
    return (_planes(images.read(row), images.place(row)) for row in range(len(images))), len(images)


def _planes(content: Any, name: str) -> NumpyArray:
    from ..models.decoding import as_rgb, decode

    pixels = as_rgb(decode(content, name))
    if pixels.shape[:2] != (_SIDE, _SIDE):
        raise InputError(f"{name}: it is {pixels.shape[1]} x {pixels.shape[0]}, and AdaFace takes {_SIDE} x {_SIDE}")
    shares = pixels[..., ::-1].transpose(2, 0, 1).astype(np.float32) / np.float32(255)
    return np.asarray((shares - np.float32(0.5)) / np.float32(0.5))
