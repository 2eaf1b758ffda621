"""Long JSON lists of objects, as columns. Building a dictionary for each object would take most of a run's time."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..errors import InputError
from .files import PathLike
from .text import read_text


class Words(NamedTuple):
    """Each record has a place among the `values`. The first of those is None, and may be no record's."""

    values: list[Any]
    places: NumpyArray

    def used(self) -> list[int]:
        return list(np.flatnonzero(np.bincount(self.places)).tolist())

    def mapped(self, to: Sequence[object]) -> NumpyArray:
        """Returns, for each record, the entry of `to` that stands for its value."""
        return np.asarray(np.array(to)[self.places])


class Records(NamedTuple):
    """A number that is absent is NaN. `rest` is the document, with the list emptied."""

    numbers: dict[str, NumpyArray]
    words: dict[str, Words]
    rest: Any

    def take(self, rows: NumpyArray) -> "Records":
        numbers = {key: values.take(rows, axis=0) for key, values in self.numbers.items()}
        words = {key: Words(values, places[rows]) for key, (values, places) in self.words.items()}
        return Records(numbers, words, self.rest)


def read_records(
    path: PathLike, most_megabytes: int, member: str, widths: Mapping[str, int], keys: Sequence[str], expected: str
) -> Records:
    """Reads the list under `member`, or else the whole file's. `widths` has the keys of numbers, and `keys` others."""
    text = read_text(path, most_megabytes).encode("utf-8", "replace")
    try:
        numbers, words, first, end = _core.json_records(text, member, list(widths.items()), list(keys), expected)
        return Records(
            {key: values.reshape(-1, widths[key]) for key, values in zip(widths, numbers, strict=True)},
            {key: Words(json.loads(listed), places) for key, (listed, places) in zip(keys, words, strict=True)},
            json.loads(text[:first] + b"[]" + text[end:]),
        )
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid JSON ({getattr(error, 'msg', error)})") from None
