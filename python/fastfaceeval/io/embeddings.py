"""Embeddings from a file or from memory."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, Vectors, gpu_of, numeric, to_numpy
from ..errors import InputError, check_choice, spell
from ..stored import StoredMatrix
from .cells import plain_title
from .columns import Input
from .containers import as_arrays, is_container, read_container
from .fields import MIRRORED_TITLES, VECTOR_TITLES, Fields, first_filled, plain_shape
from .frames import is_frame
from .labels import text_column
from .numpy_files import read_arrays

LAYOUTS = ("auto", "single", "side-by-side")
EXTRA_PREFIX = "extra_"  # of the keys of a model's further outputs
DETECTOR_SCORES = "detector_scores"
KEYS = "keys"  # as the label's column: each key of a mapping is a person
_TITLES = (*VECTOR_TITLES, *MIRRORED_TITLES, "names", "imagenames", "labels", "failed", "noface")


@dataclass(frozen=True, eq=False)
class Embeddings:
    """`failed` marks the images in which no face was found. `model` is equal for sets that one model made."""

    input: Input
    plain: Vectors
    mirrored: Vectors | None
    names: list[str] | None
    failed: NumpyArray | None = None
    model: str | None = None
    # Labels are looked for only when they are needed. The argument is the images' folders, if those differ.
    find_labels: Callable[[list[str] | None], Array] = field(default=lambda folders: None, repr=False)

    @property
    def rows(self) -> int:
        return self.plain.rows


def load_embeddings(given: Any, layout: str = "auto") -> Embeddings:
    """Reads a file, a matrix, a mapping of arrays, or a mapping from image names to vectors."""
    check_choice("layout", layout, LAYOUTS)
    source = Input.of(given, "embeddings")
    is_table = is_frame(source.value) or (source.is_file and not is_container(source.path))
    arrays = _arrays_of(source, is_table)
    if source.wanted.get("label") == KEYS and KEYS not in arrays and _is_by_person(arrays):
        source.used.add("label")
        arrays = _with_keys_as_labels(arrays)
        source = Input(source.option, source.value)
    elif _is_by_name(arrays):
        arrays = {"embs": list(arrays.values()), "imagenames": list(arrays)}
        source = Input(source.option, source.value)
    keys = list(arrays)
    columns = Fields.chooser_of(source, arrays, "embs", "embs_f", "failed", noun="column" if is_table else "array")
    matrices = [at for at, values in enumerate(arrays.values()) if _could_be_embeddings(values)]
    floats = [at for at in matrices if _is_float(arrays[keys[at]])]
    mirrored_at = columns.titled("embs_f", ["embsf"], MIRRORED_TITLES)
    titled = [at for at in columns.with_title(VECTOR_TITLES) if at in matrices]
    lone = [0] if keys == [""] else []
    if len(floats) > 2 and not titled and not columns.is_named("embs") and _is_by_person(arrays):
        raise columns.refusal("embs", matrices, f". If each is a person, use label={KEYS}")
    plain_at = columns.require("embs", lone, columns.with_title(["embs"]), titled, floats, matrices)
    if lone:
        source.taken.clear()

    def view(at: int) -> Vectors:
        return _matrix(arrays[keys[at]], f"{source} ({keys[at]})" if keys[at] else str(source))

    plain = view(plain_at)
    mirrored = None if mirrored_at is None or arrays[keys[mirrored_at]] is None else view(mirrored_at)
    if mirrored and mirrored.values.shape != plain.values.shape:
        shapes = tuple(plain.values.shape), tuple(mirrored.values.shape)
        raise InputError(f"{source}: embs has the shape {shapes[0]} but embs_f has {shapes[1]}")
    lengths = {plain_shape(values) for values in arrays.values()}
    if source.is_file and source.path.suffix == ".mat" and (plain.dim,) in lengths and (plain.rows,) not in lengths:
        # MATLAB's users often keep an image in each column.
        plain = Vectors(plain.values.T, plain.name)
        mirrored = mirrored and Vectors(mirrored.values.T, mirrored.name)
    if not is_table:
        _refuse_column_of_labels(plain)
    plain, mirrored = _in_layout(source, plain, mirrored, layout)
    fields = Fields(source, arrays, plain.rows, columns)
    return Embeddings(source, plain, mirrored, fields.names(), fields.failed(), _model_of(arrays), fields.labels)


def is_output_key(key: str) -> bool:
    return key.startswith(EXTRA_PREFIX) or key == DETECTOR_SCORES


def load_outputs(source: Input) -> dict[str, Array]:
    """Returns what `embed` has kept beside the embeddings: the model's further outputs, and the detector's scores."""
    if not source.is_file:
        arrays = source.value if isinstance(source.value, Mapping) else {}
    elif source.path.suffix == ".npz":
        arrays = read_arrays(source.path, lambda keys: list(filter(is_output_key, keys)))
    else:
        arrays = read_container(source.path, ()) if is_container(source.path) else {}
    return {key: values for key, values in arrays.items() if is_output_key(str(key))}


def _arrays_of(source: Input, is_table: bool) -> dict[str, Array]:
    if is_table:
        from .embedding_tables import read_embedding_table, read_frame

        return read_embedding_table(source) if source.is_file else read_frame(source)
    if source.is_file:
        return read_container(source.path, {*_TITLES, "scores", "settings", *map(plain_title, source.wanted.values())})
    arrays = as_arrays(source.value, source)
    return {key: value for key, value in arrays.items() if key != "labels" or value is not None}


def _is_float(values: Array) -> bool:
    while isinstance(values, list | tuple):
        values = first_filled(values)
    return isinstance(values, float) or "float" in str(getattr(values, "dtype", ""))


def _could_be_embeddings(values: Array) -> bool:
    own = tuple(getattr(values, "shape", ()))
    is_one_row = own[:1] == (1,) and len(own) == 2 and _is_float(values)
    shape = own if is_one_row else plain_shape(values)
    return len(shape) == 2 and shape[1] > 2


def _is_by_person(arrays: Mapping[str, Array]) -> bool:
    """Returns whether each value is a vector or a list of them, all of one length."""
    shapes = list(map(plain_shape, arrays.values()))
    alike = len({shape[-1:] for shape in shapes}) == 1 and all(len(shape) in (1, 2) for shape in shapes)
    return len(arrays) > 1 and alike and all(map(_is_float, arrays.values()))


def _with_keys_as_labels(arrays: Mapping[str, Array]) -> dict[str, Array]:
    rows = {key: np.atleast_2d(to_numpy(values, key)) for key, values in arrays.items()}
    return {
        "embs": np.concatenate(list(rows.values())),
        "labels": np.repeat(text_column(rows), list(map(len, rows.values()))),
    }


def _is_by_name(arrays: Mapping[str, Array]) -> bool:
    """Returns whether each key is an image's name, and each value its vector."""
    if len(arrays) < 2 or "embs" in arrays:
        return False
    shapes = {plain_shape(values) for values in arrays.values()} - {(), (0,)}
    return len(shapes) == 1 and len(min(shapes)) == 1 and not any(isinstance(one, str) for one in arrays.values())


def _matrix(values: Array, name: str) -> Vectors:
    if isinstance(values, list | tuple) and len(plain_shape(values)) == 2:
        values = _stacked(values, name)
    elif not isinstance(values, StoredMatrix) and gpu_of(values) is None:
        values = numeric(values, name)
    if len(values.shape) > 2 and len(plain_shape(values)) == 2:
        values = values.reshape(plain_shape(values))
    if len(values.shape) != 2 or values.shape[1] <= 2:
        shape = tuple(values.shape)
        raise InputError(f"{name}: expected the shape (images, dimensions), with 3 or more dimensions, not {shape}")
    return Vectors(values, name)


def _stacked(rows: Any, name: str) -> NumpyArray:
    """An image without an embedding, as DeepFace lists one, gets a row of zeros."""
    vectors = [numeric([] if row is None else row, name).ravel() for row in rows]
    widest = max(vectors, key=len)
    if odd := [at for at, vector in enumerate(vectors) if len(vector) not in (0, len(widest))]:
        raise InputError(f"{name}: row {odd[0]} has {len(vectors[odd[0]])} values, and others have {len(widest)}")
    return np.stack([vector if len(vector) else np.zeros_like(widest) for vector in vectors])


def _in_layout(source: Input, plain: Vectors, mirrored: Vectors | None, layout: str) -> tuple[Vectors, Vectors | None]:
    if layout == "side-by-side":
        if mirrored or plain.dim % 2:
            raise InputError(f"{source}: the side-by-side layout needs one array with an even number of columns")
        both = indexable(plain)
        half = plain.dim // 2
        return Vectors(both[:, :half], plain.name), Vectors(both[:, half:], f"{source} (right half)")
    if layout == "auto" and not mirrored and _halves_alike(plain):
        raise InputError(
            f"{source}: the two halves of each row look like an image and its mirror image. Choose the layout: "
            f"{spell('layout', 'side-by-side')} to sum them as InsightFace does, "
            f"or {spell('layout', 'single')} to use the rows as they are"
        )
    return plain, mirrored


def indexable(vectors: Vectors) -> Array:
    return vectors.values.mapped() if isinstance(vectors.values, StoredMatrix) else vectors.values


def _sample_of(vectors: Vectors) -> NumpyArray:
    values = vectors.values.peek() if isinstance(vectors.values, StoredMatrix) else vectors.values
    return to_numpy(values[:: max(vectors.rows // 32, 1)], vectors.name).astype(np.float64)


def _refuse_column_of_labels(vectors: Vectors) -> None:
    """An odd dimension with whole numbers at one end shows a matrix made by `numpy.c_[labels, embeddings]`."""
    if vectors.dim % 2 == 0 or vectors.dim < 9 or vectors.rows < 16:
        return
    sample = _sample_of(vectors)
    whole = (sample == np.floor(sample)).all(axis=0)
    for end, at in (("first", 0), ("last", -1)):
        if whole[at] and whole.sum() == 1 and len(set(sample[:, at])) > 2:
            raise InputError(f"{vectors.name}: its {end} column is whole numbers, such as labels; store those apart")


def _halves_alike(vectors: Vectors) -> bool:
    if vectors.dim % 2 or vectors.dim < 64 or vectors.rows < 16:
        return False
    sample = _sample_of(vectors)
    with np.errstate(all="ignore"):
        left, right = np.hsplit(sample - sample.mean(axis=0), 2)
        return bool((left * right).sum() > 0.6 * np.sqrt((left**2).sum() * (right**2).sum()))


def _model_of(arrays: Mapping[str, Array]) -> str | None:
    """Returns what `embed` recorded of the model, if that tells it from any other."""
    try:
        model = json.loads(str(arrays["settings"]))["model"]
        return (
            repr(sorted((key, str(value)) for key, value in model.items() if not key.startswith("winograd")))
            if model["sha256"]
            else None
        )
    except (LookupError, ValueError, TypeError, AttributeError):
        return None
