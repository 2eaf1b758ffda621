"""Files that give a label to each row, image or subject."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell
from .cells import count_up, is_image, is_image_or_path, is_whole, mostly, plain_title
from .columns import NO_COLUMN, Chooser, Input
from .containers import is_container, read_container
from .fields import CLASS_TITLES, IMAGE_TITLES, LABEL_TITLES, PERSON_TITLES, Fields
from .frames import split_names
from .labels import are_the_same_people, as_labels, text_column, tidy
from .names import NameIndex
from .sheets import Sheet, read_sheet

MOST_MEGABYTES = 2048
# Either of these may name an image or a person.
EITHER_TITLES = ("name", "names", "id", "ids")
TITLES = (*IMAGE_TITLES, *LABEL_TITLES, *EITHER_TITLES)


@dataclass(frozen=True, eq=False)
class LabelList:
    source: Input
    names: list[str] | None
    labels: NumpyArray
    lines: list[int] | None = None
    from_tinyface: bool = False

    def rows_of(self, images: Sequence[str] | None) -> NumpyArray:
        """Returns each image's row in the list: by name if both sides have names, and otherwise by row."""
        if self.names is None or images is None:
            if self.names is not None:
                self.source.taken["order"] = "its rows, since the embeddings have no names"
            return np.arange(len(self.labels))
        first: dict[str, object] = {}
        for name, label in zip(self.names, self.labels.tolist(), strict=True):
            if first.setdefault(name, label) != label:
                raise InputError(f"{self.source}: it gives {name!r} two labels")
        found = NameIndex(self.names).find_all(images)
        if None in found:
            raise InputError(f"{self.source}: it has no label for {images[found.index(None)]!r}")
        return np.array(found)

    def others(self, rows: NumpyArray) -> dict[str, int]:
        """Returns the row of each name that none of these rows has."""
        names = self.names or []
        if np.count_nonzero(np.bincount(rows)) >= len(names):
            return {}
        taken = {names[row] for row in rows.tolist()}
        return {name: row for row, name in enumerate(names) if name not in taken}


def read_labels(source: Input, images: Sequence[str] | None) -> LabelList:
    """`images` are the names that the file is to label, which help to tell its columns apart."""
    if not source.is_file:
        keys, values = split_names(source.value)
        return LabelList(source, keys, as_labels(values, source))
    if is_container(source.path):
        return _from_arrays(source)
    sheet = read_sheet(source, MOST_MEGABYTES, TITLES, lambda line: _has_columns(source, line))
    if not sheet.rows:
        raise InputError(f"{source}: it has no labels")
    sheet.check_widths()
    columns = sheet.chooser("name", "label")
    names, label_columns = _choose(sheet, columns, images)
    cells = sheet.cells(label_columns[0])
    for more in label_columns[1:]:
        cells = [f"{start}, {end}" for start, end in zip(cells, sheet.cells(more), strict=True)]
    plain = {label: tidy(label) for label in set(cells)}
    keys = None if names is None else sheet.filled_cells(names, "a name")
    listed = LabelList(source, keys, text_column(map(plain.__getitem__, cells)), sheet.lines)
    if images and not columns.is_named("name"):
        _check_row_numbers(sheet, listed, images)
    return listed


def _has_columns(source: Input, line: str) -> bool:
    """A person's name may hold blanks, so they separate columns only beside a file name, quotes or titles."""
    words = line.split()
    titles = all(plain_title(word) in TITLES for word in words) and plain_title(line) not in TITLES
    file_names = any(map(is_image_or_path, words)) or re.match(r"\s*\S*\.\w\w+\s", line) is not None
    return len(words) > 1 and (titles or file_names or line.startswith('"') or "name" in source.wanted)


def _choose(sheet: Sheet, columns: Chooser, images: Sequence[str] | None) -> tuple[int | None, list[int]]:
    """Returns the column of the images' names if there is one, and the columns that make up the label."""
    paths = sheet.where(lambda cells: mostly(is_image, cells)) or sheet.where(_are_distinct_paths)
    paths = paths if len(columns.free) > 1 or columns.is_named("label") else []
    names = columns.choose("name", columns.with_title(IMAGE_TITLES), paths)
    if columns.is_named("label") and (several := columns.named("label")):
        label: int | None = several[0]
    else:
        label = columns.choose("label", *map(columns.with_title, (["label"], PERSON_TITLES)), _classes(sheet, columns))
        several = []
    if names is None and not columns.is_named("name") and len(columns.free) > (label is None):
        names = columns.choose("name", _possible_names(sheet, columns, images, label is not None))
    if label is None:
        advice = ", or join several as in label=1+2"
        if len(columns.free) > 1 and not columns.with_title(EITHER_TITLES):
            raise columns.refusal("label", columns.free, advice)
        label = columns.require("label", columns.with_title(EITHER_TITLES), columns.free, advice=advice)
    return names, several or [label]


def _classes(sheet: Sheet, columns: Chooser) -> list[int]:
    """Returns the columns titled as classes, and their rivals: repeated names or ids that show other people."""
    classes = columns.with_title(CLASS_TITLES)
    rivals = [
        at
        for at in columns.with_title(EITHER_TITLES)
        if classes
        and len(set(cells := sheet.cells(at))) < len(cells)
        and not are_the_same_people(cells, sheet.cells(classes[0]))
    ]
    return classes + rivals


def _are_distinct_paths(cells: list[str]) -> bool:
    return mostly(is_image_or_path, cells) and len(set(cells)) == len(cells)


def _possible_names(sheet: Sheet, columns: Chooser, images: Sequence[str] | None, has_label: bool) -> list[int]:
    """Returns the columns that may name the images although they have neither the title nor the extension."""
    distinct = [at for at in columns.free if len(set(sheet.cells(at))) == len(sheet.rows)]
    titled = [at for at in columns.with_title(EITHER_TITLES) if at in distinct]
    if images:
        # A titled column counts even if it fails, so that its labels are never applied by row.
        return [at for at in distinct if _names_all(sheet.cells(at), images)][:1] or titled[:1]
    if has_label or titled:
        return titled[:1]
    has_ids = len(columns.free) == 2 and any(all(map(is_whole, sheet.samples[at])) for at in columns.free)
    return [at for at in distinct if has_ids and at == columns.free[0]]


def _names_all(names: list[str], images: Sequence[str]) -> bool:
    try:
        return None not in NameIndex(names).find_all(images)
    except InputError:
        return False


def _check_row_numbers(sheet: Sheet, listed: LabelList, images: Sequence[str]) -> None:
    """Whole numbers without a title may count the rows or name the images. Both must then give the same labels."""
    if len(images) != len(sheet.rows):
        return
    if listed.names is not None:
        doubtful = listed.names if not sheet.titles and count_up(listed.names) else None
    else:
        index = sheet.cells(0) if sheet.index_columns else []
        doubtful = index if not count_up(index) and _names_all(index, images) else None
    if doubtful and (listed.labels[replace(listed, names=doubtful).rows_of(images)] != listed.labels).any():
        raise InputError(
            f"{listed.source}: its first column may count the rows or name the images. "
            f"Choose with {spell('columns', 'name=1', f'name={NO_COLUMN},label={sheet.width}')}"
        )


def _from_arrays(source: Input) -> LabelList:
    arrays = read_container(source.path, TITLES)
    for kind in ("probe", "gallery"):
        if {f"{kind}_set", f"{kind}_ids"} <= arrays.keys():
            own = {"names": arrays[f"{kind}_set"], "labels": arrays[f"{kind}_ids"]}
            listed = Fields(Input(source.option, source.value), own, None)
            return LabelList(source, listed.names(), as_labels(listed.labels(), source), from_tinyface=True)
    fields = Fields(source, arrays, None)
    names = fields.names()
    labels = fields.labels()
    if labels is None:
        raise fields.chooser.refusal("label", [])
    found = LabelList(source, names, as_labels(labels, source))
    if names is not None and len(names) != len(found.labels):
        raise InputError(f"{source}: it has {len(names)} names but {len(found.labels)} labels")
    return found
