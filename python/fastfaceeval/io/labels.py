"""The one normaliser of labels: of people and of groups, from files, arrays and folder names alike."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..errors import InputError
from .cells import is_missing

_NOBODY = ("-1", "unknown", "unlabelled", "unlabeled")
_PLAIN = re.compile(r"[A-Za-z1-9][A-Za-z0-9_-]*").fullmatch
# A whole number on its way through floats: pandas' 7.0, R's 1e+05 and numpy.savetxt's 7.000e+00.
_AS_FLOAT = re.compile(r"-?\d+\.0+|-?\d(\.\d+)?[eE]\+(0\d|1[0-4])", re.ASCII).fullmatch


def tidy(label: str) -> str:
    """Removes the differences that are surely none."""
    label = (label if label.isascii() else unicodedata.normalize("NFKC", label)).strip()
    if not _AS_FLOAT(label):
        return label
    if "+" not in label:
        return label.partition(".")[0]
    return str(int(float(label))) if float(label).is_integer() else label


def folded(label: str) -> str:
    """Also removes those that are probably none: letter case, leading zeros, doubled blanks and a full stop."""
    if _PLAIN(label):
        return label.lower()
    label = " ".join(tidy(label).casefold().split()).rstrip(".")
    return label.lstrip("0") or "0" if label.isdecimal() else label


def is_nobody(label: str) -> bool:
    """Returns whether the label says that the person is not known."""
    return is_missing(tidy(label)) or folded(label) in _NOBODY


def are_the_same_people(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Returns whether two lists of labels group their rows alike."""
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def as_labels(values: Any, source: object) -> NumpyArray:
    """Returns a vector of integers or of text. What marks a missing value stays such a marker."""
    if isinstance(values, list | tuple) and values and all(isinstance(one, str) for one in values):
        return text_column(map(str, values))
    labels = to_numpy(values, str(source))
    labels = labels.reshape(-1) if labels.ndim == 2 and 1 in labels.shape else labels
    if labels.ndim != 1:
        raise InputError(f"{source}: expected one label for each row, not the shape {labels.shape}")
    if labels.dtype.kind == "f" and (labels == np.floor(labels)).all() and np.abs(labels).max(initial=0) < 2**53:
        return labels.astype(np.int64)
    if labels.dtype.kind in "iu":
        return labels
    return text_column(map(as_text, (labels if labels.dtype.kind in "SOU" else labels.astype(str)).tolist()))


def text_column(texts: Iterable[str]) -> NumpyArray:
    """Returns an array of Python's text. NumPy's own would give every entry the room of the longest."""
    return np.fromiter((text.rstrip("\0") for text in texts), object)  # fixed-width fields are padded with those


def spellings_of(labels: NumpyArray) -> list[str]:
    return list(map(str, labels.tolist()))


def distinct_spellings(labels: NumpyArray) -> tuple[list[str], NumpyArray]:
    """Returns the labels as text, sorted and each once, and every label's place among those."""
    spellings = spellings_of(labels)
    places = {spelling: place for place, spelling in enumerate(sorted(set(spellings)))}
    return list(places), np.fromiter(map(places.__getitem__, spellings), np.intp, len(spellings))


def as_text(value: Any) -> str:
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)


def unify(sets: Sequence[tuple[object, Iterable[str]]]) -> dict[str, str]:
    """Maps each spelling in some named sets of labels to the first spelling of that label.

    Two sets may spell a label differently, as `007` and `7` do. Within one set those could be two labels.
    """
    first: dict[str, str] = {}
    unified = {}
    for source, spellings in sets:
        own: dict[str, str] = {}
        for spelling in spellings:
            key = folded(spelling)
            other = own.setdefault(key, spelling)
            if other is not spelling and tidy(other) != tidy(spelling) and not is_nobody(spelling):
                raise InputError(
                    f"{source}: {other!r} and {spelling!r} may be one group or person; "
                    "spell them alike, or further apart"
                )
            unified[spelling] = first.setdefault(key, spelling)
    return unified
