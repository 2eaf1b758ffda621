"""A set's usable images, person by person. The embeddings stay in their file, and are read a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...arrays import NumpyArray, Vectors, to_numpy
from ...engine.labelled import OpenSets
from ...engine.source import Source
from ...errors import InputError, missing_advice
from ...io.embeddings import indexable
from ...io.labels import spellings_of

_VALUES_TOGETHER = 1 << 21
_LEAST_LENGTH = 1e-3  # of a sum of unit vectors; a shorter one has no direction


class Fit(NamedTuple):
    """`apart` is each image's score with the centre of its person's other images, and NaN if there are none."""

    centres: Vectors
    apart: NumpyArray
    with_itself: NumpyArray


@dataclass(frozen=True, eq=False)
class Members:
    """Images are known by their places. Person p has those from `offsets[p]` to `offsets[p + 1]`.

    In a set without labels, each image is a person.
    """

    source: Source
    rows: NumpyArray  # of the source
    offsets: NumpyArray
    labels: NumpyArray | None  # of the people

    @classmethod
    def of(cls, opened: OpenSets, at: int) -> "Members":
        source = opened.sources[at]
        usable = ~opened.excluded[at][: source.rows] if opened.excluded else np.ones(source.rows, bool)
        if source.failed is not None:
            usable &= ~source.failed
        if at >= len(opened.people):
            return cls(source, np.flatnonzero(usable), np.arange(usable.sum() + 1), None)
        people = opened.people[at][: source.rows]
        rows = np.flatnonzero(usable & (people >= 0))
        if len(rows) == 0:
            raise InputError(f"{source.input}: no image has both a label and an embedding")
        rows = rows[np.argsort(people[rows], kind="stable")]
        starts = np.flatnonzero(np.diff(people[rows], prepend=-1))
        return cls(source, rows, np.append(starts, len(rows)), opened.identities[at].labels[rows[starts]])

    def one_by_one(self) -> "Members":
        return Members(self.source, self.rows, np.arange(self.count + 1), None)

    @property
    def count(self) -> int:
        return len(self.rows)

    @cached_property
    def sizes(self) -> NumpyArray:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> NumpyArray:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)

    @cached_property
    def _views(self) -> list[Any]:
        return [indexable(view) for view in (self.source.plain, self.source.mirrored) if view]

    def vectors(self, places: NumpyArray | slice) -> Vectors:
        """Returns a copy, with the views summed."""
        rows = self.rows[places]
        summed, *mirrored = (to_numpy(view[rows], "the embeddings") for view in self._views)
        summed = summed.astype(np.float32, copy=False)
        for view in mirrored:
            summed += view
        return Vectors(summed, self.source.plain.name)

    def image_names(self, places: NumpyArray) -> NumpyArray:
        """An image without a name is given by its row."""
        rows = self.rows[places]
        names = self.source.names
        return np.asarray(rows) if names is None else np.array([names[row] for row in rows.tolist()], str)

    def person_names(self, people: NumpyArray) -> NumpyArray:
        if self.labels is None:
            return self.image_names(people)
        return np.array(spellings_of(self.labels[people]), str)

    def _blocks(self) -> Iterator[tuple[slice, NumpyArray]]:
        step = max(_VALUES_TOGETHER // self.source.plain.dim, 1)
        for first in range(0, self.count, step):
            yield slice(first, first + step), self.vectors(slice(first, first + step)).values

    def fit(self) -> Fit:
        """A centre is the mean of a person's unit vectors."""
        from scipy.sparse import csr_matrix

        sums = np.zeros((len(self.sizes), self.source.plain.dim), np.float32)
        scales = np.empty(self.count, np.float32)
        for part, block in self._blocks():
            scales[part] = self._inverse_lengths(part, block)
            owners = self.owners[part]
            starts = np.append(np.flatnonzero(np.diff(owners, prepend=-1)), len(owners))
            sums[owners[0] : owners[-1] + 1] += csr_matrix((scales[part], np.arange(len(owners)), starts)) @ block
        dots = np.empty(self.count)
        for part, block in self._blocks():
            dots[part] = np.einsum("ij,ij->i", block, sums[self.owners[part]]) * scales[part]
        squares = np.einsum("ij,ij->i", sums, sums, dtype=np.float64)
        apart = _cosines(dots - 1, squares[self.owners] - 2 * dots + 1)
        apart[self.sizes[self.owners] == 1] = np.nan
        cancelled = np.flatnonzero(squares < _LEAST_LENGTH**2)  # its first image stands for such a person
        sums[cancelled] = self.vectors(self.offsets[cancelled]).values
        return Fit(Vectors(sums, "the identities' centres"), apart, _cosines(dots, squares[self.owners]))

    def _inverse_lengths(self, part: slice, block: NumpyArray) -> NumpyArray:
        with np.errstate(all="ignore"):
            scales = np.asarray(np.einsum("ij,ij->i", block, block) ** -0.5)
        if not (usable := np.isfinite(scales) & (scales > 0)).all():
            name = self.image_names(part.start + np.flatnonzero(~usable)[:1]).tolist()[0]
            raise InputError(
                f"{self.source.input}: the embedding of {'row ' * isinstance(name, int)}{name!r} is all zeros, or is "
                f"not finite. If such images had no face, {missing_advice()}"
            )
        return scales


def _cosines(dots: NumpyArray, squares: NumpyArray) -> NumpyArray:
    has_direction = squares > _LEAST_LENGTH**2
    return np.asarray((has_direction * dots / np.sqrt(np.where(has_direction, squares, 1))).clip(-1, 1), np.float32)
