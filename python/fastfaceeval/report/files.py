"""Results as files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..io.files import atomic_output
from ..result import Result


def to_json(results: Sequence[Result]) -> str:
    """One result as an object, several as a list."""
    documents = [result.to_dict() for result in results]
    return json.dumps(documents[0] if len(documents) == 1 else documents, allow_nan=False) + "\n"


def write_embeddings(result: Result, path: Path) -> None:
    """The standard .npz, with the settings that made it as JSON."""
    arrays: dict[str, Any] = dict(result.embeddings or {}, settings=np.array(json.dumps(result.settings)))
    with atomic_output(path) as file:
        np.savez(file, **arrays)


def write_folder(results: Sequence[Result], folder: Path, baselines: Sequence[Result] = ()) -> list[Path]:
    """Writes result.json and a picture of each curve, and returns their paths."""
    from .plots import AXES, draw, draw_precision_recall

    paths = [folder / "result.json"]
    with atomic_output(paths[0]) as file:
        file.write(to_json(results).encode())
    for curve in AXES:
        if curve in results[0].curves:
            paths.append(folder / f"{curve}.png")
            with atomic_output(paths[-1]) as file:
                draw(results, curve, file)
    if results[0].protocol == "wider":
        paths.append(folder / "pr.png")
        with atomic_output(paths[-1]) as file:
            draw_precision_recall(results[0], baselines, file)
    return paths
