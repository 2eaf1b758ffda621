"""Who each row of a set of embeddings shows."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell
from .columns import Input
from .embeddings import KEYS, Embeddings
from .frames import split_names
from .label_lists import LabelList, read_labels
from .labels import as_labels, distinct_spellings, is_nobody, spellings_of, text_column, unify


@dataclass(frozen=True, eq=False)
class Identities:
    """`labels` has an integer or a text for each row, and then for each image that is listed but `absent`."""

    source: str
    labels: NumpyArray
    absent: list[str] = field(default_factory=list)
    lines: NumpyArray | None = None
    listed: LabelList | None = None
    parent_folder: str | None = None  # the one that holds the people's folders, if those gave the labels

    @property
    def from_tinyface(self) -> bool:
        return self.listed is not None and self.listed.from_tinyface

    def place(self, row: int) -> str:
        return f"{self.source}, row {row}" if self.lines is None else f"{self.source}, line {self.lines[row]}"

    def without_absent(self) -> "Identities":
        return replace(self, labels=self.labels[: len(self.labels) - len(self.absent)], absent=[])


def identities(embeddings: Embeddings, given: Input | None) -> Identities:
    """Takes them from `given`, or else from the embeddings' own labels or the folders in their names."""
    if given is None:
        found = _own_identities(embeddings)
    elif given.is_file or split_names(given.value)[0] is not None:
        listed = read_labels(given, embeddings.names)
        rows = listed.rows_of(embeddings.names)
        spare = listed.others(rows) if embeddings.names else {}
        rows = np.concatenate([rows, np.array(list(spare.values()), int)])
        lines = None if listed.lines is None else np.array(listed.lines)[rows]
        found = Identities(str(given), listed.labels[rows], list(spare), lines, listed)
    else:
        found = Identities(str(embeddings.input), as_labels(given.value, given))
    if (count := len(found.labels) - len(found.absent)) != embeddings.rows:
        titled = f". If its first line is a title, name it with {spell('columns', 'label=TITLE')}"
        raise InputError(
            f"{found.source}: there are {embeddings.rows} embeddings but labels has the shape ({count},)"
            + (titled if found.lines is not None and count == embeddings.rows + 1 else "")
        )
    return found


def _folders_of(embeddings: Embeddings) -> list[str]:
    return [name.replace("\\", "/").rpartition("/")[0] for name in embeddings.names or [""]]


def if_labelled(embeddings: Embeddings) -> Embeddings | None:
    """Returns None for a set without labels. A column is given out only once, so what is found is kept."""
    folders = set(_folders_of(embeddings))
    if len(folders) > 1 and all(folders):
        return embeddings
    labels = embeddings.find_labels(None)
    return None if labels is None else replace(embeddings, find_labels=lambda folders: labels)


def _own_identities(embeddings: Embeddings) -> Identities:
    source = embeddings.input
    folders = _folders_of(embeddings)
    distinct = list(dict.fromkeys(folders))
    has_people = all(distinct) and len(distinct) > 1
    labels = None if "folder" in source.wanted else embeddings.find_labels(folders if has_people else None)
    if labels is not None:
        return Identities(str(source), as_labels(labels, source))
    if not all(distinct):
        loose = advice = ""
        if embeddings.names:
            loose = f" ({embeddings.names[folders.index('')]!r} is in none)"
            choice = spell("columns", f"{source.option}.label=names")
            advice = f". If the names are people's, use {choice}, or ={KEYS} for a dict"
        raise InputError(
            f"{source}: it has no labels, nor names inside a folder for each person{loose}; give labels{advice}"
        )
    paths = [[part for part in folder.split("/") if part not in ("", ".")] or [folder] for folder in distinct]
    levels = _levels_of_people(source, paths)
    if shallow := [folder for folder, path in zip(distinct, paths, strict=True) if len(path) <= levels[-1]]:
        raise InputError(f"{source}: the images in {shallow[0]!r} are in no person's folder; give labels")
    person_of = {folder: "/".join(path[at] for at in levels) for folder, path in zip(distinct, paths, strict=True)}
    parent = paths[0][levels[0] - 1] if levels[0] and has_people and "folder" not in source.wanted else None
    return Identities(str(source), text_column(map(person_of.__getitem__, folders)), parent_folder=parent)


def _levels_of_people(source: Input, paths: list[list[str]]) -> list[int]:
    """A person is the one level of folders that varies. `person/video` and `group/person` look alike."""
    depths = range(max(map(len, paths)))
    levels = [depth for depth in depths if len({tuple(path[depth : depth + 1]) for path in paths}) > 1] or [depths[-1]]
    choices = {str(number): [level] for number, level in enumerate(levels, 1)}
    choices |= {"+".join(list(choices)[:count]): levels[:count] for count in range(2, len(levels) + 1)}
    chosen = source.wanted.get("folder", "1" if len(levels) == 1 else "")
    if chosen not in choices:
        example = max(paths, key=len)
        options = [
            f"{spell('columns', f'folder={name}')} if every {'/'.join(example[at] for at in some)!r} is one person"
            for name, some in choices.items()
        ]
        raise InputError(
            f"{source}: in names such as {'/'.join(example)!r} it is not clear which folder is the person. "
            f"Give labels, or {', or '.join(options)}"
        )
    source.used.add("folder")
    return choices[chosen]


def _refuse_folders_of_one_person(sets: Sequence[Identities]) -> None:
    """In a set of one person's videos, the only level of folders that varies is not the person."""
    for one, other in itertools.permutations(sets, 2):
        if one.parent_folder is None or one.parent_folder not in (theirs := set(spellings_of(other.labels))):
            continue
        if len(theirs.intersection(one.labels)) < len(theirs) / 2:
            raise InputError(
                f"{one.source}: all its folders are inside {one.parent_folder!r}, which is a person in "
                f"{other.source}, so they may not be people. Give labels, or if they are people, "
                f"{spell('columns', 'folder=1')}"
            )


def number_people(sets: Sequence[Identities]) -> list[NumpyArray]:
    """Numbers the people of several sets together, as int32. A row without a label gets -1."""
    _refuse_folders_of_one_person(sets)
    if all(_are_small_integers(one.labels) for one in sets):
        return [one.labels.astype(np.int32) for one in sets]
    distinct = [distinct_spellings(one.labels) for one in sets]
    known = [[label for label in labels if not is_nobody(label)] for labels, _ in distinct]
    unified = unify([(one.source, labels) for one, labels in zip(sets, known, strict=True)])
    number_of = {label: number for number, label in enumerate(sorted(set(unified.values())))}
    return [
        np.array([number_of[unified[label]] if label in unified else -1 for label in labels], np.int32)[places]
        for labels, places in distinct
    ]


def _are_small_integers(labels: NumpyArray) -> bool:
    return bool(labels.dtype.kind in "iu" and labels.min(initial=0) >= -1 and labels.max(initial=0) < 2**31)
