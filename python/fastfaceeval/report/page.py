"""One self-contained HTML page. It has no scripts, and loads nothing."""

import base64
import html
import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np

from ..result import Result
from ..version import __version__
from .inference import candidate_blocks, embed_line, model_line
from .names import label, title
from .summary import Table, comparison_table, group_tables, headline_table, notes, rate, span, verdicts
from .tables import printable, threshold_text

if TYPE_CHECKING:
    from .plots import Picture

MOST_LISTED = 50
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_ERRORS = {
    "impostor": "Most alike impostor pairs: the worst false accepts",
    "genuine": "Least alike genuine pairs: the worst false rejects",
    "false_positive": "Most confident false positives, which may be unlabelled faces",
    "doubtful_face": "Images whose face the detector was unsure of",
    "no_face": "Images in which no face was found",
}


class Markup(str):
    """Text that is already HTML. Any other text is escaped wherever it goes."""


def tag(name: str, *children: object, **attributes: str) -> Markup:
    inside = "".join(child if isinstance(child, Markup) else html.escape(printable(str(child))) for child in children)
    start = " ".join(
        [name, *(f'{key.rstrip("_").replace("_", "-")}="{html.escape(value)}"' for key, value in attributes.items())]
    )
    return Markup(f"<{start}>" if name in ("img", "meta") else f"<{start}>{inside}</{name}>")


def _table(rows: Sequence[Sequence[object]], style: str = "figures") -> Markup:
    head, *body = rows
    cells = [
        tag("tr", *(tag("th", cell) for cell in head)),
        *(tag("tr", *(tag("td", cell) for cell in row)) for row in body),
    ]
    return tag("div", tag("table", *cells, class_=style), class_="scroll")


def _titled(table: Table) -> Markup:
    return tag("div", *[tag("p", table.title, class_="soft")] * bool(table.title), _table(table.rows))


def _image(content: bytes, kind: str, description: str) -> Markup:
    return tag("img", src=f"data:image/{kind};base64,{base64.b64encode(content).decode()}", alt=printable(description))


def page(results: Sequence[Result], figures: Sequence["Picture"], thumbnails: Any) -> str:
    datasets = dict.fromkeys(str(one.settings.get("dataset", one.protocol)) for one in results)
    heading = ", ".join(datasets)
    body = [tag("h1", heading), *_lead(results), *(tag("p", note, class_="note") for note in notes(results))]
    shown = [one for result in results for one in result.compared or [result]]
    if figures:
        panels = len(shown[0].settings.get("subsets", ())) > 1
        drawn = (
            tag("figure", _image(one.png, "png", one.caption), tag("figcaption", one.caption), class_="wide" * panels)
            for one in figures
        )
        body += [tag("h2", "Curves"), tag("div", *drawn, class_="columns")]
    faces = {}
    if thumbnails is not None:
        from .thumbnails import thumbnails_for

        faces = dict(zip(shown, thumbnails_for(shown, thumbnails, MOST_LISTED), strict=True))
    sections = {
        "Groups": lambda one: map(_titled, group_tables(one)),
        "Errors": lambda one: _errors(one, faces.get(one, {})),
        "Details": _details,
        "Settings and inputs": _record,
    }
    for name, parts_of in sections.items():
        found = [(one, parts) for one in shown if (parts := list(parts_of(one)))]
        body += [tag("h2", name)] * bool(found)
        for one, parts in found:
            body += parts if len(shown) == 1 else [tag("details", tag("summary", label(one)), *parts)]
    versions = f"fastfaceeval {__version__}, Python {platform.python_version()}, NumPy {np.__version__}"
    body.append(tag("p", f"Report by {versions}. Every digit is in result.json.", class_="soft"))
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", name_="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", heading),
        tag("style", Markup(files(__package__).joinpath("page.css").read_text())),
    )
    return "<!doctype html>\n" + tag("html", tag("head", *head), tag("body", *body), lang="en") + "\n"


def _lead(results: Sequence[Result]) -> Iterator[Markup]:
    first = results[0]
    if "model" in first.settings:
        yield tag("p", model_line(first), class_="soft")
    if first.protocol == "compare":
        for result in results:
            yield from (tag("p", sentence, class_="verdict") for sentence in verdicts(result))
            yield _titled(comparison_table(result))
    elif first.protocol in ("embed", "check"):
        yield tag(
            "p", embed_line(first) if first.protocol == "embed" else candidate_blocks(first)[-1], class_="verdict"
        )
    elif len(results) > 1:
        yield _titled(headline_table(results))
    else:
        facts = [f"{name.replace('_', ' ')}: {count:,}" for name, count in first.counts.items() if count]
        options = label(first).removeprefix(printable(str(first.settings.get("dataset")))).lstrip(", ")
        yield tag("p", "; ".join([options] * bool(options) + facts), class_="soft")
        cards = (
            tag(
                "div",
                title(first, name),
                tag("b", f"{rate(name, first.metrics[name])} %"),
                tag("small", span(name, first.intervals.get(name)) or "no interval"),
                class_="card",
            )
            for name in first.headline
        )
        yield tag("div", *cards, class_="cards")
        if first.intervals:
            yield tag("p", f"Below each figure is its 95 % interval ({first.interval_method}).", class_="soft")


def _errors(result: Result, faces: Mapping[str | int, bytes]) -> Iterator[Markup]:
    lists = []
    for kind, heading in _ERRORS.items():
        if not (entries := result.worst.get(kind)):
            continue
        keys = [key for key in ("score", "first", "second", "image", "iou", "line") if key in entries[0]]
        rows: list[list[object]] = [list(keys)]
        for entry in entries[:MOST_LISTED]:
            rows.append(
                [
                    tag(
                        "div",
                        _image(faces[entry[key]], "jpeg", str(entry[key]))
                        if key in ("first", "second", "image") and entry[key] in faces
                        else "",
                        _shown(entry[key]),
                        class_="" if isinstance(entry[key], str) else "number",
                    )
                    for key in keys
                ]
            )
            if entry.get("suspect_label"):
                rows[-1][0] = tag("div", rows[-1][0], tag("small", "check the label"))
        lists.append(tag("div", tag("h3", heading), _table(rows, "words")))
    yield from [tag("div", *lists, class_="columns")] * bool(lists)


def _details(result: Result) -> Iterator[Markup]:
    for name, curve in result.curves.items():
        if name in ("identity_angles", "candidates") or name.startswith("recall_by_"):
            rows = (
                [_shown(value).replace("_", " ") for value in row]
                for row in zip(*(one.tolist() for one in curve.values()), strict=True)
            )
            angles = (
                "Angles in degrees: from images to their identity's centre, and from each centre to the nearest other"
            )
            yield tag("h3", angles if name == "identity_angles" else name.replace("_", " ").capitalize())
            yield _table([[key.replace("_", " ") for key in curve], *rows])
    if result.metrics:
        rows = ([name + "*" * (not result.resolves(name)), _metric(result, name)] for name in result.metrics)
        yield tag("details", tag("summary", "All metrics"), _table([["metric", "value"], *rows], "words"))


def _record(result: Result) -> Iterator[Markup]:
    parts: dict[str, Mapping[str, Any]] = {"setting": result.settings, "input": result.inputs}
    parts |= {
        "data fingerprint": result.data,
        "stage": {name: f"{seconds:.3f} s" for name, seconds in result.timings.items()},
    }
    tables = (
        _table([[heading, ""], *([name, _shown(value)] for name, value in part.items())], "words")
        for heading, part in parts.items()
        if part
    )
    yield tag("div", *tables, class_="columns")


def _metric(result: Result, name: str) -> str:
    value = result.metrics[name]
    is_threshold = "threshold" in name and name != "accuracy_at_threshold" and np.isfinite(value)
    return threshold_text(result, value) if is_threshold else _shown(value)


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if np.isfinite(value) else "undefined"
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_shown(one)}" for key, one in value.items() if one is not None) or "in memory"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
