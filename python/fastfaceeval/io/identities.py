"""Who each row of a set of embeddings shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .columns import Input
from .embeddings import Embeddings
from .label_lists import read_labels
from .labels import as_labels, is_nobody, unify


@dataclass(frozen=True)
class Identities:
    """`labels` has an integer or a text for each row, and then for each image that is listed but `absent`."""

    source: str
    labels: NumpyArray
    absent: list[str] = field(default_factory=list)
    lines: NumpyArray | None = None
    from_tinyface: bool = False

    def place(self, row: int) -> str:
        return f"{self.source}, row {row}" if self.lines is None else f"{self.source}, line {self.lines[row]}"


def identities(embeddings: Embeddings, given: Input | None, counts_absent: bool = False) -> Identities:
    """Takes them from `given`, or else from the embeddings' own labels or the folders in their names."""
    if given is None:
        found = Identities(str(embeddings.input), _own_labels(embeddings))
    elif given.is_file:
        listed = read_labels(given, embeddings.names)
        rows = listed.rows_of(embeddings.names)
        spare = listed.others(rows) if counts_absent and embeddings.names else {}
        rows = np.concatenate([rows, np.array(list(spare.values()), int)])
        lines = None if listed.lines is None else np.array(listed.lines)[rows]
        found = Identities(str(given), listed.labels[rows], list(spare), lines, listed.from_tinyface)
    else:
        found = Identities(str(embeddings.input), as_labels(given.value, given))
    if (count := len(found.labels) - len(found.absent)) != embeddings.rows:
        titled = ". If its first line is a title, name it with --columns label=TITLE"
        raise InputError(
            f"{found.source}: there are {embeddings.rows} embeddings but labels has the shape ({count},)"
            + (titled if found.lines is not None and count == embeddings.rows + 1 else "")
        )
    return found


def _own_labels(embeddings: Embeddings) -> NumpyArray:
    source = embeddings.input
    folders = [name.replace("\\", "/").rpartition("/")[0] for name in embeddings.names or [""]]
    labels = None if "folder" in source.wanted else embeddings.find_labels(not all(folders))
    if labels is not None:
        return as_labels(labels, source)
    if not all(folders):
        loose = f" ({embeddings.names[folders.index('')]!r} is in none)" if embeddings.names else ""
        raise InputError(f"{source}: it has no labels, nor names inside a folder for each person{loose}; give labels")
    person_of = _people_of_folders(source, list(dict.fromkeys(folders)))
    return np.array([person_of[folder] for folder in folders])


def _people_of_folders(source: Input, folders: list[str]) -> dict[str, str]:
    """A person is the one level of folders that varies. `person/video` and `group/person` look alike."""
    paths = [[part for part in folder.split("/") if part not in ("", ".")] or [folder] for folder in folders]
    depths = range(max(map(len, paths)))
    levels = [depth for depth in depths if len({tuple(path[depth : depth + 1]) for path in paths}) > 1] or [depths[-1]]
    chosen = source.wanted.get("folder", "1" if len(levels) == 1 else "")
    if chosen not in [str(number) for number in range(1, len(levels) + 1)]:
        example = max(paths, key=len)
        options = [f"folder={number} for {example[depth]!r}" for number, depth in enumerate(levels, 1)]
        raise InputError(
            f"{source}: in names such as {'/'.join(example)!r} it is not clear which folder is the person. "
            f"Give labels, or --columns {', or '.join(options)}"
        )
    source.used.add("folder")
    level = levels[int(chosen) - 1]
    if shallow := [folder for folder, path in zip(folders, paths, strict=True) if len(path) <= level]:
        raise InputError(f"{source}: the images in {shallow[0]!r} are in no person's folder; give labels")
    return {folder: path[level] for folder, path in zip(folders, paths, strict=True)}


def number_people(sets: Sequence[Identities]) -> list[NumpyArray]:
    """Numbers the people of several sets together, as int32. A row without a label gets -1."""
    if all(_are_small_integers(one.labels) for one in sets):
        return [one.labels.astype(np.int32) for one in sets]
    distinct = [np.unique(one.labels.astype(str), return_inverse=True) for one in sets]
    spellings = [texts.tolist() for texts, _ in distinct]
    known = [[label for label in labels if not is_nobody(label)] for labels in spellings]
    unified = unify([(one.source, labels) for one, labels in zip(sets, known, strict=True)])
    number_of = {label: number for number, label in enumerate(sorted(set(unified.values())))}
    return [
        np.array([number_of[unified[label]] if label in unified else -1 for label in labels], np.int32)[places]
        for labels, (_, places) in zip(spellings, distinct, strict=True)
    ]


def _are_small_integers(labels: NumpyArray) -> bool:
    return bool(labels.dtype.kind in "iu" and labels.min(initial=0) >= -1 and labels.max(initial=0) < 2**31)
