"""The one or two sets whose pairs are compared, and what groups and intervals count in them."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...engine.labelled import Faces, impostors_between, score_listed
from ...engine.parts import Arrays
from ...metrics.fairness import cells, folded
from ...metrics.genuine import GenuinePairs
from ...metrics.impostors import count_impostors, deep_enough

SAMPLED_PAIRS = 200_000
SHALLOWEST_TAIL = 20_000
DEEPEST_TAIL = 1 << 22


def tail_depth(rank: int) -> int:
    return min(max(deep_enough(rank), SHALLOWEST_TAIL), DEEPEST_TAIL)


def groups_of(faces: Faces) -> NumpyArray:
    assert faces.groups is not None
    return faces.groups


@dataclass(frozen=True)
class LabelledSets:
    """One set or two. A pair with an image that failed has `failed_score`."""

    faces: list[Faces]
    group_count: int
    failed_score: float

    @property
    def usable(self) -> list[Faces]:
        return [one.usable for one in self.faces]

    def scores(self, context: Context, pairs: GenuinePairs) -> NumpyArray:
        return score_listed(context, pairs, self.faces, self.failed_score)

    def scored_impostors(self) -> int:
        """Returns the number of impostor pairs in which neither image failed."""
        first = self.usable[0].people
        last = self.usable[-1].people
        people, sizes = np.unique(last, return_counts=True)
        known = np.isin(first, people)
        ordered = len(first) * len(last) - int(sizes[np.searchsorted(people, first[known])].sum())
        return ordered if len(self.faces) == 2 else ordered // 2

    def sampled_impostors(self, context: Context, pairs: int) -> Arrays:
        rng = np.random.default_rng(0)
        first = self.faces[0].people
        last = self.faces[-1].people
        rows, columns = (
            rng.integers(len(side), size=min(SAMPLED_PAIRS, pairs), dtype=np.int32) for side in (first, last)
        )
        rows, columns = (side[first[rows] != last[columns]] for side in (rows, columns))
        scores = self.scores(context, GenuinePairs.listed(rows, columns))
        sample = {"sample_scores": scores, "sample_people": np.stack([first[rows], last[columns]])}
        if self.group_count:
            sides = [groups_of(self.faces[0])[rows], groups_of(self.faces[-1])[columns]]
            sample["sample_groups"] = np.stack(sides).astype(np.int8)
        return sample

    def pairs_by_group(self, genuine: GenuinePairs) -> NumpyArray:
        """Counts the pairs that join each two groups, less any of one person that are not among the genuine."""
        first = self.faces[0]
        last = self.faces[-1]
        sizes = [np.bincount(groups_of(one), minlength=self.group_count) for one in (first, last)]
        products = np.outer(*sizes)
        if len(self.faces) == 1:
            return np.asarray(products - np.diag(sizes[0] * (sizes[0] + 1) // 2))
        of_one_person, counted = (
            cells(groups_of(first)[rows], groups_of(last)[columns], self.group_count)
            for rows, columns in (GenuinePairs.between(first.people, last.people).all_rows(), genuine.all_rows())
        )
        return np.asarray(folded(products) - of_one_person + counted)

    def accepts_by_group(self, context: Context, first: int, last: int, cut: NumpyArray) -> NumpyArray:
        """Counts those among the impostor pairs that a shard with these usable rows is responsible for."""
        sets = self.usable
        counts = np.zeros((self.group_count,) * 2, np.int64)
        alone = len(sets) == 1
        for mine, theirs in itertools.product(range(self.group_count), repeat=2):
            rows = np.flatnonzero(groups_of(sets[0])[first:last] == mine) + first
            columns = np.flatnonzero(groups_of(sets[-1]) == theirs)
            # In one set, a shard has the pairs whose earlier row is its own. Those within it count in one order.
            columns = columns[columns >= (last if mine > theirs else first)] if alone else columns
            if len(rows) and len(columns):
                comparison = impostors_between(sets[0], sets[-1], rows, columns)
                comparison = replace(comparison, upper_triangle=alone and mine == theirs)
                counts[mine, theirs] = count_impostors(context, comparison, cut)[0]
        return folded(counts)
