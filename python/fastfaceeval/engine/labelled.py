"""Labelled sets of embeddings, as the search protocols take them."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context
from ..errors import InputError, spell
from ..io.columns import Input
from ..io.embeddings import Embeddings, load_embeddings
from ..io.groups import GroupList
from ..io.identities import Identities, identities, if_labelled, number_people
from ..io.labels import spellings_of
from ..io.names import NameIndex
from ..metrics.genuine import GenuinePairs
from ..metrics.search import ScoreMatrix
from .exclusions import excluded_images
from .rehearsal import before_inference
from .run import Run
from .source import Source, Sources, check_comparable

if TYPE_CHECKING:
    from ..io.image_sets import ImageSet


@dataclass(frozen=True, eq=False)
class Faces:
    """A set's rows. A row that failed has its place in every column but `vectors`, which holds only the `present`."""

    vectors: Vectors
    euclidean: bool
    names: list[str] | None
    labels: NumpyArray
    people: NumpyArray  # int32; -1 for a row without a label
    groups: NumpyArray | None = None
    present: NumpyArray | None = None  # ascending; None if every row is
    origins: NumpyArray | None = None  # each row's number in its input, if some were left out
    model: str | None = None

    @property
    def rows(self) -> int:
        return len(self.people)

    @property
    def failures(self) -> int:
        return self.rows - self.vectors.rows

    @cached_property
    def slots(self) -> NumpyArray:
        """Each row's place in `vectors`, or -1."""
        slots = np.full(self.rows, -1, np.int32)
        slots[slice(None) if self.present is None else self.present] = np.arange(self.vectors.rows)
        return slots

    @property
    def rows_with_vectors(self) -> NumpyArray:
        """The row of each place in `vectors`."""
        return np.arange(self.rows) if self.present is None else self.present

    @cached_property
    def usable(self) -> "Faces":
        """The set without its failures, which is what a kernel searches."""
        return self if self.present is None else self._with_rows(self.present, self.vectors, None)

    def _with_rows(self, rows: NumpyArray, vectors: Vectors, present: NumpyArray | None) -> "Faces":
        return replace(
            self,
            vectors=vectors,
            names=self.names and [self.names[row] for row in rows.tolist()],
            labels=self.labels[rows],
            people=self.people[rows],
            groups=None if self.groups is None else self.groups[rows],
            present=present,
            origins=rows if self.origins is None else self.origins[rows],
        )

    def take(self, rows: NumpyArray) -> "Faces":
        """Returns these ascending rows. Their vectors are copied unless they adjoin."""
        slots = self.slots[rows]
        kept = slots[slots >= 0]
        adjoin = len(kept) and kept[-1] - kept[0] == len(kept) - 1
        values = self.vectors.values[slice(int(kept[0]), int(kept[-1]) + 1) if adjoin else kept.astype(np.int64)]
        present = None if len(kept) == len(rows) else np.flatnonzero(slots >= 0)
        return self._with_rows(rows, Vectors(values, self.vectors.name), present)

    def without(self, dropped: NumpyArray) -> "Faces":
        """Leaves out the rows that a mask marks."""
        return self.take(np.flatnonzero(~dropped)) if dropped.any() else self

    def names_of(self, rows: NumpyArray) -> list[Any]:
        """Returns the rows' names, or else their numbers in the input."""
        if self.names is not None:
            return [self.names[row] for row in rows.tolist()]
        return list((rows if self.origins is None else self.origins[rows]).tolist())


def impostors_between(rows: Faces, columns: Faces, mine: Any = slice(None), theirs: Any = slice(None)) -> ScoreMatrix:
    """Returns the matrix of some rows of two sets that have no failures."""
    return ScoreMatrix(
        Vectors(rows.vectors.values[mine], rows.vectors.name),
        Vectors(columns.vectors.values[theirs], columns.vectors.name),
        row_labels=rows.people[mine],
        column_labels=columns.people[theirs],
        euclidean=rows.euclidean,
    )


def score_listed(context: Context, pairs: GenuinePairs, sets: Sequence[Faces], failed_score: float) -> NumpyArray:
    """Scores pairs within one set, or between two."""
    first = sets[0]
    last = sets[-1]
    columns = last.vectors if len(sets) > 1 else None
    if not first.failures and not last.failures:
        return pairs.scores(context, first.vectors, columns, first.euclidean)
    left, right = pairs.all_rows()
    left = first.slots[left]
    right = last.slots[right]
    usable = (left >= 0) & (right >= 0)
    scores = np.full(len(usable), failed_score, np.float32)
    scores[usable] = GenuinePairs.listed(left[usable], right[usable]).scores(
        context, first.vectors, columns, first.euclidean
    )
    return scores


@dataclass(frozen=True, eq=False)
class OpenSets:
    """A run's sets as they were read. The first have `identities`; the rest, such as distractors, have none."""

    opener: Sources
    sources: list[Source]
    identities: list[Identities]
    people: list[NumpyArray]  # the number of each of their labels
    groups: GroupList | None
    uncounted: int  # images that have a label but no embedding, and are not failures
    excluded: list[NumpyArray] | None = None  # a mask of each set's images, the absent included

    @property
    def counts(self) -> dict[str, int]:
        """Holds only those that are not zero."""
        failures = 0
        for at, source in enumerate(self.sources):
            absent = len(self.identities[at].absent) if at < len(self.identities) else 0
            failed = np.append(np.zeros(source.rows, bool) if source.failed is None else source.failed, [True] * absent)
            failures += int(np.count_nonzero(failed[~self.excluded[at]] if self.excluded else failed))
        counts = {"failures_to_acquire": failures, "labels_without_embedding": self.uncounted}
        counts["excluded_images"] = sum(int(mask.sum()) for mask in self.excluded or ())
        return {name: count for name, count in counts.items() if count}

    def listing(self, at: int, faces: Faces) -> tuple[NumpyArray, list[str] | None]:
        """Returns the labels and names that identify a set. If a model lacks some images, they are the label file's."""
        listed = self.identities[at].listed
        return (listed.labels, listed.names) if listed and self.identities[at].absent else (faces.labels, faces.names)

    def faces(self, context: Context) -> list[Faces]:
        sets = []
        for at, source in enumerate(self.sources):
            known = self.identities[at] if at < len(self.identities) else None
            names = source.names and source.names + (known.absent if known else [])
            numbers = self.people[at] if known else np.full(source.rows, -1, np.int32)
            labels = known.labels if known else numbers
            present = np.arange(source.rows) if source.failed is None else np.flatnonzero(~source.failed)
            usable = source if source.failed is None else source.take(present)
            excluded = self.excluded[at] if self.excluded else None
            faces = Faces(
                usable.fused(context, self.opener.euclidean),
                self.opener.euclidean,
                names,
                labels,
                numbers,
                _groups_of(self.groups, names, labels, excluded) if self.groups else None,
                None if len(present) == len(labels) else present,
                model=source.model,
            )
            faces = faces if excluded is None else faces.without(excluded)
            sets.append(faces.usable if self.opener.missing == "skip" else faces)
        return sets


def open_sets(
    opener: Sources,
    given: Sequence[Input],
    labels: Sequence[Input | None],
    groups: GroupList | None = None,
    needs_every_label: bool = False,
    is_second_a_reference: bool = False,
) -> OpenSets:
    """With a model, the labels and groups are checked before the long work.

    A reference need not have labels, and nothing is excluded from it.
    """
    inference = opener.inference
    if inference is None:
        stored = [load_embeddings(one, opener.layout) for one in given]
    else:
        from ..io.image_sets import load_images

        photos = [inference.attach_landmarks(load_images(one), len(given) == 1) for one in given]
        stored = list(map(_without_vectors, given, photos))
    if is_second_a_reference and len(labels) > 1 and labels[1] is None:
        if labelled := if_labelled(stored[1]):
            stored[1] = labelled
        else:
            labels = labels[:1]
    known = [identities(found, listed) for found, listed in zip(stored, labels, strict=False)]
    known, uncounted = _settle_absent(known, stored, labels, opener.missing)
    people = number_people(known)
    if needs_every_label and opener.missing != "skip":
        _refuse_unlabelled(known, people)
    excluded = _excluded(opener.run, stored, known, 1 if is_second_a_reference else len(stored))
    opener.run.inputs.check_columns_used()
    if inference is None:
        sources = list(map(opener.apply_settings, stored))
    else:
        for at, one in enumerate(known if groups else ()):
            assert groups
            names = stored[at].names
            _groups_of(groups, names and names + one.absent, one.labels, excluded[at] if excluded else None)
        for at, numbers in enumerate(people):
            photos[at] = photos[at].showing(numbers[: len(photos[at])])
        before_inference(*photos)
        sources = [
            replace(opener.embed_images(images, one.option), input=one)
            for one, images in zip(given, photos, strict=True)
        ]
    if excluded:
        sources = list(map(_never_read, sources, excluded))
    check_comparable(sources)
    return OpenSets(opener, sources, known, people, groups, uncounted, excluded)


def _never_read(source: Source, excluded: NumpyArray) -> Source:
    """An excluded row is passed over as a failed one is, so it may hold anything."""
    unread = excluded[: source.rows] if source.failed is None else excluded[: source.rows] | source.failed
    return replace(source, failed=unread if unread.any() else None)


def _groups_of(
    groups: GroupList, names: list[str] | None, labels: NumpyArray, excluded: NumpyArray | None
) -> NumpyArray:
    """An excluded image needs no entry."""
    if excluded is None or groups.keys is None:
        return groups.of(len(labels), names, spellings_of(labels)).members
    kept = np.flatnonzero(~excluded)
    members = np.zeros(len(labels), groups.groups.members.dtype)
    members[kept] = groups.of(len(kept), names and [names[row] for row in kept], spellings_of(labels[kept])).members
    return members


def _excluded(
    run: Run, sets: Sequence[Embeddings], known: Sequence[Identities], subject: int
) -> list[NumpyArray] | None:
    """Only the first sets are `subject` to the lists."""
    if run.optional_input("exclude") is None:
        return None
    from ..io.exclusions import Listing

    listings = [Listing(found.rows, found.names, None) for found in sets]
    for at, one in enumerate(known):
        names = sets[at].names
        listings[at] = Listing(len(one.labels), names and names + one.absent, one.labels)
    masks = [*excluded_images(run, listings[:subject]), *(np.zeros(one.size, bool) for one in listings[subject:])]
    run.note(f"Excluded images: {sum(int(mask.sum()) for mask in masks):,}.")
    return masks


def _without_vectors(given: Input, images: "ImageSet") -> Embeddings:
    """Returns the images' names and labels, which are known before the model runs."""
    vectors = Vectors(np.empty((len(images), 0)), "")
    return Embeddings(given, vectors, None, images.listed_names(), find_labels=lambda folders: images.labels())


def _in_another_set(absent: list[str], own: Input, other: Input | None, images: list[str], overlap: bool) -> set[int]:
    """Returns the places of the absent names that are the images of another set, whose labels are `other`."""
    import filecmp

    index = NameIndex(absent)
    found: Iterable[int | None] = ()
    if other is None or not (own.is_file and other.is_file):
        with suppress(InputError):
            found = list(map(index.find, images))
    elif os.path.samefile(own.path, other.path) or (not overlap and filecmp.cmp(own.path, other.path)):
        found = index.find_all(images)
    return {place for place in found if place is not None}


def _settle_absent(
    known: list[Identities], sets: Sequence[Embeddings], files: Sequence[Input | None], missing: str | None
) -> tuple[list[Identities], int]:
    """Returns the identities with only the absent images that are failures, and the number of the others."""
    settled = []
    uncounted: set[str] = set()
    for at, (one, file) in enumerate(zip(known, files, strict=True)):
        elsewhere: set[int] = set()
        overlap = False
        if one.absent and file and len(known) == 2:
            images = sets[1 - at].names or []
            overlap = not set(images).isdisjoint(sets[at].names or ())
            elsewhere = _in_another_set(one.absent, file, files[1 - at], images, overlap)
        absent = [name for place, name in enumerate(one.absent) if place not in elsewhere]
        if missing == "reject" and elsewhere and (absent or overlap):
            raise InputError(
                f"{one.source}: it labels both sets, so it is not clear which of them lacks "
                f"{(absent or one.absent)[0]!r}. Give each set a label file of its own"
            )
        if missing != "reject":
            uncounted.update(absent)
        settled.append(one if missing == "reject" and not elsewhere else one.without_absent())
    return settled, len(uncounted)


def _refuse_unlabelled(known: Sequence[Identities], numbers: Sequence[NumpyArray]) -> None:
    for one, people in zip(known, numbers, strict=True):
        if (unlabelled := people < 0).any():
            row = int(unlabelled.argmax())
            raise InputError(
                f"{one.place(row)}: the label {str(one.labels[row])!r} marks a missing value, so {unlabelled.sum():,} "
                f"rows have no label. They are not one person; leave them out with {spell('missing', 'skip')}"
            )
