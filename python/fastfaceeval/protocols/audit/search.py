"""One shard's share of the searches."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import NumpyArray, Vectors
from ...context import Context
from ...engine.parts import Arrays
from ...engine.shards import band_of_triangle, share
from ...metrics.genuine import GenuinePairs
from ...metrics.rates import lowest_accepted
from ...metrics.search import ScoreMatrix, nearest
from ...metrics.similarity import score_pairs
from .members import Fit, Members

MOST_PAIRS_LISTED = 200_000
MOST_COMPARED_WHOLE = 100_000  # images, of which every pair is looked at for copies
_PAIRS_TOGETHER = 1 << 16
_IMAGES_TOGETHER = 1 << 15

ScoredPairs = tuple[NumpyArray, NumpyArray, NumpyArray]  # the earlier, the later, and their score


def highest_first(earlier: NumpyArray, later: NumpyArray, scores: NumpyArray) -> NumpyArray:
    """Returns the places of the pairs that a list keeps, each pair once."""
    distinct = np.unique(earlier.astype(np.int64) << 32 | later, return_index=True)[1]
    return np.asarray(distinct[np.argsort(-scores[distinct], kind="stable")][:MOST_PAIRS_LISTED])


def _ranked(found: list[ScoredPairs]) -> ScoredPairs:
    left, right, scores = map(np.concatenate, zip(*found, strict=True))
    earlier = np.minimum(left, right)
    later = np.maximum(left, right)
    kept = highest_first(earlier, later, scores)
    return earlier[kept], later[kept], scores[kept]


def _no_pairs() -> ScoredPairs:
    return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32)


@dataclass(frozen=True)
class Search:
    """`against` is another set, with its centres."""

    context: Context
    members: Members
    fit: Fit
    against: tuple[Members, Vectors] | None
    settings: Mapping[str, Any]

    @cached_property
    def suspects(self) -> NumpyArray:
        """The places of the images that fit their people too badly, worst first."""
        places = np.flatnonzero(self.fit.apart < self._cut("image_threshold"))
        return places[np.argsort(self.fit.apart[places], kind="stable")]

    @cached_property
    def typical(self) -> NumpyArray:
        """The place of each person's best-fitting image."""
        return np.asarray(np.lexsort((-self.fit.with_itself, self.members.owners))[self.members.offsets[:-1]])

    def _cut(self, name: str) -> float:
        return float(lowest_accepted(self.settings[name], np.dtype(np.float32)))

    def compute(self, index: int, total: int) -> Arrays:
        members = self.members
        suspects = self.suspects[slice(*share(len(self.suspects), index, total))]
        likelier, likelier_scores = self._nearest_others(suspects)
        people, twins, twin_scores = self._nearest_earlier(index, total)
        arrays = self._suspect_columns(suspects, likelier, likelier_scores)
        arrays |= {"twin_people": people, "twin_scores": twin_scores}
        arrays |= self._duplicate_columns(*self._pairs_in_band(self.fit.centres, "threshold", index, total))
        if members.count <= MOST_COMPARED_WHOLE:
            copies = [self._pairs_in_band(members.vectors(slice(None)), "copy_threshold", index, total)]
        else:
            # A copy under another label is among the suspects, or makes two identities look like one.
            is_twin = twin_scores >= self._cut("threshold")
            twin_of = np.full(len(members.sizes), -1)
            twin_of[people[is_twin]] = twins[is_twin]
            doubled = np.flatnonzero(twin_of[members.owners] >= 0)
            copies = [
                self._copies_within_people(index, total),
                self._copies_with(np.append(suspects, doubled), np.append(likelier, twin_of[members.owners[doubled]])),
                self._copies_among_suspects(index, total),
            ]
        arrays |= self._copy_columns(*_ranked(copies))
        if self.against:
            arrays |= self._overlap_columns(index, total)
        if index == 0:
            arrays |= {"apart": self.fit.apart, "with_itself": self.fit.with_itself, "sizes": members.sizes}
        return arrays

    def _nearest_others(self, places: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        """Returns the other person who is nearest to each image, and the score; or -1 and NaN if there is none."""
        centres = self.fit.centres
        people = np.full(len(places), -1)
        scores = np.full(len(places), np.nan, np.float32)
        numbers = np.arange(centres.rows, dtype=np.int32)
        for first in range(0, len(places) if centres.rows > 1 else 0, _IMAGES_TOGETHER):
            part = slice(first, first + _IMAGES_TOGETHER)
            some = places[part]
            matrix = ScoreMatrix(self.members.vectors(some), centres, False, self.members.owners[some], numbers)
            scores[part], people[part] = (found[:, 0] for found in nearest(self.context, matrix, 1))
        return people, scores

    def _nearest_earlier(self, index: int, total: int) -> ScoredPairs:
        """Returns a share of the people, the nearest to each among those who come before, and the score."""
        last = self.fit.centres.rows - 1
        first, end = band_of_triangle(last, index, total)
        if first == end:
            return _no_pairs()
        backwards = np.ascontiguousarray(self.fit.centres.values[::-1][first:])
        rows, columns = (Vectors(one, self.fit.centres.name) for one in (backwards[: end - first], backwards))
        scores, found = nearest(self.context, ScoreMatrix(rows, columns, upper_triangle=True), 1)
        return last - np.arange(first, end), last - first - found[:, 0], scores[:, 0]

    def _pairs_in_band(self, vectors: Vectors, threshold: str, index: int, total: int) -> ScoredPairs:
        first, end = band_of_triangle(vectors.rows, index, total)
        if first == end or vectors.rows - first < 2:
            return _no_pairs()
        rows, columns = (Vectors(one, vectors.name) for one in (vectors.values[first:end], vectors.values[first:]))
        matrix = ScoreMatrix(rows, columns, upper_triangle=True)
        left, right, scores = self.context.backend.best_pairs(
            self.context, matrix, MOST_PAIRS_LISTED, self._cut(threshold)
        )
        return left.astype(np.int64) + first, right.astype(np.int64) + first, scores

    def _copies_among_suspects(self, index: int, total: int) -> ScoredPairs:
        places = self.suspects[:MOST_COMPARED_WHOLE]
        left, right, scores = self._pairs_in_band(self.members.vectors(places), "copy_threshold", index, total)
        return places[left], places[right], scores

    def _copies_within_people(self, index: int, total: int) -> ScoredPairs:
        members = self.members
        places = np.arange(*share(members.count, index, total))
        return self._copies_from(places, places + 1, members.offsets[members.owners[places] + 1])

    def _copies_with(self, places: NumpyArray, people: NumpyArray) -> ScoredPairs:
        """Compares each image with all of one person's."""
        order = np.argsort(people, kind="stable")[np.count_nonzero(people < 0) :]
        offsets = self.members.offsets
        return self._copies_from(places[order], offsets[people[order]], offsets[people[order] + 1])

    def _copies_from(self, places: NumpyArray, starts: NumpyArray, ends: NumpyArray) -> ScoredPairs:
        pairs = GenuinePairs(places, starts, ends - starts, np.arange(self.members.count))
        count = int(pairs.offsets[-1])
        found = [_no_pairs()]
        for first in range(0, count, _PAIRS_TOGETHER):
            left, right = pairs.rows_of(np.arange(first, min(first + _PAIRS_TOGETHER, count)))
            used, inverse = np.unique(np.concatenate([left, right]), return_inverse=True)
            scores = score_pairs(Context(self.context.threads), self.members.vectors(used), *inverse.reshape(2, -1))
            is_copy = scores >= self._cut("copy_threshold")
            found.append((left[is_copy], right[is_copy], scores[is_copy]))
            if sum(len(one[0]) for one in found) > 2 * MOST_PAIRS_LISTED:
                found = [_ranked(found)]
        return _ranked(found)

    def _suspect_columns(self, places: NumpyArray, others: NumpyArray, scores: NumpyArray) -> Arrays:
        members = self.members
        owners = members.owners[places]
        is_likelier = scores > self.fit.apart[places]
        return {
            "suspect.image": members.image_names(places),
            "suspect.labelled_as": members.person_names(owners),
            "suspect.score": self.fit.apart[places],
            "suspect.score_with_itself": self.fit.with_itself[places],
            "suspect.likelier_identity": np.where(is_likelier, members.person_names(others), ""),
            "suspect.likelier_score": np.where(is_likelier, scores, np.float32(np.nan)),
            "suspect.typical_image": members.image_names(self._typical_apart_from(places)),
        }

    def _typical_apart_from(self, places: NumpyArray) -> NumpyArray:
        owners = self.members.owners[places]
        firsts = self.members.offsets[owners]
        typical = self.typical[owners]
        return np.where(typical == places, firsts + (places == firsts), typical)

    def _duplicate_columns(self, earlier: NumpyArray, later: NumpyArray, scores: NumpyArray) -> Arrays:
        members = self.members
        return {
            "duplicate_places": np.stack([earlier, later], axis=1),
            "duplicate.identity": members.person_names(later),
            "duplicate.same_as": members.person_names(earlier),
            "duplicate.score": scores,
            "duplicate.size": members.sizes[later],
            "duplicate.same_as_size": members.sizes[earlier],
            "duplicate.example": members.image_names(self.typical[later]),
            "duplicate.same_as_example": members.image_names(self.typical[earlier]),
        }

    def _copy_columns(self, earlier: NumpyArray, later: NumpyArray, scores: NumpyArray) -> Arrays:
        members = self.members
        return {
            "copy_places": np.stack([earlier, later], axis=1),
            "copy.image": members.image_names(later),
            "copy.copy_of": members.image_names(earlier),
            "copy.score": scores,
            "copy.same_label": members.owners[earlier] == members.owners[later],
        }

    def _overlap_columns(self, index: int, total: int) -> Arrays:
        assert self.against
        others, their_centres = self.against
        people = np.arange(*share(self.fit.centres.rows, index, total))
        scores = np.zeros(0, np.float32)
        found = np.zeros(0, np.int64)
        if len(people):
            rows = Vectors(self.fit.centres.values[people[0] : people[-1] + 1], self.fit.centres.name)
            scores, found = (one[:, 0] for one in nearest(self.context, ScoreMatrix(rows, their_centres), 1))
        overlaps = scores >= self._cut("overlap_threshold")
        return {
            "overlap.identity": self.members.person_names(people[overlaps]),
            "overlap.in_other_set": others.person_names(found[overlaps]),
            "overlap.score": scores[overlaps],
            "overlap.example": self.members.image_names(self.typical[people[overlaps]]),
        }
