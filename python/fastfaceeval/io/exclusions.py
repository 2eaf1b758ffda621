"""Lists of images or identities to leave out, as `audit` writes them or with one name on each line."""

import re
from collections.abc import Sequence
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


class Listing(NamedTuple):
    """What is known of each of a set's images."""

    size: int
    names: Sequence[str] | None
    labels: NumpyArray | None


class Exclusions(NamedTuple):
    source: str
    images: list[str]
    identities: list[str]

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
            index = NameIndex(listing.names)
            found = {name: listing.names[row] for name in self.images if (row := index.find(name)) is not None}
            own_names = set(found.values())
            mask[:] = [name in own_names for name in listing.names]
            fitting.update(found)
        elif rows := {name: int(number(name)) for name in self.images if is_whole(name)}:
            if outside := [name for name, row in rows.items() if not 0 <= row < listing.size]:
                raise InputError(f"{self.source}: it lists row {outside[0]}, but there are {listing.size:,}")
            mask[list(rows.values())] = True
            fitting.update(rows)
        return mask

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
    kind = next(filter(None, titles), "")
    if kind not in _TITLES:
        names = [line.strip() for _, line in lines if not line.startswith("# ")]
        images = list(filter(is_image_or_path, names))
        return Exclusions(str(source), images, [name for name in names if not is_image_or_path(name)])
    if len(lines) == 1:
        return Exclusions(str(source), [], [])
    if kind in PERSON_TITLES and set(titles) & set(IMAGE_TITLES):
        raise InputError(f"{source}: it has both identities and images; keep only the column to leave out")
    sheet = sheet_of(source, lines, _TITLES, blanks_separate=lambda line: False)
    cells = sheet.filled_cells(titles.index(kind), "a name")
    # A report puts a quote before what a spreadsheet would take for a formula.
    names = [cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell for cell in cells]
    return Exclusions(str(source), names, []) if kind in IMAGE_TITLES else Exclusions(str(source), [], names)
