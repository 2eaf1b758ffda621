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

    def among(self, sets: Sequence[Listing]) -> list[NumpyArray]:
        """Returns a mask for each set. A list that fits nothing at all is taken for another set's."""
        masks = [self._images_in(one, len(sets) == 1) | self._identities_in(one) for one in sets]
        if (listed := [*self.images, *self.identities]) and not any(mask.any() for mask in masks):
            raise InputError(f"{self.source}: nothing that it lists, such as {listed[0]!r}, is in the data")
        return masks

    def _images_in(self, listing: Listing, is_only_set: bool) -> NumpyArray:
        mask = np.zeros(listing.size, bool)
        if self.images and listing.names is not None:
            index = NameIndex(listing.names)
            found = {listing.names[row] for row in map(index.find, self.images) if row is not None}
            mask[:] = [name in found for name in listing.names]
        elif self.images and is_only_set:  # images without names are listed by their rows
            rows = [int(number(name)) for name in self.images if is_whole(name)]
            if rows and not 0 <= min(rows) <= max(rows) < listing.size:
                raise InputError(f"{self.source}: it lists rows up to {max(rows):,}, but there are {listing.size:,}")
            mask[rows] = True
        return mask

    def _identities_in(self, listing: Listing) -> NumpyArray:
        if not self.identities or listing.labels is None:
            return np.zeros(listing.size, bool)
        listed = set(map(folded, self.identities))
        spellings, places = distinct_spellings(listing.labels)
        return np.asarray(np.array([folded(label) in listed for label in spellings], bool)[places])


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
