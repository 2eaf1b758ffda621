"""Saved results."""

import json
from pathlib import Path

from ..errors import InputError
from ..result import SCHEMA, Result
from .files import PathLike
from .text import read_text

MOST_MEGABYTES = 512


def load_results(source: PathLike) -> list[Result]:
    """Reads the results from a JSON file, or from the folder that holds result.json."""
    path = Path(source, "result.json") if Path(source).is_dir() else Path(source)
    text = read_text(path, MOST_MEGABYTES)
    try:
        content = json.loads(text)
        documents = content if isinstance(content, list) else [content]
        if (newest := max(document["schema"] for document in documents)) <= SCHEMA:
            return [Result.from_dict(document) for document in documents]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(f"{path}: it is damaged, or is not a result of fastfaceeval ({error!r:.100})") from None
    raise InputError(f"{path}: it has schema {newest}, from a newer fastfaceeval; this one reads up to {SCHEMA}")
