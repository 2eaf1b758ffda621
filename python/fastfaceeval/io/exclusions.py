"""Lists of images or identities to leave out, as `audit` writes them or with one name on each line."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .cells import is_image_or_path, is_whole, number, plain_title
from .columns import Input
from .fields import IMAGE_TITLES, PERSON_TITLES
from .label_lists import MOST_MEGABYTES
from .labels import distinct_spellings, folded
from .names import NameIndex
from .sheets import filled_lines, sheet_of
from .text import read_text

_TITLES = (*IMAGE_TITLES, *PERSON_TITLES)
# Further titles of the lists that an audit writes.
_LABEL_TITLE = "labelledas"
_OF_IDENTITIES = {"sameas", "inotherset"}


class Listing(NamedTuple):
    """What is known of each of a set's images."""

    size: int
    names: Sequence[str] | None
    labels: NumpyArray | None


class Exclusions(NamedTuple):
    source: str
    images: list[str]
    identities: list[str]
    labels: Sequence[str] = ()  # of the images, if the list has them

    def among(self, sets: Sequence[Listing]) -> tuple[list[NumpyArray], list[str]]:
        """Returns a mask for each set, and the entries that fit none. A list that fits nothing is another set's."""
        if len(sets) > 1 and any(one.names is None for one in sets) and any(map(is_whole, self.images)):
            raise InputError(f"{self.source}: it may list rows, but not of which set; store the images' names")
        fitting: set[str] = set()
        masks = [self._images_in(one, fitting) | self._identities_in(one, fitting) for one in sets]
        others = [name for name in dict.fromkeys([*self.images, *self.identities]) if name not in fitting]
        if others and not fitting:
            raise InputError(f"{self.source}: nothing that it lists, such as {others[0]!r}, is in the data")
        return masks, others

    def _images_in(self, listing: Listing, fitting: set[str]) -> NumpyArray:
        """Adds the entries that it finds to those `fitting`."""
        mask = np.zeros(listing.size, bool)
        if self.images and listing.names is not None:
            found = self._named_among(listing.names)
            own_names = set(found.values())
            mask[[row for row, name in enumerate(listing.names) if name in own_names]] = True
            fitting.update(found)
        elif rows := {name: int(number(name)) for name in self.images if is_whole(name)}:
            if outside := [name for name, row in rows.items() if not 0 <= row < listing.size]:
                raise InputError(f"{self.source}: it lists row {outside[0]}, but there are {listing.size:,}")
            self._check_labels(rows, listing)
            mask[list(rows.values())] = True
            fitting.update(rows)
        return mask

    def _named_among(self, names: Sequence[str]) -> dict[str, str]:
        """A whole number may be a row, so it never stands for a file such as 7.jpg."""
        exact = set(names)
        wanted = [name for name in self.images if name in exact or not is_whole(name)]
        index = NameIndex(names)
        if all(index.find(name) is None for name in wanted):  # it may be of another set, in a folder beside this one
            return {}
        return {name: names[row] for name, row in zip(wanted, index.find_all(wanted), strict=True) if row is not None}

    def _check_labels(self, rows: Mapping[str, int], listing: Listing) -> None:
        for name, label in zip(self.images, self.labels, strict=False):
            if name in rows and listing.labels is not None and folded(str(listing.labels[rows[name]])) != folded(label):
                raise InputError(
                    f"{self.source}: it lists row {name} as {label!r}, but that row has another label. "
                    "Are the rows in the order that was audited?"
                )

    def _identities_in(self, listing: Listing, fitting: set[str]) -> NumpyArray:
        if not self.identities or listing.labels is None:
            return np.zeros(listing.size, bool)
        spellings, places = distinct_spellings(listing.labels)
        labels = list(map(folded, spellings))
        shared = set(map(folded, self.identities)).intersection(labels)
        fitting.update(name for name in self.identities if folded(name) in shared)
        return np.asarray(np.array([label in shared for label in labels], bool)[places])


def read_exclusions(source: Input) -> Exclusions:
    """Without a known title, every line is a name, since a person's name looks just like a title."""
    lines = filled_lines(read_text(source.path, MOST_MEGABYTES))
    titles = [plain_title(cell) for cell in re.split(r"[,;\t]", lines[0][1])] if lines else []
    kind = next((title for title in titles if title in _TITLES), None)
    if kind is None:
        names = [line.strip() for _, line in lines if not line.startswith("# ")]
        images = list(filter(is_image_or_path, names))
        return Exclusions(str(source), images, [name for name in names if not is_image_or_path(name)])
    if len(lines) == 1:
        return Exclusions(str(source), [], [])
    if kind in PERSON_TITLES and set(titles) & set(IMAGE_TITLES):
        raise InputError(f"{source}: it has both identities and images; keep only the column to leave out")
    if kind in PERSON_TITLES and kind != next(filter(None, titles)) and not _OF_IDENTITIES.intersection(titles):
        raise InputError(f"{source}: it is not clear which of its columns to leave out; keep only that one")
    sheet = sheet_of(source, lines, _TITLES, blanks_separate=lambda line: False)
    names = _unquoted(sheet.filled_cells(titles.index(kind), "a name"))
    if kind not in IMAGE_TITLES:
        return Exclusions(str(source), [], names)
    labels = _unquoted(sheet.cells(titles.index(_LABEL_TITLE))) if _LABEL_TITLE in titles else []
    return Exclusions(str(source), names, [], labels)


def _unquoted(cells: list[str]) -> list[str]:
    """A report puts a quote before what a spreadsheet would take for a formula."""
    return [cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell for cell in cells]
