"""Embeddings from a file or from memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, StoredMatrix, Vectors, gpu_of, numeric, to_numpy
from ..errors import InputError, check_choice
from .embedding_files import read_embedding_file
from .files import is_path

LAYOUTS = ("auto", "single", "side-by-side")
_KEYS = ("embs", "embs_f", "names", "labels")


@dataclass(frozen=True)
class Embeddings:
    plain: Vectors
    mirrored: Vectors | None
    names: list[str] | None
    labels: Array = None


def load_embeddings(source: Any, layout: str = "auto") -> Embeddings:
    """From a file, a matrix, or a mapping: with InsightFace's keys, or from image names to vectors."""
    check_choice("layout", layout, LAYOUTS)
    name = str(source) if is_path(source) else "embeddings"
    arrays = (
        read_embedding_file(source, _KEYS)
        if is_path(source)
        else source
        if isinstance(source, Mapping)
        else {"": source}
    )
    keys = list(arrays)
    arrays = (
        {key: arrays[key] for key in ("", *_KEYS) if key in arrays}
        if {"", "embs"} & set(keys)
        else _by_name(arrays, name)
    )
    if not arrays.keys() & {"", "embs"}:
        raise InputError(f"{name}: it has no 'embs' array, only: {', '.join(map(repr, keys[:8])) or 'nothing'}")

    plain = _matrix(arrays[""], name) if "" in arrays else _matrix(arrays["embs"], f"{name} (embs)")
    mirrored = None if arrays.get("embs_f") is None else _matrix(arrays["embs_f"], f"{name} (embs_f)")
    if mirrored and mirrored.values.shape != plain.values.shape:
        shapes = tuple(plain.values.shape), tuple(mirrored.values.shape)
        raise InputError(f"{name}: embs has the shape {shapes[0]} but embs_f has {shapes[1]}")
    if layout == "side-by-side":
        if mirrored or plain.dim % 2:
            raise InputError(f"{name}: the side-by-side layout needs one array with an even number of columns")
        both, half = indexable(plain), plain.dim // 2
        plain, mirrored = Vectors(both[:, :half], plain.name), Vectors(both[:, half:], f"{name} (right half)")
    elif layout == "auto" and not mirrored and _halves_alike(plain):
        raise InputError(
            f"{name}: the two halves of each row look like an image and its mirror image. Choose the layout: "
            "side-by-side to sum them as InsightFace does, or single to use the rows as they are (--layout)"
        )
    # Beside `scores`, as ijb_evals saves them, `names` are those of the scores.
    names = None if "scores" in keys else _names(arrays.get("names"), name, plain.rows)
    return Embeddings(plain, mirrored, names, arrays.get("labels"))


def _by_name(vectors: Mapping[Any, Array], source: str) -> dict[str, Array]:
    """A mapping from image names to vectors as one matrix; nothing if it is not that."""
    if len(vectors) < 2 or any(vector is None or isinstance(vector, Mapping | str) for vector in vectors.values()):
        return {}
    rows = [to_numpy(vector, f"{source} ({name})").squeeze() for name, vector in vectors.items()]
    if rows[0].ndim != 1 or any(row.shape != rows[0].shape for row in rows):
        return {}
    return {"embs": np.stack(rows), "names": [str(name) for name in vectors]}


def _matrix(array: Array, name: str) -> Vectors:
    if not isinstance(array, StoredMatrix) and gpu_of(array) is None:
        array = numeric(array, name)
    if len(array.shape) != 2 or array.shape[1] <= 2:
        shape = tuple(array.shape)
        raise InputError(f"{name}: expected the shape (images, dimensions), with 3 or more dimensions, not {shape}")
    return Vectors(array, name)


def indexable(vectors: Vectors) -> Array:
    return vectors.values.mapped() if isinstance(vectors.values, StoredMatrix) else vectors.values


def _halves_alike(vectors: Vectors) -> bool:
    if vectors.dim % 2 or vectors.dim < 64 or vectors.rows < 16:
        return False
    sample = to_numpy(indexable(vectors)[:: max(vectors.rows // 32, 1)], vectors.name).astype(np.float64)
    with np.errstate(all="ignore"):
        left, right = np.hsplit(sample - sample.mean(axis=0), 2)
        return bool((left * right).sum() > 0.6 * np.sqrt((left**2).sum() * (right**2).sum()))


def _names(names: Array, source: str, rows: int) -> list[str] | None:
    if names is None:
        return None
    names = to_numpy(names, f"{source} (names)")
    if names.shape != (rows,):
        raise InputError(f"{source}: there are {rows} embeddings but names has the shape {names.shape}")
    return [name.decode("utf-8", "replace") if isinstance(name, bytes) else str(name) for name in names.tolist()]
