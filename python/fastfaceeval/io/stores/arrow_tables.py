"""Tables of images, as Hugging Face's `datasets` and CVLface store them: which column plays which role."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import NumpyArray
from ...errors import InputError
from ..cells import pair_label
from ..columns import Chooser, Input
from ..fields import CLASS_TITLES, IMAGE_TITLES, PERSON_TITLES
from .arrow_files import ArrowFiles, ParquetFiles
from .packed_names import NamePacker, PackedNames, text_array
from .store import Store

PAIR_TITLES = ("issame", "same", "sameperson")
_BYTES = ("binary", "large_binary", "binary_view")
_TEXT = ("string", "large_string", "string_view")


def read_parquet(source: Input, paths: Sequence[Path]) -> Store:
    return _read_table(source, paths, ParquetFiles(paths))


def read_arrow(source: Input, paths: Sequence[Path]) -> Store:
    return _read_table(source, paths, ArrowFiles(paths))


def _read_table(source: Input, paths: Sequence[Path], files: ArrowFiles | ParquetFiles) -> Store:
    schema = files.schema(paths[0])
    for path in paths[1:]:
        if not files.schema(path).equals(schema):
            raise InputError(f"{path}: it has other columns than {paths[0]}; name the files of one set, as in 'a-*'")
    titles = schema.names
    kinds = list(map(_kind_of, schema))
    parts = [{one.name: _kind_of(one) for one in field.type} if _is_struct(field) else {} for field in schema]
    columns = Chooser(source, ("image", "name", "label"), titles, kinds)
    encoded = [at for at in range(len(titles)) if kinds[at] in _BYTES or parts[at].get("bytes") in _BYTES]
    image = columns.require("image", encoded)
    if image not in encoded:
        raise InputError(f"{source}: its column {titles[image]!r} holds {kinds[image]}, not the bytes of images")
    contents = files.images([titles[image], "bytes"] if parts[image] else [titles[image]])

    def values(*name: str) -> NumpyArray | PackedNames:
        return _gathered(source, files.values(name))

    order = _order(values("index")) if "index" in titles else None
    if (same := columns.titled("same", PAIR_TITLES)) is not None:
        return Store(contents, paths, order=order, genuine=_pair_labels(source, values(titles[same]), order))

    texts = [at for at in columns.with_title((*IMAGE_TITLES, "key")) if kinds[at] in _TEXT]
    names = None
    if (name := columns.choose("name", texts)) is not None:
        names = _as_names(values(titles[name]))
    elif parts[image].get("path") in _TEXT and not columns.is_named("name"):
        names = _if_distinct(_as_names(values(titles[image], "path")))

    @cache
    def find_labels() -> NumpyArray | None:
        label = columns.titled("label", PERSON_TITLES, CLASS_TITLES)
        found = None if label is None else values(titles[label])
        return text_array(found) if isinstance(found, PackedNames) else found

    return Store(contents, paths, names, order, find_labels)


def _kind_of(field: Any) -> str:
    """A categorical column of text is text."""
    return (
        "string"
        if str(field.type).startswith(("dictionary<values=string", "dictionary<values=large_s"))
        else str(field.type)
    )


def _is_struct(field: Any) -> bool:
    return str(field.type).startswith("struct<")


def _gathered(source: Input, batches: Any) -> NumpyArray | PackedNames:
    """Returns whole numbers as an array, with -1 where one is missing, and anything else as text."""
    numbers = []
    texts = NamePacker(source)
    for batch in batches:
        cells = batch.to_pylist()
        if str(batch.type).startswith(("int", "bool")):
            numbers.append(np.array([-1 if cell is None else cell for cell in cells], np.int64))
        else:
            texts.extend(b"" if cell is None else str(cell).encode() for cell in cells)
    return np.concatenate(numbers) if numbers else texts.finish()


def _as_names(values: NumpyArray | PackedNames) -> PackedNames:
    return values if isinstance(values, PackedNames) else PackedNames(values.astype("S"))


def _if_distinct(names: PackedNames) -> PackedNames | None:
    """`datasets` keeps at most a file's own name, which need not tell it from those in other folders."""
    return None if (names.encoded == b"").any() or names.repeated(np.argsort(names.encoded)) else names


def _order(index: NumpyArray | PackedNames) -> NumpyArray | None:
    """CVLface sorts the rows by their `index`."""
    if isinstance(index, PackedNames):
        return None
    order = np.argsort(index, kind="stable")
    return order if np.array_equal(index[order], np.arange(len(index))) else None


def _pair_labels(source: Input, values: NumpyArray | PackedNames, order: NumpyArray | None) -> NumpyArray:
    labels = [pair_label(str(value)) for value in (values if order is None else values[order])]
    if None in labels or labels[::2] != labels[1::2]:
        raise InputError(f"{source}: expected a row for each image of each pair in turn, both with the pair's label")
    return np.array(labels[::2], bool)
