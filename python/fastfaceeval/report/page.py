"""Gathers what page.html shows. The page is self-contained: it has no scripts, and loads nothing."""

import base64
import functools
import html
import json
import math
import platform
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import numpy as np

from ..arrays import NumpyArray
from ..engine.declaration import (
    dataset_of,
    declaration_of,
    label,
    leading_figures,
    metric_of,
    model_name_of,
    starred_title,
)
from ..engine.model_record import model_line
from ..engine.tables import Block, Table, records_of
from ..engine.thresholds import threshold_text
from ..errors import printable
from ..result import IMAGE_KEYS, ListedError, Result, as_json
from ..version import __version__
from .leaderboard import Leaderboard, Markup
from .plots import Picture
from .summary import explained_terms, headline_table, lead_of, notes, section_tables

MOST_LISTED = 50
MOST_OPENINGS = 6
Thumbnails = Mapping[Any, bytes]  # JPEGs by the names of their images


class Card(NamedTuple):
    title: str
    value: str
    interval: str


class Cell(NamedTuple):
    text: str
    is_number: bool
    face: bytes | None
    is_suspect: bool


class ErrorList(NamedTuple):
    heading: str
    heads: list[str]
    rows: list[list[Cell]]


class Details(NamedTuple):
    """What the page shows of one result below the curves."""

    label: str
    sections: dict[str, list[Table]]
    errors: list[ErrorList]
    curves: list[Table]
    metrics: list[list[str]]
    records: list[Table]


def page(results: Sequence[Result], pictures: Sequence[Picture], thumbnails: Mapping[Result, Thumbnails]) -> str:
    first = results[0]
    lead: list[Block] = lead_of(results)
    if not lead and len(results) > 1:
        lead = [headline_table(results)]
    details = [_details(one, thumbnails.get(one, {})) for one in shown_results(results)]
    sections: dict[str, list[Details]] = {}
    for one in details:
        for heading in one.sections:
            sections.setdefault(heading, []).append(one)
    benchmarks = ", ".join(dict.fromkeys(map(dataset_of, results)))
    models = ", ".join(dict.fromkeys(filter(None, map(model_name_of, results))))
    return _template("page.html").render(
        heading=f"{models} on {benchmarks}" if models else benchmarks,
        model=model_line(first),
        opening=_opening(results),
        terms=explained_terms(first, [headline_table(results), *lead, *section_tables(results)]),
        lead=lead,
        facts=_facts(first),
        cards=[_card(first, name) for name in leading_figures(first)],
        interval_method=first.interval_method if first.intervals else None,
        notes=notes(results),
        pictures=pictures,
        details=details,
        sections=sections,
    )


def _opening(results: Sequence[Result]) -> list[str]:
    """Each of a few results has its first sentence alone."""
    openings = [declaration_of(one).opening(one) for one in results[: MOST_OPENINGS + 1]]
    if len(results) == 1:
        return openings[0]
    if len(results) > MOST_OPENINGS:
        return []
    return [f"{label(one)}: {opening[0]}" for one, opening in zip(results, openings, strict=True) if opening]


def leaderboard_page(board: Leaderboard, pictures: Mapping[str, Picture]) -> str:
    """`pictures` are by the benchmarks' titles."""
    markup = Markup(lambda text: html.escape(printable(text)), "<b>{}</b>", "Bold marks", "†", "\N{EN DASH}")
    cells = [(row, title, one) for title, members in board.results.items() for row, one in members.items()]
    return _template("leaderboard.html").render(
        heading=f"{_some(board.rows, 'model')} on {_some(list(board.results), 'benchmark')}",
        heads=board.heads(),
        rows=board.body(markup),
        legend=board.legend(markup),
        pictures=pictures,
        remarks=[f"{row} on {title}: {note}" for row, title, one in cells for note in one.notes],
        models=list(dict.fromkeys(f"{row}: {line}" for row, _, one in cells if (line := model_line(one)))),
    )


def _some(names: Sequence[str], kind: str) -> str:
    return names[0] if len(names) == 1 else f"{len(names)} {kind}s"


def shown_results(results: Sequence[Result]) -> list[Result]:
    """Returns the results, with each comparison replaced by those that it compares."""
    return [one for result in results for one in result.compared or [result]]


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.globals["versions"] = (
        f"fastfaceeval {__version__}, Python {platform.python_version()}, NumPy {np.__version__}"
    )
    return environment.get_template(name)


def _facts(result: Result) -> str:
    variant = label(result).removeprefix(dataset_of(result)).lstrip(", ")
    counts = [f"{name.replace('_', ' ')}: {count:,}" for name, count in result.counts.items() if count]
    return "; ".join(filter(None, [variant, *counts]))


def _card(result: Result, name: str) -> Card:
    metric = metric_of(result, name)
    unit = " %" if metric.unit == "fraction" else ""
    interval = metric.show_interval(result.intervals.get(name))
    return Card(starred_title(result, name), metric.show(result.metrics[name]) + unit, interval)


def _details(result: Result, faces: Thumbnails) -> Details:
    declaration = declaration_of(result)
    headings = {**declaration.error_lists}
    headings |= {kind: _words(kind).capitalize() for kind in result.worst if kind not in headings}
    listed = declaration.listed_curves(result)
    return Details(
        label(result),
        {heading: tables for heading, tables in declaration.sections(result).items() if tables},
        [
            _error_list(heading, result.worst[kind], faces)
            for kind, heading in headings.items()
            if result.worst.get(kind)
        ],
        [_curve_table(listed[name], curve) for name, curve in result.curves.items() if name in listed],
        [[name if result.resolves(name) else f"{name}*", _exact(result, name)] for name in result.metrics],
        _records(result),
    )


def _error_list(heading: str, entries: Sequence[ListedError], faces: Thumbnails) -> ErrorList:
    heads = sorted((key for key in entries[0] if key != "suspect_label"), key=lambda key: key != "score")
    rows = []
    for entry in entries[:MOST_LISTED]:
        values: Mapping[str, object] = entry
        row = []
        for key in heads:
            value = values.get(key, "")
            face = faces.get(value) if key in IMAGE_KEYS else None
            is_suspect = key == heads[0] and entry.get("suspect_label", False)
            row.append(Cell(_shown(value), not isinstance(value, str), face, is_suspect))
        rows.append(row)
    return ErrorList(heading, heads, rows)


def _curve_table(heading: str, curve: Mapping[str, NumpyArray]) -> Table:
    rows = [[_words(_shown(value)) for value in row.values()] for row in records_of(curve)]
    return Table(heading, [list(map(_words, curve)), *rows])


def _records(result: Result) -> list[Table]:
    parts: dict[str, Mapping[str, object]] = {
        "setting": result.settings,
        "input": result.inputs,
        "data fingerprint": result.data,
        "stage": {name: f"{seconds:.3f} s" for name, seconds in result.timings.items()},
    }
    return [
        Table("", [[head, ""], *([name, _shown(value)] for name, value in part.items())])
        for head, part in parts.items()
        if part
    ]


def _exact(result: Result, name: str) -> str:
    value = result.metrics[name]
    if metric_of(result, name).unit == "score" and math.isfinite(value):
        return threshold_text(result, value)
    return _shown(value)


def _words(name: str) -> str:
    return name.replace("_", " ")


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if math.isfinite(value) else "undefined"
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_shown(one)}" for key, one in value.items() if one is not None) or "in memory"
    return value if isinstance(value, str) else json.dumps(as_json(value), ensure_ascii=False)
