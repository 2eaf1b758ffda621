"""Files of verification scores."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from ..arrays import NumpyArray, flat, to_numpy
from ..context import Context
from ..errors import InputError
from .files import PathLike, open_input
from .numpy_files import read_arrays
from .table import Kind, Table

HEAD_BYTES = 1 << 16
_HASH_MIXER = 0x1E3779B97F4A7C15  # large and odd: the hashes of similar names differ by small multiples of one number
TITLES = {
    "score": ("score", "scores", "similarity", "cosine", "distance", "dist"),
    "label": ("label", "labels", "issame", "is_same", "same", "genuine", "target", "y_true"),
    "fold": ("fold", "split"),
    "group": ("group",),
    "reference": ("bio_ref_subject_id", "subject_a", "subject_1", "subject1"),
    "subject": ("probe_subject_id", "subject_b", "subject_2", "subject2"),
    "probe": ("probe", "probe_id", "probe_template_id", "probe_key"),
}
KINDS: dict[str, Kind] = {"score": "score", "label": "label", "fold": "integer", "other": "skip"}
BOB_COLUMNS = {4: ["reference", "subject", "probe", "score"], 5: ["reference", "other", "subject", "probe", "score"]}


@dataclass(frozen=True)
class ScoreSet:
    name: str
    format: str
    scores: NumpyArray
    labels: NumpyArray
    folds: NumpyArray | None = None
    probes: NumpyArray | None = None  # equal numbers for the rows of one probe
    failures: int = 0  # to acquire; they are not among the scores
    subjects: tuple[NumpyArray, NumpyArray] | None = None  # like the groups, hashes of their names
    groups: NumpyArray | None = None
    table: Table | None = None
    rows: NumpyArray | None = None  # of the table, if some were left out

    def cells(self, places: NumpyArray) -> list[tuple[int, list[tuple[str, str]]]]:
        """The line of each pair, and its fields with their roles."""
        assert self.table
        rows = (places if self.rows is None else self.rows[places]).tolist()
        lines, roles = self.table.lines(rows), [role for role, _ in self.table.columns]
        return [
            (lines[row][0], list(zip(roles, _fields(lines[row][1], self.table.separator), strict=False)))
            for row in rows
        ]

    def find_subjects(self, names: list[str], source: str) -> list[NumpyArray]:
        """Both subjects of each pair, as places among the names."""
        if self.subjects is None:
            raise InputError(f"{self.name}: it names no subjects to look up in {source}; give it a group column")
        hashes = np.array([_core.hash_text(name.encode("utf-8", "replace")) for name in names])
        order, found = np.argsort(hashes), []
        for role, side in zip(("reference", "subject"), self.subjects, strict=True):
            found.append(order[np.minimum(np.searchsorted(hashes, side, sorter=order), len(order) - 1)])
            if len(unknown := np.flatnonzero(hashes[found[-1]] != side)):
                raise InputError(f"{source}: it has no group for {dict(self.cells(unknown[:1])[0][1])[role]!r}")
        return found

    def describe(self, places: NumpyArray) -> list[dict[str, Any]]:
        """By the columns that name the two sides, if there are any, and by line."""
        if self.table is None:
            return [{"first": f"pair {at}", "second": ""} for at in places.tolist()]
        pairs = []
        for line, cells in self.cells(places):
            known = dict(cells)
            names = [text for role, text in cells if role == "other"]
            if "reference" in known:
                names = [known["reference"], " ".join(known[role] for role in ("subject", "probe") if role in known)]
            first, second = names[:2] if len(names) > 1 else (f"line {line}", "")
            pairs.append({"first": first, "second": second, "line": line})
        return pairs


@dataclass(frozen=True)
class _Line:
    start: int
    end: int
    separator: str
    fields: list[str]


def _head(path: Path) -> list[_Line]:
    """The first lines that have any fields."""
    with open_input(path) as file:
        head = file.read(HEAD_BYTES)
    if b"\0" in head:
        raise InputError(f"{path}: this is not plain text (UTF-16 or compressed?); save it as UTF-8")
    lines, end = [], 0
    for raw in head.splitlines(keepends=True)[: None if len(head) < HEAD_BYTES else -1][:200]:
        start, end, text = (
            end + 3 * raw.startswith(b"\xef\xbb\xbf"),
            end + len(raw),
            raw.decode("utf-8-sig", "replace").strip("\r\n"),
        )
        separator = next((mark for mark in ";\t," if mark in text), " ")
        if fields := _fields(text, separator):
            lines.append(_Line(start, end, separator, fields))
    return lines


def _fields(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ") if separator == " " else line
    fields = [
        field.strip() for field in next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    ]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _is_number(field: str) -> bool:
    try:
        float(field.replace(",", "."))
    except ValueError:
        return False
    return True


def _roles(line: _Line, score_column: str | None) -> list[str]:
    titles = [re.sub(r"[\s-]+", "_", field.lower().lstrip("# ")) for field in line.fields]
    if line.fields[0] == "#" and line.separator == " ":  # numpy.savetxt's header
        del titles[0]
    known = TITLES | ({"score": (re.sub(r"[\s-]+", "_", score_column.lower()),)} if score_column else {})
    roles = ["other"] * len(titles)
    for role, names in known.items():
        # The earliest of a role's names wins, so `score` is taken even beside `distance`.
        name = next((name for name in names if name in titles), None)
        for at in (at for at, title in enumerate(titles) if title == name):
            roles[at] = role
    return roles


def _data_lines(path: Path, lines: list[_Line]) -> list[_Line]:
    """From the first line with a number in it: what stands above is a title."""
    rows = [line for line in lines if not line.fields[0].startswith("#")]
    first = next(
        (at for at, line in enumerate(rows) if _is_number(line.fields[-1]) or _is_number(line.fields[0])), None
    )
    if first is None:
        raise InputError(f"{path}: it has no scores")
    return rows[first:]


def _table(path: Path, roles: list[str], line: _Line, header: bool) -> Table:
    columns = [(role, KINDS.get(role, "text")) for role in roles]
    return Table(path, columns, start=line.end if header else line.start, separator=line.separator)


def _recognise(path: Path, score_column: str | None) -> tuple[str, Table]:
    lines = _head(path)
    for line in lines[:20]:
        roles = _roles(line, score_column)
        if "score" not in roles or (
            len(line.fields) > 1 and line.separator == " " and "label" not in roles and "subject" not in roles
        ):
            continue
        if twice := [role for role in TITLES if roles.count(role) > 1]:
            raise InputError(f"{path}: its header has two {twice[0]} columns")
        if "label" not in roles and not {"reference", "subject"} <= set(roles):
            raise InputError(
                f"{path}: its header has no label column, nor subject_a and subject_b: {', '.join(line.fields)[:200]}"
            )
        from_bob = any("bio_ref_subject_id" in field.lower() for field in line.fields)
        return "bob CSV" if from_bob else "named columns", _table(path, roles, line, header=True)

    rows = _data_lines(path, lines)
    width, titled = (
        len(rows[0].fields),
        next((line for line in lines if line.end <= rows[0].start and len(line.fields) == len(rows[0].fields)), None),
    )
    if score_column or (titled and titled.separator != " " and width > 2):
        raise InputError(
            f"{path}: no column is named {score_column or 'score'!r}; name the one to use with --score-column"
        )
    if width in BOB_COLUMNS and rows[0].separator in " \t":
        return f"bob, {width} columns", _table(path, BOB_COLUMNS[width], rows[0], header=False)
    if width == 2:
        is_label = [
            all(_core.parse_label(row.fields[at]) is not None for row in rows if len(row.fields) == 2) for at in (0, 1)
        ]
        if is_label == [False, True]:
            return "score and label", _table(path, ["score", "label"], rows[0], header=False)
        if is_label == [True, True]:
            raise InputError(f"{path}: either column could be the label; add a header such as 'label,score'")
        return "bob, 2 columns", _table(path, ["label", "score"], rows[0], header=False)
    raise InputError(
        f"{path}: expected a header with score and label, or bob's 2, 4 or 5 columns, but found {width}. "
        "For one file of each class, use --genuine and --impostor"
    )


def _is_numpy(path: Path) -> bool:
    with open_input(path) as file:
        return file.read(6).startswith((np.lib.format.MAGIC_PREFIX, b"PK\3\4"))


def read_score_file(context: Context, source: PathLike, score_column: str | None, group: str | None) -> ScoreSet:
    path = Path(source)
    if _is_numpy(path):
        if score_column or group:
            raise InputError(f"{path}: a NumPy file has no named columns or groups")
        return _read_numpy(path)
    form, table = _recognise(path, score_column)
    columns = dict(zip((role for role, kind in table.columns if kind != "skip"), table.read(context), strict=True))
    failed = np.isnan(columns["score"])
    if failed.any() and not form.startswith("bob"):
        raise InputError(f"{table.place(int(failed.argmax()))}: the score is NaN")
    kept = ~failed
    if group is not None:
        members = columns.get("group", np.zeros(len(kept), int)) == _core.hash_text(group.encode("utf-8", "replace"))
        if not members.any():
            raise InputError(f"{path}: it has no rows of the group {group!r}")
        kept, failed = kept & members, failed & members
    if not kept.all():
        columns = {role: values[kept] for role, values in columns.items()}
    labels = columns["label"] if "label" in columns else columns["reference"] == columns["subject"]
    # Some files number each person's probes afresh.
    probes = columns["probe"] + _HASH_MIXER * columns.get("subject", 0) if "probe" in columns else None
    subjects = (columns["reference"], columns["subject"]) if {"reference", "subject"} <= columns.keys() else None
    return ScoreSet(
        str(path),
        form,
        columns["score"],
        labels,
        columns.get("fold"),
        probes,
        int(np.count_nonzero(failed)),
        subjects,
        columns.get("group") if group is None else None,
        table,
        None if kept.all() else np.flatnonzero(kept),
    )


def _read_numpy(path: Path) -> ScoreSet:
    arrays = {
        key: to_numpy(value, str(path))
        for key, value in read_arrays(path, [*TITLES["score"], *TITLES["label"]])[0].items()
    }
    if "" in arrays and arrays[""].ndim == 2 and arrays[""].shape[1] == 2:
        first, second = (bool(np.isin(column, (1, 0, -1)).all()) for column in arrays[""].T)
        if first != second:
            return ScoreSet(str(path), "NumPy", arrays[""].T[int(first)], arrays[""].T[int(second)])
    scores, labels = (next((arrays[key] for key in TITLES[role] if key in arrays), None) for role in ("score", "label"))
    if scores is None or labels is None:
        raise InputError(
            f"{path}: expected two columns, of labels and scores, or an .npz with both; for scores alone use --labels"
        )
    return ScoreSet(str(path), "NumPy", flat(scores.squeeze(), str(path)), flat(labels.squeeze(), str(path)))


def read_column(context: Context, source: PathLike, role: str = "score") -> NumpyArray:
    """A .npy vector, or the last field of each line, as in pyeer's files."""
    path = Path(source)
    if _is_numpy(path):
        arrays = read_arrays(path, TITLES[role])[0]
        if len(arrays) != 1:
            raise InputError(f"{path}: expected one array of {role}s")
        return np.atleast_1d(to_numpy(arrays.popitem()[1], str(path)).squeeze())
    rows = _data_lines(path, _head(path))
    first = rows[0]
    if (
        first.separator == ","
        and len(first.fields) == 2
        and all(re.fullmatch(r"-?\d+", field) for row in rows for field in row.fields)
    ):
        raise InputError(
            f"{path}: {','.join(first.fields)!r} may be one number with a decimal comma; write decimals with a point"
        )
    table = _table(path, ["other"] * (len(first.fields) - 1) + [role], first, header=False)
    (values,) = table.read(context)
    if np.isnan(values).any():
        raise InputError(f"{table.place(int(np.isnan(values).argmax()))}: the score is NaN")
    return values
