"""Files of verification scores."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import NumpyArray, flat, to_numpy
from ..context import Context
from ..errors import InputError, spell
from ..result import ListedError
from .columns import Chooser, Input
from .containers import is_container, read_container
from .fields import Fields, plain_shape
from .labels import folded, is_nobody, unify
from .pair_text import PAIR_LABEL_TITLES
from .score_columns import BOB, one_column_table, score_table, score_titles
from .table import Table

_HASH_MIXER = 0x1E3779B97F4A7C15  # large and odd: the hashes of similar names differ by small multiples of one number
_SUBJECTS = ("subject_a", "subject_b")


@dataclass(frozen=True, eq=False)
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
    spellings: dict[int, str] = field(default_factory=dict)  # of those hashes
    table: Table | None = None
    rows: NumpyArray | None = None  # of the table, if some were left out
    images: tuple[NumpyArray, NumpyArray] | None = None  # hashes too, if they were asked for
    excluded: int = 0

    def without(self, dropped: NumpyArray) -> "ScoreSet":
        kept = np.flatnonzero(~dropped)
        columns = {name: getattr(self, name) for name in ("scores", "labels", "folds", "probes", "groups")}
        taken: dict[str, Any] = {name: column[kept] for name, column in columns.items() if column is not None}
        for name, sides in (("subjects", self.subjects), ("images", self.images)):
            taken[name] = sides and (sides[0][kept], sides[1][kept])
        return replace(self, **taken, rows=kept if self.rows is None else self.rows[kept], excluded=int(dropped.sum()))

    def distinct(self, hashes: NumpyArray) -> tuple[list[str], NumpyArray]:
        """Returns the names behind a column of hashes, and each row's place among them."""
        known = np.unique(hashes)
        return [self.spellings[key] for key in known.tolist()], np.searchsorted(known, hashes)

    def describe(self, context: Context, places: NumpyArray) -> list[ListedError]:
        """Names each pair by the columns that name its two sides, if there are any, and by its line."""
        if self.table is None:
            return [{"first": f"pair {at}", "second": ""} for at in places.tolist()]
        roles = [role for role, _ in self.table.columns]
        pairs: list[ListedError] = []
        for line, cells in self.table.rows(context, places if self.rows is None else self.rows[places]):
            known = dict(zip(roles, cells, strict=False))
            names = [cell for role, cell in zip(roles, cells, strict=False) if role == "other"]
            if "subject_a" in known:
                names = [known["subject_a"], " ".join(known[role] for role in ("subject_b", "probe") if role in known)]
            first, second = names[:2] if len(names) > 1 else (f"line {line}", "")
            pairs.append({"first": first, "second": second, "line": line})
        return pairs


def read_score_file(
    context: Context, source: Input, distance: bool, group: str | None, with_images: bool = False
) -> ScoreSet:
    if is_container(source.path):
        if group:
            raise InputError(f"{source}: a file of arrays has no groups")
        return _read_arrays(source, distance)
    form, table = score_table(source, distance, with_images)
    columns = table.read(context)
    spellings: dict[int, str] = {}
    for of_column in table.spellings.values():
        spellings |= of_column
    failed = np.isnan(columns["score"])
    if failed.any() and not form.startswith(BOB):
        raise InputError(f"{table.place(int(failed.argmax()))}: the score is NaN")
    if has_subjects := columns.keys() >= set(_SUBJECTS):
        _unify_subjects(table, columns, "label" not in columns)
    kept = ~failed
    if group is not None:
        members = _members_of(group, table, columns)
        kept &= members
        failed &= members
    if not kept.all():
        columns = {role: values[kept] for role, values in columns.items()}
    # Some files number each person's probes afresh.
    probes = columns["probe"] + _HASH_MIXER * columns.get("subject_b", 0) if "probe" in columns else None
    return ScoreSet(
        str(source),
        form,
        columns["score"],
        columns["label"] if "label" in columns else columns["subject_a"] == columns["subject_b"],
        columns.get("fold"),
        probes,
        int(np.count_nonzero(failed)),
        (columns["subject_a"], columns["subject_b"]) if has_subjects else None,
        columns.get("group") if group is None else None,
        spellings,
        table,
        None if kept.all() else np.flatnonzero(kept),
        (columns["first"], columns["second"]) if "first" in columns else None,
    )


def _unknown(spellings: dict[int, str]) -> list[int]:
    return [key for key, text in spellings.items() if is_nobody(text)]


def _unify_subjects(table: Table, columns: dict[str, NumpyArray], decide_labels: bool) -> None:
    """Gives all spellings of a subject one hash. Two unknown people are not known to be one, or to be two."""
    spellings = [table.spellings[role] for role in _SUBJECTS]
    if decide_labels and (unknown := _unknown(spellings[0])):
        both = np.isin(columns["subject_a"], unknown) & np.isin(columns["subject_b"], _unknown(spellings[1]))
        if both.any():
            raise InputError(f"{table.place(int(both.argmax()))}: both subjects are missing, so the pair has no label")
    every_spelling = (spellings[0] | spellings[1]).values()
    if len(set(map(folded, every_spelling))) == len(every_spelling):
        return
    unified = unify([(table.path, sorted(side.values())) for side in spellings])
    hash_of = {text: key for side in spellings for key, text in side.items()}
    for role, side in zip(_SUBJECTS, spellings, strict=True):
        if any(unified[text] != text for text in side.values()):
            known = sorted(side)
            usual = np.array([hash_of[unified[side[key]]] for key in known])
            columns[role] = usual[np.searchsorted(known, columns[role])]


def _members_of(group: str, table: Table, columns: dict[str, NumpyArray]) -> NumpyArray:
    spellings = table.spellings.get("group", {})
    unified = unify([(table.path, sorted(spellings.values())), ("the group", [group])])
    keys = [key for key, text in spellings.items() if unified[text] == unified[group]]
    if not keys:
        raise InputError(f"{table.path}: it has no rows of the group {group!r}")
    return np.isin(columns["group"], keys)


def _arrays(source: Input, distance: bool) -> tuple[list[NumpyArray], Chooser]:
    """A matrix of two columns counts as two arrays."""
    titles = [title for tier in score_titles(distance) for title in tier]
    arrays = read_container(source.path, (*titles, *PAIR_LABEL_TITLES))
    if list(arrays) == [""] and plain_shape(arrays[""])[1:] == (2,):
        arrays = dict(zip("12", to_numpy(arrays[""], str(source)).T, strict=True))
    vectors = {key: values for key, values in arrays.items() if len(plain_shape(values)) == 1}
    values = [to_numpy(one, str(source)).reshape(-1) for one in vectors.values()]
    return values, Fields.chooser_of(source, vectors, "score")


def _are_labels(values: NumpyArray) -> bool:
    return values.dtype.kind in "biuf" and bool(np.isin(values, (1, 0, -1)).all())


def _read_arrays(source: Input, distance: bool) -> ScoreSet:
    values, columns = _arrays(source, distance)
    score = columns.titled("score", *score_titles(distance))
    labelled = [at for at, one in enumerate(values) if _are_labels(one)]
    titled = columns.with_title(["labels"]), columns.with_title(PAIR_LABEL_TITLES)
    label = columns.require("label", *titled, labelled, advice=f", or for scores alone use {spell('labels', ...)}")
    if score is None:
        score = columns.require("score", [at for at, one in enumerate(values) if one.dtype.kind in "fiu"])
    return ScoreSet(str(source), "NumPy", flat(values[score], str(source)), flat(values[label], str(source)))


def read_column(context: Context, source: Input, role: str, distance: bool = False) -> NumpyArray:
    """Reads the scores or the labels from a file that need not hold both."""
    if is_container(source.path):
        values, columns = _arrays(source, distance)
        tiers = score_titles(distance) if role == "score" else (PAIR_LABEL_TITLES,)
        fitting = [at for at, one in enumerate(values) if role == "score" or _are_labels(one)]
        return values[columns.require(role, *map(columns.with_title, tiers), fitting, columns.free)]
    table = one_column_table(source, role, distance)
    column = table.read(context)[role]
    if np.isnan(column).any():
        raise InputError(f"{table.place(int(np.isnan(column).argmax()))}: the score is NaN")
    return column
