"""What one cell of a table can be."""

import functools
import re
from collections.abc import Callable, Sequence
from itertools import islice

from .. import _core
from .names import IMAGE_SUFFIXES

# As pandas, R, SQL and spreadsheets write them. Case matters: Na and Nan are names.
_MISSING = re.compile(r"|nan|NaN|NA|<NA>|#?N/A|n/a|NULL|null|None|\\N|#[A-Z/0]+[!?]")
_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?|nan|NaN|inf|Inf)", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d{1,19}([.,]0*)?|[-+]?\d\.\d{6,}e\+\d\d", re.ASCII)


def plain_title(title: str) -> str:
    """Returns the letters and digits alone, so that `Is Same:` and `is_same` are one title."""
    return re.sub(r"[\W_]+", "", title.casefold())


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def number(cell: str) -> float:
    """A comma can only be a decimal mark here, since a separating one never stays inside a number."""
    return float(cell.replace(",", "."))


def is_whole(cell: str) -> bool:
    return _WHOLE.fullmatch(cell) is not None and number(cell).is_integer()


@functools.lru_cache(256)
def pair_label(cell: str) -> bool | None:
    """Returns True for genuine, False for impostor, and None for anything else."""
    label = _core.parse_label(cell.encode("utf-8", "replace")) if len(cell) < 30 else None
    return None if label is None else label == 1


def is_image(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def is_image_or_path(cell: str) -> bool:
    return is_image(cell) or (("/" in cell or "\\" in cell) and not is_missing(cell))


def is_value(cell: str) -> bool:
    """Returns whether the cell is data, and could be neither a title nor prose."""
    return is_number(cell) or is_image(cell) or (cell != "" and is_missing(cell))


def mostly(test: Callable[[str], bool], cells: Sequence[str]) -> bool:
    """A column keeps its kind despite a few bad cells, which are then refused by their lines."""
    return 4 * sum(map(test, cells)) >= 3 * len(cells) > 0


def are_pair_labels(cells: Sequence[str]) -> bool:
    """Small whole numbers are often something else, so among numbers every cell must be a label."""
    others = list(islice((cell for cell in cells if pair_label(cell) is None), len(cells) // 4 + 1))
    return 4 * len(others) <= len(cells) > 0 and not any(map(is_whole, others)) and not are_reals(cells)


def are_reals(cells: Sequence[str]) -> bool:
    """Returns whether they are numbers, of which some are not whole."""
    fractions = (is_number(cell) and not is_whole(cell) and not is_missing(cell) for cell in set(cells))
    return any(fractions) and are_numbers(cells)


def count_up(cells: Sequence[str]) -> bool:
    """Returns whether they are 0, 1, 2 and so on, or the same from 1."""
    first = int(list(cells[:1]) == ["1"])
    return all(cell == str(expected) for expected, cell in enumerate(cells, first))


def are_numbers(cells: Sequence[str]) -> bool:
    """Returns whether some are numbers, and most are numbers or missing."""
    return any(map(is_number, cells)) and mostly(lambda cell: is_number(cell) or is_missing(cell), cells)
