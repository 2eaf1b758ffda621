"""The containers that embeddings come in. None of them can run code."""

import json
import pickle
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .files import PathLike, open_input
from .numpy_files import read_arrays

_SAFETENSOR_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "BF16": "<u2"}


def read_embedding_file(path: PathLike, keys: Collection[str]) -> Mapping[Any, Array]:
    """Its arrays by name, with a lone matrix under "". Of an .npz, arrays outside `keys` are None."""
    suffix = Path(path).suffix.lower()
    if suffix in (".pt", ".pth"):
        return _read_torch(path)
    if suffix == ".safetensors":
        return _read_safetensors(path)
    if suffix == ".mat":
        return _read_matlab(path)
    if suffix == ".bin":
        from .bin_files import read_bin

        items = read_bin(path)[0]
        if not isinstance(items, np.ndarray):
            raise InputError(f"{path}: it holds images, not embeddings; give their embeddings, a row for each image")
        return {"": items}
    arrays, present = read_arrays(path, keys)
    return dict.fromkeys(present) | arrays


def _read_torch(path: PathLike) -> Mapping[Any, Array]:
    try:
        import torch
    except ImportError:
        raise InputError(f"{path}: reading it needs torch; install fastfaceeval[torch]") from None
    with open_input(path) as file:
        if torch.__version__ < "2.6":  # torch compares this as a version, not as text
            raise InputError(f"{path}: reading it safely needs torch 2.6 or later")
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
            raise InputError(f"{path}: it is damaged, or holds more than tensors, lists and dicts") from None
    return content if isinstance(content, Mapping) else {"": content}


def _read_safetensors(path: PathLike) -> Mapping[Any, Array]:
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
    return _lone_matrix(arrays) | ({} if names is None else {"names": names})


def _read_matlab(path: PathLike) -> Mapping[Any, Array]:
    from .mat_files import read_mat, reading

    variables = read_mat(path)
    if "names" in variables:
        with reading(path, "a file whose names are text"):  # a cell array, or a matrix of padded characters
            variables["names"] = [str(np.asarray(name).item()).rstrip() for name in variables["names"].ravel()]
    return _lone_matrix(variables)


def _lone_matrix(arrays: dict[str, Any]) -> dict[str, Any]:
    """Whatever its name, the only matrix of floats in a file is the embeddings."""
    matrices = [
        key
        for key, value in arrays.items()
        if isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind == "f" and min(value.shape) > 1
    ]
    return arrays | {"embs": arrays[matrices[0]]} if len(matrices) == 1 and matrices != ["embs_f"] else arrays
