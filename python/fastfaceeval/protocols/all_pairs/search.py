"""One shard's pass over its band of the score matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...engine.labelled import Faces, impostors_between
from ...engine.parts import Arrays
from ...engine.run import Analysis
from ...engine.shards import band_of_triangle, share
from ...metrics.angles import identity_angles
from ...metrics.genuine import GenuinePairs
from ...metrics.impostors import MOST_KEPT, best_impostors, count_impostors, impostors_at_ranks
from ...metrics.ranking import CountedRanking
from ...metrics.rates import allowed_errors, just_above, lowest_accepted
from ...metrics.search import ScoreMatrix
from ...metrics.trials import lowest_places
from .sets import LabelledSets, groups_of, tail_depth

CHANCE_SAMPLE = 4000  # impostor pairs; enough to tell a model from chance where the curve is not counted


def threshold_as_score(settings: Mapping[str, Any]) -> float:
    return float(-settings["threshold"] if settings.get("distance") else settings["threshold"])


def impostor_ranks(fars: Sequence[float], impostors: int) -> NumpyArray:
    """Returns the rank, from 0, of the highest impostor score that each FAR rejects."""
    return np.array([allowed_errors(rate, impostors) for rate in fars], np.int64)


class Band(NamedTuple):
    """A shard's impostor pairs, and their first row and column among the usable images."""

    matrix: ScoreMatrix
    first_row: int
    first_column: int


@dataclass(frozen=True)
class Search:
    context: Context
    labelled: LabelledSets
    mated: GenuinePairs
    settings: Mapping[str, Any]
    counts: dict[str, int]
    analysis: Analysis

    def compute(self, index: int, total: int) -> Arrays:
        """The first part also has the genuine pairs, and whatever else is of the whole set."""
        band = self._band(index, total)
        arrays: Arrays = {}
        if index == 0 or self.settings["curve"]:
            genuine = self.labelled.scores(self.context, self.mated)
        if index == 0:
            arrays |= self._genuine_pairs(genuine) | self._whole_set()
        ranks = impostor_ranks(self.settings["far"], self.counts["impostor"])
        scored_impostors = self.labelled.scored_impostors()
        # A tail that is too long to keep is counted instead, in further passes.
        by_counting = total == 1 and MOST_KEPT <= ranks.max() < scored_impostors
        depth = max(self.settings["worst"], 1 if by_counting else int(ranks.max()) + 1)
        if self.analysis:
            arrays["tail_depth"] = np.array(tail_depth(int(ranks.max())))
            depth = max(depth, int(arrays["tail_depth"]))
        arrays |= self._tail(band, depth)
        if by_counting:
            arrays["rejected"], arrays["false_accepts"] = impostors_at_ranks(self.context, band.matrix, ranks)
        if self.settings["threshold"] is not None:
            arrays |= self._accepted(band, arrays["highest"], depth)
        elif by_counting and self.labelled.group_count:
            rejected = arrays["rejected"][[self.settings["far"].index(self.settings["group_far"])]]
            arrays |= self._accepted_by_group(band, just_above(rejected))
        if self.settings["curve"]:
            arrays["curve"] = count_impostors(self.context, band.matrix, CountedRanking.thresholds(genuine))
            if index == 0 and genuine.min() == self.labelled.failed_score:
                arrays["curve"][0] += self.counts["impostor"] - scored_impostors
        return arrays

    def _band(self, index: int, total: int) -> Band:
        sets = self.labelled.usable
        size = sets[0].rows
        if len(sets) == 2:
            first, last = share(size, index, total)
            column = 0
        else:
            first, last = band_of_triangle(size, index, total)
            column = first
        matrix = impostors_between(sets[0], sets[-1], slice(first, last), slice(column, None))
        return Band(replace(matrix, upper_triangle=len(sets) == 1), first, column)

    def _genuine_pairs(self, scores: NumpyArray) -> Arrays:
        lowest = lowest_places(scores, self.settings["worst"])
        worst = _named("genuine", self.labelled.faces, *self.mated.rows_of(lowest), scores[lowest])
        return {"genuine": scores, "failed_score": np.array(self.labelled.failed_score)} | worst

    def _whole_set(self) -> Arrays:
        """Returns what people, groups and intervals need of the whole set."""
        labelled = self.labelled
        first = labelled.faces[0]
        last = labelled.faces[-1]
        arrays = {"run_people": first.people[self.mated.left], "run_sizes": self.mated.counts}
        if labelled.group_count:
            rows, columns = self.mated.all_rows()
            arrays["genuine_groups"] = np.stack([groups_of(first)[rows], groups_of(last)[columns]]).astype(np.int8)
            arrays["group_pairs"] = labelled.pairs_by_group(self.mated)
        if self.analysis:
            arrays["genuine_people"] = np.repeat(arrays["run_people"], self.mated.counts)
            arrays |= labelled.sampled_impostors(self.context, 2 * self.counts["impostor"])
        elif not self.settings["curve"]:
            arrays |= labelled.sampled_impostors(self.context, CHANCE_SAMPLE)
        if self.analysis is Analysis.WHOLE:
            pairs = self.counts["genuine"] + self.counts["impostor"]
            angles = identity_angles(self.context, first.usable.vectors, first.usable.people, pairs)
            arrays["within_class"], arrays["between_class"] = angles
        return arrays

    def _tail(self, band: Band, depth: int) -> Arrays:
        """Returns the band's `depth` highest impostor scores, with what is needed of their images."""
        usable = self.labelled.usable
        rows, columns, scores = best_impostors(self.context, band.matrix, depth)
        rows = rows + band.first_row
        columns = columns + band.first_column
        arrays = {"highest": scores}
        if self.analysis:
            arrays["tail_people"] = np.stack([usable[0].people[rows], usable[-1].people[columns]])
        if self.labelled.group_count:
            arrays["tail_groups"] = np.stack([groups_of(usable[0])[rows], groups_of(usable[-1])[columns]])
        top = _highest(scores, self.settings["worst"])
        top = top[np.lexsort((columns[top], rows[top], -scores[top]))[: self.settings["worst"]]]
        return arrays | _named("impostor", usable, rows[top], columns[top], scores[top])

    def _accepted(self, band: Band, tail: NumpyArray, depth: int) -> Arrays:
        """Counts the false accepts at the user's threshold, from the tail if that reaches below it."""
        cut = lowest_accepted(threshold_as_score(self.settings), tail.dtype).reshape(1)
        if len(tail) < depth or tail.min() < cut[0]:
            return {"accepted": np.array([np.count_nonzero(tail >= cut)])}
        return {"accepted": count_impostors(self.context, band.matrix, cut)} | self._accepted_by_group(band, cut)

    def _accepted_by_group(self, band: Band, cut: NumpyArray) -> Arrays:
        if not self.labelled.group_count:
            return {}
        last_row = band.first_row + band.matrix.rows.rows
        return {"group_accepts": self.labelled.accepts_by_group(self.context, band.first_row, last_row, cut)}


def _highest(scores: NumpyArray, count: int) -> NumpyArray:
    """Returns the places of the scores that reach the `count`-th highest, ties included."""
    count = min(count, len(scores))
    return np.flatnonzero(scores >= np.partition(scores, -count)[-count]) if count else np.zeros(0, np.int64)


def _named(kind: str, sets: list[Faces], rows: NumpyArray, columns: NumpyArray, scores: NumpyArray) -> Arrays:
    return {
        f"{kind}_first": np.array(sets[0].names_of(rows)),
        f"{kind}_second": np.array(sets[-1].names_of(columns)),
        f"{kind}_score": scores,
    }
