"""Results as files."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.files import PathLike, atomic_output
from ..result import Result
from .names import is_report_file, label
from .summary import formatted
from .tables import csv_table


def to_json(results: Sequence[Result]) -> str:
    """One result as an object, several as a list."""
    documents = [result.to_dict() for result in results]
    return json.dumps(documents[0] if len(documents) == 1 else documents, allow_nan=False) + "\n"


def write_embeddings(result: Result, path: Path) -> None:
    """The standard .npz, with the settings that made it as JSON."""
    arrays: dict[str, Any] = dict(result.embeddings or {}, settings=np.array(json.dumps(result.settings)))
    with atomic_output(path) as file:
        np.savez(file, **arrays)


def write_report(
    results: Result | Sequence[Result], folder: PathLike, *, baselines: Sequence[Result] = (), thumbnails: Any = None
) -> list[Path]:
    """Writes report.html, result.json, figures, curves and tables, and returns their paths.

    The results should be made with `analyse=True`. The page shows faces only if `thumbnails` names the images.
    `baselines` are more curves for the precision-recall figure.
    """
    from .page import page
    from .plots import pictures

    results, paths = [results] if isinstance(results, Result) else list(results), []

    def write(name: str, content: str | bytes) -> None:
        paths.append(Path(folder, name))
        with atomic_output(paths[-1]) as file:
            file.write(content if isinstance(content, bytes) else content.encode("utf-8", "replace"))

    write("result.json", to_json(results))
    for form, suffix in (("markdown", "md"), ("csv", "csv"), ("latex", "tex")):
        write(f"table.{suffix}", formatted(results, form) + "\n")
    shown = [one for result in results for one in result.compared or [result]]
    for name, rows in _tables(results if shown[0] is results[0] else [*results, *shown]).items():
        write(f"{name}.csv", csv_table(rows) + "\n")
    figures = list(pictures([*shown, *baselines]))
    for figure in figures:
        write(f"{figure.name}.png", figure.png)
        write(f"{figure.name}.pdf", figure.pdf)
    names = [path.name for path in paths]
    for name in _files_of_the_last_report(Path(folder)) - set(names):
        Path(folder, name).unlink(missing_ok=True)
    try:
        write("report.html", page(results, figures, thumbnails, names))
    except InputError:
        write("report.html", page(results, figures, None, names))  # wrong thumbnails must not cost the report
        raise
    return paths


def _files_of_the_last_report(folder: Path) -> set[str]:
    if not (folder / "report.html").is_file():
        return set()
    with open(folder / "report.html", "rb") as file:
        listed = re.search(rb'<meta name="files" content="([\w. ]*)">', file.read(4096))
    return {name for name in listed[1].decode().split() if is_report_file(Path(name))} if listed else set()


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
        if rows and is_report_file(Path(f"{name}.csv")) and name.isidentifier()
    }
