"""Groups and intervals for all pairs, from what each shard can contribute."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context, cpu_context
from ..metrics.fairness import cells, folded
from ..metrics.genuine import GenuinePairs
from ..metrics.impostors import count_impostors, deep_enough
from ..metrics.search import Comparison
from ..result import Result
from .groups import GroupCounts
from .labelled import Faces
from .shards import Arrays

SAMPLED_PAIRS = 200_000
SHALLOWEST_TAIL, DEEPEST_TAIL = 20_000, 1 << 22


def tail_depth(rank: int) -> int:
    return min(max(deep_enough(rank), SHALLOWEST_TAIL), DEEPEST_TAIL)


@dataclass(frozen=True)
class LabelledSets:
    """One set or two, each with its rows' people and perhaps their groups."""

    faces: list[Faces]
    people: list[NumpyArray]
    groups: list[NumpyArray]
    group_count: int

    def sampled_impostors(self, context: Context, pairs: int) -> Arrays:
        rng = np.random.default_rng(0)
        rows, columns = (
            rng.integers(len(self.people[side]), size=min(SAMPLED_PAIRS, pairs), dtype=np.int32) for side in (0, -1)
        )
        rows, columns = (side[self.people[0][rows] != self.people[-1][columns]] for side in (rows, columns))
        listed = GenuinePairs(rows, np.arange(len(rows)), np.ones(len(rows), np.int64), columns)
        scores = listed.scores(context, *(one.vectors for one in self.faces))
        return {"sample_scores": scores, "sample_people": np.stack([self.people[0][rows], self.people[-1][columns]])}

    def pairs_by_group(self) -> NumpyArray:
        first, second = (np.bincount(self.groups[side], minlength=self.group_count) for side in (0, -1))
        products = np.outer(first, second)
        return folded(products) if len(self.faces) == 2 else products - np.diag(first * (first + 1) // 2)

    def accepts_by_group(self, context: Context, first: int, last: int, cut: NumpyArray) -> NumpyArray:
        """Of the impostor pairs that a shard with these rows is responsible for."""
        counts, alone = np.zeros((self.group_count,) * 2, np.int64), len(self.faces) == 1
        for mine, theirs in itertools.product(range(self.group_count), repeat=2):
            triangle = alone and mine == theirs
            rows = np.flatnonzero(self.groups[0][first:last] == mine) + first
            columns = np.flatnonzero(self.groups[-1] == theirs)
            # In one set, a shard has the pairs whose earlier row is its own. Those within it count in one order.
            columns = columns[columns >= (last if mine > theirs else first)] if alone else columns
            if len(rows) and len(columns):
                sides = (
                    Vectors(one.vectors.values[some], one.vectors.name)
                    for one, some in ((self.faces[0], rows), (self.faces[-1], columns))
                )
                comparison = Comparison(
                    next(sides), next(sides), triangle, self.people[0][rows], self.people[-1][columns]
                )
                counts[mine, theirs] = count_impostors(context, comparison, cut)[0]
        return folded(counts)


def group_counts(parts: list[Arrays], cut: NumpyArray) -> GroupCounts:
    pairs, sides = parts[0]["group_pairs"], parts[0]["genuine_groups"]
    genuine, false_rejects = (cells(one[0], one[1], len(pairs)) for one in (sides, sides[:, parts[0]["genuine"] < cut]))
    accepts = (
        part["group_accepts"]
        if "group_accepts" in part
        else cells(*part["tail_groups"][:, part["highest"] >= cut], groups=len(pairs))  # type: ignore[misc]
        for part in parts
    )
    return GroupCounts(genuine, false_rejects, pairs - genuine, np.sum(list(accepts), axis=0))


def analysed(result: Result, parts: list[Arrays]) -> Result:
    from ..metrics.trials import Scored, thinned
    from .analysis import BY_SUBJECT, with_angles, with_curve_intervals, with_distributions

    first, impostors = parts[0], result.counts["impostor"]
    scores, people = (np.concatenate([part[key] for part in parts], axis=-1) for key in ("highest", "tail_people"))
    # Ties at the end of the tail were kept by chance, so they are left to the sample.
    depth = int(first["tail_depth"])
    floor = -np.inf if depth > impostors else np.partition(scores, -depth)[-depth]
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
    return with_angles(
        with_distributions(result, genuine, impostor, True), first["within_class"], first["between_class"]
    )
