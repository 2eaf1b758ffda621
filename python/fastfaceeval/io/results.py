"""Saved results."""

import json
import re
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..result import SCHEMA, Result
from .files import PathLike, find_files
from .text import read_text

MOST_MEGABYTES = 512
_START = re.compile(rb'\[?\{"schema": \d')


def is_result_file(path: PathLike) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return _START.match(file.read(32)) is not None
    return False


def load_results(source: PathLike) -> list[Result]:
    """Reads the results from a JSON file, from the folder that holds result.json, or from all that a folder holds."""
    return [result for path in result_files(source) for result in _load(path)]


def result_files(source: PathLike) -> list[Path]:
    if not Path(source).is_dir():
        return [Path(source)]
    if Path(source, "result.json").exists():
        return [Path(source, "result.json")]
    paths = list(filter(is_result_file, (Path(source, name) for name in find_files(source, (".json",)))))
    if not paths:
        raise InputError(f"{source}: it holds no result.json, nor any other result")
    return paths


def _load(path: Path) -> list[Result]:
    text = read_text(path, MOST_MEGABYTES)
    try:
        content = json.loads(text)
        documents = content if isinstance(content, list) else [content]
        if (newest := max(document["schema"] for document in documents)) <= SCHEMA:
            return [Result.from_dict(document) for document in documents]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(f"{path}: it is damaged, or is not a result of fastfaceeval ({error!r:.100})") from None
    raise InputError(f"{path}: it has schema {newest}, from a newer fastfaceeval; this one reads up to {SCHEMA}")
