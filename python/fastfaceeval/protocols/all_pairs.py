"""Verification over every pair of one labelled set, or of two sets."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..context import Context, Progress
from ..errors import InputError
from ..io.embeddings import load_embeddings
from ..io.files import describe, is_path
from ..io.groups import load_groups
from ..io.identities import identities, numbered
from ..metrics.angles import identity_angles
from ..metrics.counts import decision_metrics
from ..metrics.devices import choose
from ..metrics.genuine import GenuinePairs
from ..metrics.impostors import MOST_KEPT, among_highest, best_impostors, count_impostors, impostors_at_ranks
from ..metrics.ranking import CountedRanking
from ..metrics.rates import (
    OperatingPoint,
    allowed_errors,
    checked_rates,
    just_above,
    lowest_accepted,
    rate_name,
    unresolved,
)
from ..metrics.roc import Roc
from ..metrics.search import Comparison
from ..result import Result
from .all_pairs_details import LabelledSets, analysed, group_counts, tail_depth
from .common import chance_notes, curve_points, fingerprints, inference_for
from .groups import shared_far, with_groups
from .labelled import Faces
from .shards import Arrays, Job, Shard, prepared_level, run_job, share

FARS = (1e-6, 1e-5, 1e-4)
SMALL_SET = 100_000_000  # pairs; up to here the whole curve is counted unasked
MOST_KEPT_BY_SHARDS = 1 << 27


def evaluate_all_pairs(
    embeddings: Any,
    labels: Any = None,
    far: Any = FARS,
    *,
    model: Any = None,
    landmarks: Any = None,
    against: Any = None,
    against_labels: Any = None,
    threshold: float | None = None,
    worst: int = 20,
    curve: bool | None = None,
    flip: bool = True,
    layout: str = "auto",
    groups: Any = None,
    group_far: float | None = None,
    analyse: bool | None = False,
    shard: Shard | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """The Result with the exact TAR, threshold and errors at each FAR; or None if `shard` makes only a part.

    Rows with equal labels show one person. With `against`, every row is compared with every row of that
    set instead. With a `model`, each set is images instead of embeddings. docs/search.md has the options.
    """
    fars = checked_rates(far, "far")
    if not fars or max(fars) == 1 or not 0 <= worst <= 1_000_000:
        raise InputError("far must list at least one rate, each below 1, and worst must be from 0 to 1,000,000")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError("the threshold must be finite")
    given = {
        "embeddings": embeddings,
        "labels": labels,
        "against": against,
        "against_labels": against_labels,
        "groups": groups,
    }
    dataset = Path(embeddings).stem if is_path(embeddings) else "all pairs"
    listed = None if groups is None else load_groups(groups)
    if listed is None and group_far is not None:
        raise InputError("group_far needs groups")
    if inference := inference_for(model, landmarks, flip, device, threads, progress, shard):
        roles = {"images": embeddings} | ({} if against is None else {"against": against})
        embedded = inference.embed_sets(roles, (labels, against_labels), listed)
        embeddings, against = embedded[0], None if against is None else embedded[1]
        layout, device = "single", inference.metrics_device
    sources = [load_embeddings(source, layout) for source in (embeddings, against) if source is not None]
    if sources[0].plain.dim != sources[-1].plain.dim:
        raise InputError(f"the two sets have {sources[0].plain.dim} and {sources[-1].plain.dim} dimensions")
    known = list(map(identities, sources, (labels, against_labels)))
    people = numbered(*known)
    members = (
        [
            listed.of(len(who), one.names, who.astype(str).tolist()).members
            for one, who in zip(sources, known, strict=True)
        ]
        if listed
        else []
    )
    sizes, dim = [len(one) for one in people], sources[0].plain.dim
    pairs = sizes[0] * sizes[1] if against is not None else sizes[0] * (sizes[0] - 1) // 2
    context = choose(
        device, threads, progress, [one.plain for one in sources], products=pairs * dim, values=sum(sizes) * dim
    )
    mated = GenuinePairs.within(context, people[0]) if against is None else GenuinePairs.between(*people)
    counts = {"genuine": int(mated.counts.sum()), "impostor": pairs - int(mated.counts.sum()), "images": sum(sizes)}
    if min(counts.values()) == 0:
        raise InputError(
            f"the labels give {counts['genuine']} genuine and {counts['impostor']} impostor pairs; both are needed"
        )
    if listed and (group_far := shared_far(group_far, threshold is not None, counts["impostor"])) is not None:
        fars = list(dict.fromkeys([*fars, group_far]))
    if shard is not None and shard.total > 1 and max(_ranks(fars, counts)) >= MOST_KEPT_BY_SHARDS:
        raise InputError(
            f"a sharded run allows at most {MOST_KEPT_BY_SHARDS:,} false accepts, "
            f"so FAR up to {MOST_KEPT_BY_SHARDS / counts['impostor']:.1e}"
        )

    sets = [Faces.of(context, source, flip) for source in sources]
    settings = {
        "dataset": dataset,
        "flip": sets[0].flipped,
        "far": fars,
        "threshold": None if threshold is None else float(threshold),
        "worst": int(worst),
        "curve": pairs <= SMALL_SET if curve is None else bool(curve),
    } | ({"groups": listed.groups.names, "group_far": group_far} if listed else {})
    labelled = LabelledSets(sets, people, members, len(listed.groups.names) if listed else 0)
    data = fingerprints(people=known[0], images=sources[0].names, against=known[1] if against is not None else [])
    work = _Work(
        context.during("Comparing all pairs"),
        labelled,
        mated,
        settings,
        counts,
        prepared_level(analyse, pairs, shard),
    )
    inputs = {role: describe(source) for role, source in given.items() if source is not None}
    contents = [*(one.vectors.values for one in sets), *people, *members, *(one.names or [] for one in sets)]
    facts = inference.facts if inference else None
    return run_job(
        context,
        Job("all_pairs", settings, counts, inputs, data, contents, work.compute, finish, pairs, facts),
        shard,
        analyse,
    )


def _ranks(fars: list[float], counts: dict[str, int]) -> NumpyArray:
    return np.array([allowed_errors(rate, counts["impostor"]) for rate in fars], np.int64)


def _highest(scores: NumpyArray, count: int) -> NumpyArray:
    """The places of the scores that reach the `count`-th highest, ties included."""
    if count == 0 or len(scores) == 0:
        return np.zeros(0, np.int64)
    return np.flatnonzero(scores >= np.partition(scores, -min(count, len(scores)))[-min(count, len(scores))])


@dataclass(frozen=True)
class _Work:
    context: Context
    labelled: LabelledSets
    mated: GenuinePairs
    settings: dict[str, Any]
    counts: dict[str, int]
    analysis: str | None

    def _rows(self, index: int, total: int) -> tuple[Comparison, int, int]:
        """The shard's impostor pairs, and the first row and column of that comparison."""
        size = len(self.labelled.people[0])
        if len(self.labelled.faces) == 2:
            (first, last), column = share(size, index, total), 0
        else:  # bands of a triangle, equal in area
            first, last = (size - math.isqrt(size * size * (total - at) // total) for at in (index, index + 1))
            column = first
        sides = self.labelled.faces[0].part(first, last), self.labelled.faces[-1].part(column)
        return (
            Comparison(
                *sides,
                len(self.labelled.faces) == 1,
                self.labelled.people[0][first:last],
                self.labelled.people[-1][column:],
            ),
            first,
            column,
        )

    def _named(self, kind: str, rows: NumpyArray, columns: NumpyArray, scores: NumpyArray) -> Arrays:
        names = {"first": self.labelled.faces[0].names_of(rows), "second": self.labelled.faces[-1].names_of(columns)}
        return {f"{kind}_{side}": np.array(values) for side, values in names.items()} | {f"{kind}_score": scores}

    def compute(self, index: int, total: int) -> Arrays:
        context, settings, arrays = self.context, self.settings, {}
        comparison, first_row, first_column = self._rows(index, total)
        if index == 0 or settings["curve"]:
            genuine = self.mated.scores(context, *(one.vectors for one in self.labelled.faces))
        if index == 0:
            lowest = _highest(-genuine, settings["worst"])
            lowest = lowest[np.argsort(genuine[lowest], kind="stable")[: settings["worst"]]]
            arrays = {"genuine": genuine} | self._named("genuine", *self.mated.rows_of(lowest), genuine[lowest])
            arrays |= self._details()

        ranks = _ranks(settings["far"], self.counts)
        by_counting = total == 1 and ranks.max() >= MOST_KEPT
        depth = max(settings["worst"], 1 if by_counting else int(ranks.max()) + 1)
        if self.analysis:
            arrays["tail_depth"] = np.array(tail_depth(int(ranks.max())))
            depth = max(depth, int(arrays["tail_depth"]))
        rows, columns, scores = best_impostors(context, comparison, depth)
        for name, sides in (
            ("people", self.labelled.people if self.analysis else []),
            ("groups", self.labelled.groups),
        ):
            if sides:
                arrays[f"tail_{name}"] = np.stack([sides[0][rows + first_row], sides[-1][columns + first_column]])
        top = _highest(scores, settings["worst"])
        top = top[np.lexsort((columns[top], rows[top], -scores[top]))[: settings["worst"]]]
        arrays |= self._named("impostor", rows[top] + first_row, columns[top] + first_column, scores[top])
        if by_counting:
            arrays["rejected"], arrays["false_accepts"] = impostors_at_ranks(context, comparison, ranks)
        arrays["highest"] = scores

        uncovered = None  # a threshold below the scores that were kept
        if settings["threshold"] is not None:
            cut = lowest_accepted(settings["threshold"], scores.dtype).reshape(1)
            uncovered = None if len(scores) < depth or scores.min() < cut[0] else cut
            arrays["accepted"] = (
                np.array([np.count_nonzero(scores >= cut)])
                if uncovered is None
                else count_impostors(context, comparison, cut)
            )
        elif by_counting and self.labelled.groups:
            uncovered = just_above(arrays["rejected"][[settings["far"].index(settings["group_far"])]])
        if uncovered is not None and self.labelled.groups:
            arrays["group_accepts"] = self.labelled.accepts_by_group(
                context, first_row, first_row + comparison.rows.rows, uncovered
            )
        if settings["curve"]:
            arrays["curve"] = count_impostors(context, comparison, CountedRanking.thresholds(genuine))
        return arrays

    def _details(self) -> Arrays:
        """What groups and intervals need of the whole set."""
        labelled, level, arrays = self.labelled, self.analysis, {}
        if labelled.groups:
            rows, columns = self.mated.rows_of(np.arange(self.counts["genuine"]))
            arrays["genuine_groups"] = np.stack([labelled.groups[0][rows], labelled.groups[-1][columns]]).astype(
                np.int8
            )
            arrays["group_pairs"] = labelled.pairs_by_group()
        if level:
            arrays["genuine_people"] = np.repeat(self.labelled.people[0][self.mated.left], self.mated.counts)
            arrays |= labelled.sampled_impostors(self.context, 2 * self.counts["impostor"])
        if level == "whole":
            arrays["within_class"], arrays["between_class"] = identity_angles(
                self.context, self.labelled.faces[0].vectors, self.labelled.people[0]
            )
        return arrays


def finish(result: Result, parts: list[Arrays]) -> Result:
    settings, counts, genuine = result.settings, result.counts, parts[0]["genuine"]

    if "rejected" in parts[0]:
        rejected, false_accepts = parts[0]["rejected"], parts[0]["false_accepts"]
    else:
        rejected, false_accepts = among_highest(
            np.concatenate([part["highest"] for part in parts]), _ranks(settings["far"], counts)
        )
    metrics: dict[str, float] = {}
    for rate, threshold, errors in zip(settings["far"], just_above(rejected), false_accepts, strict=True):
        metrics |= OperatingPoint.at(threshold, genuine, errors, counts["impostor"]).metrics(rate)
    if settings["threshold"] is not None:
        cut, accepted = (
            lowest_accepted(settings["threshold"], genuine.dtype),
            sum(part["accepted"][0] for part in parts),
        )
        at_threshold = OperatingPoint.at(cut, genuine, accepted, counts["impostor"])
        metrics |= decision_metrics(replace(at_threshold, threshold=settings["threshold"]), 0)
    if settings["curve"]:
        ranking = CountedRanking(
            np.sort(genuine), np.sum([part["curve"] for part in parts], axis=0), counts["impostor"]
        )
        roc = Roc(ranking.genuine, ranking.impostor, settings["device"], ranking, genuine.dtype)
        metrics |= {"auc": roc.auc, "eer": roc.eer}
        result = replace(
            result,
            curves={"roc": roc.points(curve_points(settings["analysis"] == "whole"))},
            notes=chance_notes(roc.auc),
        )

    def listed(kind: str, part: Arrays) -> list[dict[str, Any]]:
        keys = "first", "second", "score"
        return [
            dict(zip(keys, row, strict=True))
            for row in zip(*(part[f"{kind}_{key}"].tolist() for key in keys), strict=True)
        ]

    # The sort is stable and the parts are in row order, so ties fall as in a single run.
    impostors = sorted((pair for part in parts for pair in listed("impostor", part)), key=lambda pair: -pair["score"])
    worst = {"impostor": impostors[: settings["worst"]], "genuine": listed("genuine", parts[0])}
    result = replace(
        result, metrics=metrics, worst=worst, unresolved=unresolved("far", settings["far"], counts["impostor"])
    )
    if "groups" in settings:
        far = settings["group_far"]
        shared = settings["threshold"] if far is None else metrics[f"threshold_at_far_{rate_name(far)}"]
        result = with_groups(
            result, settings["groups"], group_counts(parts, lowest_accepted(shared, genuine.dtype)), shared, far
        )
    return analysed(result, parts) if settings["analysis"] else result
