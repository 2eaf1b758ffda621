"""Results as files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.outputs import FileSet, Outputs
from ..errors import InputError
from ..io.files import PathLike, atomic_output
from ..result import Result, as_json
from .names import label
from .summary import formatted
from .tables import csv_table

_TABLE_FILES = {"table.md": "markdown", "table.csv": "csv", "table.tex": "latex"}


def to_json(results: Sequence[Result]) -> str:
    """One result as an object, several as a list."""
    documents = [result.to_dict() for result in results]
    return json.dumps(documents[0] if len(documents) == 1 else documents, allow_nan=False) + "\n"


def write_embeddings(result: Result, path: Path) -> None:
    """Writes the standard .npz, with the settings that made it as JSON."""
    arrays: dict[str, Any] = dict(result.embeddings or {}, settings=np.array(json.dumps(as_json(result.settings))))
    with atomic_output(path) as file:
        np.savez(file, **arrays)


def report_files(outputs: Outputs, folder: PathLike) -> FileSet:
    """Checks the files that every report has."""
    return outputs.file_set(folder, "report", ["result.json", "report.html", *_TABLE_FILES])


def write_report(
    results: Result | Sequence[Result], folder: PathLike, *, baselines: Sequence[Result] = (), thumbnails: Any = None
) -> list[Path]:
    """Writes report.html, result.json, figures, curves and tables, and returns their paths.

    The results should be made with `analyse=True`. The page shows faces only if `thumbnails` names the images.
    `baselines` are more curves for the precision-recall figure. The report replaces an earlier one in the folder,
    and nothing else.
    """
    results = [results] if isinstance(results, Result) else list(results)
    inputs = (one.get("path") for result in results for one in result.inputs.values())
    # A saved result that was compared may be in this very folder, and is then an input.
    files = (
        Path(path, "result.json") if Path(path, "result.json").is_file() else path for path in filter(None, inputs)
    )
    return fill_report(report_files(Outputs([*files, thumbnails]), folder), results, baselines, thumbnails)


def fill_report(files: FileSet, results: Sequence[Result], baselines: Sequence[Result], thumbnails: Any) -> list[Path]:
    from .page import page
    from .plots import pictures

    contents: dict[str, str | bytes] = {"result.json": to_json(results)}
    contents |= {name: formatted(results, form) + "\n" for name, form in _TABLE_FILES.items()}
    shown = [one for result in results for one in result.compared or [result]]
    for name, rows in _tables(results if shown[0] is results[0] else [*results, *shown]).items():
        contents.setdefault(f"{name}.csv", csv_table(rows) + "\n")
    figures = list(pictures([*shown, *baselines]))
    for figure in figures:
        contents |= {f"{figure.name}.png": figure.png, f"{figure.name}.pdf": figure.pdf}
    fault = None
    try:
        contents["report.html"] = page(results, figures, thumbnails)
    except InputError as error:  # wrong thumbnails must not cost the report
        contents["report.html"] = page(results, figures, None)
        fault = error
    with files.replacing():
        paths = [
            files.write(name, content if isinstance(content, bytes) else content.encode("utf-8", "replace"))
            for name, content in contents.items()
        ]
    if fault:
        raise fault
    return paths


def _tables(results: Sequence[Result]) -> dict[str, list[list[Any]]]:
    """Each curve and list of errors as rows. With several results, a first column says whose each row is."""
    found: dict[str, list[dict[str, Any]]] = {}
    for result in results:
        owner = {"of": label(result)} if len(results) > 1 else {}
        for name, curve in result.curves.items():
            rows = zip(*(column.tolist() for column in curve.values()), strict=False)
            found.setdefault(name, []).extend(owner | dict(zip(curve, row, strict=True)) for row in rows)
        for kind, entries in result.worst.items():
            found.setdefault(f"worst_{kind}", []).extend(owner | entry for entry in entries)
    titles = {name: list(dict.fromkeys(key for row in rows for key in row)) for name, rows in found.items()}
    # A saved result chooses its curves' names, but not where files go.
    return {
        name: [titles[name], *([row.get(key, "") for key in titles[name]] for row in rows)]
        for name, rows in found.items()
        if rows and name.isidentifier() and len(name) < 100
    }
