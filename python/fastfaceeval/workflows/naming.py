"""Short names for several models or results."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..io.files import is_path


def distinct_names(sources: Sequence[object]) -> list[str]:
    """Returns the shortest endings of the paths that tell them apart. What is in memory gets a letter."""
    paths = []
    for at, source in enumerate(sources):
        path = Path(os.path.abspath(source) if is_path(source) else chr(ord("A") + at % 26))
        parts = path.with_suffix("").parts if path.is_file() or path.suffix == ".onnx" else path.parts
        paths.append(parts[:-1] if parts[-1] == "result" else parts)
    names = [parts[-1] for parts in paths]
    for depth in range(1, max(map(len, paths), default=0) + 1):
        if len(set(longer := ["/".join(parts[-depth:]) for parts in paths])) == len(longer):
            return longer
    return [f"{name} ({at})" for at, name in enumerate(names, 1)]
