"""Groups and intervals for all pairs, from what each shard can contribute."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import NumpyArray
from ...context import Context, cpu_context
from ...engine.groups import GroupCounts
from ...engine.labelled import Faces, impostors_between, score_listed
from ...engine.shards import Arrays
from ...metrics.fairness import cells, folded
from ...metrics.genuine import GenuinePairs
from ...metrics.impostors import count_impostors, deep_enough
from ...result import Result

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
        return {"sample_scores": scores, "sample_people": np.stack([first[rows], last[columns]])}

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


def group_counts(parts: list[Arrays], cut: NumpyArray) -> GroupCounts:
    pairs = parts[0]["group_pairs"]
    sides = parts[0]["genuine_groups"]
    genuine, false_rejects = (cells(one[0], one[1], len(pairs)) for one in (sides, sides[:, parts[0]["genuine"] < cut]))
    accepts = (
        part["group_accepts"]
        if "group_accepts" in part
        else cells(*part["tail_groups"][:, part["highest"] >= cut], groups=len(pairs))  # type: ignore[misc]
        for part in parts
    )
    return GroupCounts(genuine, false_rejects, pairs - genuine, np.sum(list(accepts), axis=0))


def analysed(result: Result, parts: list[Arrays], failed_score: float) -> Result:
    from ...engine.analysis import BY_SUBJECT, with_angles, with_curve_intervals, with_distributions
    from ...metrics.trials import Scored, thinned

    first = parts[0]
    impostors = result.counts["impostor"]
    scores, people = (np.concatenate([part[key] for part in parts], axis=-1) for key in ("highest", "tail_people"))
    # Ties at the end of the tail were kept by chance, so they are left to the sample.
    depth = int(first["tail_depth"])
    floor = failed_score if depth > len(scores) else np.partition(scores, -depth)[-depth]
    order = np.lexsort((people[1], people[0], -scores))[: np.count_nonzero(scores > floor)]
    places, amounts = thinned(scores[order], np.ones(len(order), bool))
    impostor = Scored(scores[order[places]], people[0, order[places]], people[1, order[places]], amounts)
    if (low := first["sample_scores"] <= floor).any():
        rest = Scored.each(first["sample_scores"][low], *first["sample_people"][:, low])
        impostor = Scored.joined(impostor, replace(rest, amounts=rest.amounts * (impostors - len(order)) / low.sum()))
    genuine = Scored.each(first["genuine"], first["genuine_people"])
    result = with_curve_intervals(cpu_context(result.settings["threads"]), result, genuine, impostor, BY_SUBJECT)
    if result.settings["analysis"] != "whole":
        return result
    cosines = not result.settings.get("distance")
    return with_angles(
        with_distributions(result, genuine, impostor, cosines), first["within_class"], first["between_class"]
    )
