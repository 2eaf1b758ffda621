"""Values in memory that come with names: a mapping, or a series or data frame whose index is not a row's number."""

from collections.abc import Mapping
from typing import Any

from .labels import as_text

INDEX_TITLE = "image_name"


def is_frame(value: Any) -> bool:
    return hasattr(value, "itertuples")


def index_names(value: Any) -> list[str] | None:
    index = getattr(value, "index", None)
    if not hasattr(index, "dtype") or index is None or index.dtype.kind in "iu":
        return None
    return list(map(as_text, index))


def split_names(value: Any) -> tuple[list[str] | None, Any]:
    """Returns any names, and the values."""
    if isinstance(value, Mapping):
        return list(map(as_text, value)), list(value.values())
    return index_names(value), value


def columns_of(frame: Any) -> dict[str, Any]:
    """An index of names becomes a column."""
    columns = {as_text(title): column.to_numpy() for title, column in frame.items()}
    return columns if (names := index_names(frame)) is None else {INDEX_TITLE: names} | columns
