"""The binary files that arrays come in, each as arrays by key. None of them can run code."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .cells import plain_title
from .files import open_input
from .labels import as_text
from .numpy_files import is_numpy_file, read_arrays
from .text import read_json

MOST_JSON_MEGABYTES = 2048
_SAFETENSOR_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "BF16": "<u2", "I64": "<i8", "I32": "<i4", "BOOL": "?"}


def _reader_of(path: Path) -> Callable[[Path], Any] | None:
    with open_input(path) as file:
        head = file.read(8)
    suffix = path.suffix.lower()
    if is_numpy_file(path) or suffix in (".npy", ".npz"):
        return read_arrays
    if suffix in (".pt", ".pth"):
        from .torch_files import load_tensors

        return load_tensors
    if suffix == ".mat" or head.startswith((b"MATLAB 5", b"MATLAB 7")):
        return _read_matlab
    if head.startswith(b"\x89HDF"):
        from .mat_files import read_hdf5

        return read_hdf5
    by_suffix: dict[str, Callable[[Path], Any]] = {
        ".safetensors": _read_safetensors,
        ".bin": _read_bin,
        ".json": lambda path: read_json(path, MOST_JSON_MEGABYTES),
    }
    is_pickle = head.startswith(b"\x80") or suffix in (".pkl", ".pickle")
    return by_suffix.get(suffix, _read_pickle if is_pickle else None)


def is_container(path: Path) -> bool:
    return _reader_of(path) is not None


def read_container(path: Path, titles: Collection[str]) -> dict[str, Array]:
    """Returns its arrays by key. Of an .npz with `embs`, only the vectors and the `titles` are unpacked."""
    reader = _reader_of(path)
    assert reader
    if reader is not read_arrays:
        return as_arrays(reader(path), path)

    def needed(keys: list[str]) -> list[str]:
        return [key for key in keys if "embs" not in keys or plain_title(key) in titles]

    arrays = read_arrays(path, needed, vectors_too=True)
    return as_arrays(arrays[""], path) if "" in arrays else arrays


def as_arrays(content: Any, source: object) -> dict[str, Array]:
    """Turns records into columns. A lone array gets the key "", and those of a tuple are numbered from 1."""
    if isinstance(content, Mapping):
        if content and all(_is_numbered(value) for value in content.values()):  # as pandas writes JSON
            return {as_text(key): list(column.values()) for key, column in content.items()}
        return {as_text(key): value for key, value in content.items()}
    if isinstance(content, np.ndarray) and content.dtype.names:
        return {key: content[key] for key in content.dtype.names}
    if not isinstance(content, list | tuple) or not content or _is_scalar(content[0]):
        return {"": content}
    if all(isinstance(record, Mapping) for record in content):
        keys = dict.fromkeys(key for record in content for key in record)
        return {as_text(key): [record.get(key) for record in content] for key in keys}
    first = content[0]
    if isinstance(first, list | tuple) and len(set(map(_is_scalar, first))) > 1:  # such as a path and its vector
        if any(not isinstance(record, list | tuple) or len(record) != len(first) for record in content):
            raise InputError(f"{source}: its records differ in length")
        return {str(at): list(column) for at, column in enumerate(zip(*content, strict=True), 1)}
    if len(content) <= 4 and len(set(map(_depth, content))) > 1:  # such as the vectors and their labels
        return {str(at): array for at, array in enumerate(content, 1)}
    return {"": content}


def _is_numbered(value: Any) -> bool:
    return isinstance(value, Mapping) and all(str(key).isdecimal() for key in value)


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, str | bytes | int | float | np.generic)


def _depth(value: Any) -> int:
    depth = 0
    while isinstance(value, list | tuple) and value and depth < 8:
        value = value[0]
        depth += 1
    return depth + len(getattr(value, "shape", ()))


def _read_pickle(path: Path) -> Any:
    from .pickles import DAMAGE, unpickle

    with open_input(path) as file:
        try:
            return unpickle(file.read())
        except DAMAGE as error:
            raise InputError(
                f"{path}: it is damaged, or holds more than lists, dicts, text, numbers and arrays ({error!r:.200})"
            ) from None


def _read_bin(path: Path) -> Any:
    from .bin_files import read_bin

    items = read_bin(path)[0]
    if not isinstance(items, np.ndarray):
        raise InputError(f"{path}: it holds images, not embeddings; give their embeddings, a row for each image")
    return items


def _read_safetensors(path: Path) -> dict[str, Array]:
    import safetensors

    with open_input(path) as file:
        try:
            tensors = safetensors.deserialize(file.read())
            with safetensors.safe_open(path, "numpy") as opened:
                names = json.loads((opened.metadata() or {}).get("names", "null"))
        except (safetensors.SafetensorError, json.JSONDecodeError) as error:
            raise InputError(f"{path}: it is damaged ({error})") from None
    arrays = {}
    for key, tensor in sorted(tensors):
        if tensor["dtype"] in _SAFETENSOR_TYPES:
            values = np.frombuffer(tensor["data"], _SAFETENSOR_TYPES[tensor["dtype"]]).reshape(tensor["shape"])
            # NumPy has no bfloat16, which is the upper half of a float32.
            arrays[key] = (values.astype(np.uint32) << 16).view(np.float32) if tensor["dtype"] == "BF16" else values
    return arrays | ({} if names is None else {"names": names})


def _read_matlab(path: Path) -> dict[str, Array]:
    from .mat_files import read_mat

    def plain(values: Any) -> Any:
        """Text comes as a cell array, or as a matrix of padded characters."""
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "OU":
            return values
        cells = [np.asarray(cell) for cell in values.ravel()]
        items = [cell.item() if cell.size == 1 else cell.ravel() if cell.size else None for cell in cells]
        return [item.rstrip() if isinstance(item, str) else item for item in items]

    return {name: plain(values) for name, values in read_mat(path).items()}
