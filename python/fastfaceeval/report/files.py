"""Results as files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..engine.declaration import label
from ..engine.outputs import FileSet, Outputs
from ..engine.tables import records_of
from ..errors import InputError
from ..io.files import PathLike
from ..result import Result
from .summary import formatted
from .tables import csv_table

_TABLE_FILES = {"table.md": "markdown", "table.csv": "csv", "table.tex": "latex"}


def to_json(results: Sequence[Result]) -> str:
    """Returns one result as an object, and several as a list."""
    documents = [result.to_dict() for result in results]
    return json.dumps(documents[0] if len(documents) == 1 else documents, allow_nan=False) + "\n"


def report_files(outputs: Outputs, folder: PathLike) -> FileSet:
    """Checks the files that every report has."""
    return outputs.file_set(folder, "report", ["result.json", "report.html", *_TABLE_FILES])


def write_report(
    results: Result | Sequence[Result], folder: PathLike, *, baselines: Sequence[Result] = (), thumbnails: Any = None
) -> list[Path]:
    """Writes report.html, result.json, figures, curves and tables, and returns their paths.

    The results should be made with `analyse=True`. The page shows faces only if `thumbnails` names the images.
    `baselines` are more results to plot. The report replaces an earlier one in the folder,
    and nothing else.
    """
    results = [results] if isinstance(results, Result) else list(results)
    inputs = (one.get("path") for result in results for one in result.inputs.values())
    # A saved result that was compared may be in this very folder, and is then an input.
    files = (
        Path(path, "result.json") if Path(path, "result.json").is_file() else path for path in filter(None, inputs)
    )
    return fill_report(report_files(Outputs([*files, thumbnails]), folder), results, baselines, thumbnails)


def fill_report(
    files: FileSet, results: Sequence[Result], baselines: Sequence[Result], thumbnails: object
) -> list[Path]:
    from .page import page, shown_results
    from .plots import pictures

    contents: dict[str, str | bytes] = {"result.json": to_json(results)}
    contents |= {name: formatted(results, form) + "\n" for name, form in _TABLE_FILES.items()}
    shown = shown_results(results)
    for name, rows in _tables(list(dict.fromkeys([*results, *shown]))).items():
        contents.setdefault(f"{name}.csv", csv_table(rows) + "\n")
    figures = list(pictures([*shown, *baselines, *(one for result in results for one in result.baselines)]))
    for figure in figures:
        contents |= {f"{figure.name}.png": figure.png, f"{figure.name}.pdf": figure.pdf}
    faces = {}
    fault = None
    try:
        if thumbnails is not None:
            from .thumbnails import thumbnails_for

            faces = thumbnails_for(shown, thumbnails)
    except InputError as error:  # wrong thumbnails must not cost the report
        fault = error
    contents["report.html"] = page(results, figures, faces)
    with files.replacing():
        paths = [
            files.write(name, content if isinstance(content, bytes) else content.encode("utf-8", "replace"))
            for name, content in contents.items()
        ]
    if fault:
        raise fault
    return paths


def _tables(results: Sequence[Result]) -> dict[str, list[list[object]]]:
    """Returns each curve and list of errors as rows. With several results, a first column says whose each row is."""
    found: dict[str, list[Mapping[str, object]]] = {}
    titles: dict[str, list[str]] = {}  # so that a list without findings still has its file
    for result in results:
        titles |= {name: list(curve) for name, curve in result.curves.items()}
        owner = {"of": label(result)} if len(results) > 1 else {}
        for name, curve in result.curves.items():
            found.setdefault(name, []).extend(owner | row for row in records_of(curve))
        for kind, entries in result.worst.items():
            found.setdefault(f"worst_{kind}", []).extend({**owner, **entry} for entry in entries)
    tables: dict[str, list[list[object]]] = {}
    for name, rows in found.items():
        # A saved result chooses its curves' names, but not where files go.
        heads = list(dict.fromkeys(key for row in rows for key in row)) or titles.get(name)
        if heads and name.isidentifier() and len(name) < 100:
            tables[name] = [[*heads], *([row.get(key, "") for key in heads] for row in rows)]
    return tables
