"""Verification over every pair of one labelled set, or of two sets."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays import NumpyArray
from ...context import Context, Progress
from ...engine.common import as_distances, chance_notes, curve_points
from ...engine.copies import COPIES, copy_notes, repeated_rows, self_pairs
from ...engine.fingerprints import fingerprints
from ...engine.groups import shared_far, with_groups
from ...engine.labelled import Faces, impostors_between, open_sets
from ...engine.shards import Arrays, Job, Shard, prepared_level, run_job, share
from ...engine.source import Sources, with_failures
from ...errors import InputError, check_choice
from ...io.columns import Inputs
from ...io.groups import load_groups
from ...metrics.angles import identity_angles
from ...metrics.api import roc
from ...metrics.counts import decision_metrics
from ...metrics.devices import choose
from ...metrics.genuine import GenuinePairs
from ...metrics.impostors import MOST_KEPT, among_highest, best_impostors, count_impostors, impostors_at_ranks
from ...metrics.ranking import CountedRanking
from ...metrics.rates import (
    OperatingPoint,
    allowed_errors,
    checked_rates,
    just_above,
    lowest_accepted,
    rate_name,
    unresolved,
)
from ...metrics.roc import Roc
from ...metrics.search import ScoreMatrix
from ...metrics.similarity import FAILED_COSINE, failed_score
from ...result import Result
from .details import LabelledSets, analysed, group_counts, groups_of, tail_depth
from .figures import AllPairsFigures

FARS = (1e-6, 1e-5, 1e-4)
SMALL_SET = 100_000_000  # pairs; up to here the whole curve is counted unasked
MOST_KEPT_BY_SHARDS = 1 << 27
CHANCE_SAMPLE = 4000  # impostor pairs; enough to tell a model from chance where the curve is not counted


class AllPairs(AllPairsFigures, name="all_pairs"):
    pass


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
    metric: str = "cosine",
    missing: str | None = None,
    copies: str | None = None,
    columns: Any = None,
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
    if copies is not None:
        check_choice("copies", copies, COPIES)
    if against is None and against_labels is not None:
        raise InputError("against_labels needs against")
    inputs = Inputs(columns)
    listed = None if groups is None else load_groups(inputs.add("groups", groups))
    if listed is None and group_far is not None:
        raise InputError("group_far needs groups")
    running: dict[str, Any] = {"device": device, "threads": threads, "progress": progress, "shard": shard}
    options = Sources(
        inputs, model=model, landmarks=landmarks, flip=flip, layout=layout, missing=missing, metric=metric, **running
    )
    given = [inputs.add("embeddings" if model is None else "images", embeddings)]
    label_lists = [inputs.optional("labels", labels)]
    if against is not None:
        given.append(inputs.add("against", against))
        label_lists.append(inputs.optional("against_labels", against_labels))
    opened = open_sets(options, given, label_lists, listed, needs_every_label=True)
    sizes = [source.rows for source in opened.sources]
    dim = opened.sources[0].plain.dim
    views = [source.plain for source in opened.sources]
    context = choose(options.device, threads, progress, views, products=_pairs(sizes) * dim, values=sum(sizes) * dim)
    sets, mated, left_out = _without_copies(context, opened.faces(context), copies)
    sizes = [one.rows for one in sets]
    genuine = int(mated.counts.sum())
    pairs = _pairs(sizes) - left_out.get("self_pairs", 0)
    counts = {"genuine": genuine, "impostor": pairs - genuine, "images": sum(sizes)}
    if min(counts.values()) == 0:
        cause = ", once each image's pair with itself is left out" if "self_pairs" in left_out else ""
        raise InputError(
            f"the labels give {genuine} genuine and {counts['impostor']} impostor pairs{cause}; both are needed"
        )
    counts |= left_out | opened.counts
    if listed and (group_far := shared_far(group_far, threshold is not None, counts["impostor"])) is not None:
        fars = list(dict.fromkeys([*fars, group_far]))
    if shard is not None and shard.total > 1 and max(_ranks(fars, counts)) >= MOST_KEPT_BY_SHARDS:
        raise InputError(
            f"a sharded run allows at most {MOST_KEPT_BY_SHARDS:,} false accepts, "
            f"so FAR up to {MOST_KEPT_BY_SHARDS / counts['impostor']:.1e}"
        )

    settings = {
        "dataset": given[0].path.stem if given[0].is_file else "all pairs",
        "flip": opened.sources[0].mirrored is not None,
        "far": fars,
        "threshold": None if threshold is None else float(threshold),
        "worst": int(worst),
        "curve": pairs <= SMALL_SET if curve is None else bool(curve),
    }
    settings |= options.settings | ({"groups": listed.groups.names, "group_far": group_far} if listed else {})
    failed = failed_score([one.vectors for one in sets], options.euclidean, threshold)
    labelled = LabelledSets(sets, len(listed.groups.names) if listed else 0, failed)
    people, images = opened.listing(0, sets[0])
    against_people, against_images = opened.listing(1, sets[1]) if len(sets) > 1 else (np.zeros(0), None)
    data = fingerprints(people=people, images=images, against=against_people, against_images=against_images)
    level = prepared_level(analyse, pairs, shard)
    work = _Work(context.during("Comparing all pairs"), labelled, mated, settings, counts, level)
    contents = [*(one.vectors.values for one in sets), *(one.people for one in sets)]
    contents += [*(one.groups for one in sets if listed), *(one.names or [] for one in sets)]
    contents += [one.slots for one in sets if one.failures]
    job = Job(
        "all_pairs", settings, counts, inputs.described(), data, contents, work.compute, finish, pairs, options.facts
    )
    return run_job(context, job, shard, analyse)


def _pairs(sizes: list[int]) -> int:
    return sizes[0] * sizes[1] if len(sizes) == 2 else sizes[0] * (sizes[0] - 1) // 2


def _without_copies(
    context: Context, sets: list[Faces], copies: str | None
) -> tuple[list[Faces], GenuinePairs, dict[str, int]]:
    """Returns the sets, their genuine pairs, and the counts of what was left out."""
    left_out = {"unlabelled_rows": sum(int(np.count_nonzero(one.people < 0)) for one in sets)}
    sets = [one.without(one.people < 0) for one in sets]
    repeats = [repeated_rows(one, copies, meets_itself=len(sets) == 1) for one in sets]
    left_out["repeated_rows"] = int(sum(map(np.count_nonzero, repeats)))
    sets = [one.without(rows) for one, rows in zip(sets, repeats, strict=True)]
    if len(sets) == 1:
        mated = GenuinePairs.within(context, sets[0].people)
    else:
        rows, columns = self_pairs(context, sets[0], sets[1], copies)
        mated = GenuinePairs.between(sets[0].people, sets[1].people).without(rows, columns)
        left_out["self_pairs"] = len(rows)
    return sets, mated, {name: count for name, count in left_out.items() if count}


def _cut_of(settings: dict[str, Any]) -> float:
    """Returns the user's threshold as a score."""
    return float(-settings["threshold"] if settings.get("distance") else settings["threshold"])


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

    def _rows(self, index: int, total: int) -> tuple[ScoreMatrix, int, int]:
        """Returns the shard's impostor pairs, and the first row and column of that matrix among the usable."""
        sets = self.labelled.usable
        size = sets[0].rows
        if len(sets) == 2:
            first, last = share(size, index, total)
            column = 0
        else:  # bands of a triangle, equal in area
            first, last = (size - math.isqrt(size * size * (total - at) // total) for at in (index, index + 1))
            column = first
        matrix = impostors_between(sets[0], sets[-1], slice(first, last), slice(column, None))
        return replace(matrix, upper_triangle=len(sets) == 1), first, column

    def compute(self, index: int, total: int) -> Arrays:
        context = self.context
        settings = self.settings
        labelled = self.labelled
        arrays = {}
        usable = labelled.usable
        matrix, first_row, first_column = self._rows(index, total)
        if index == 0 or settings["curve"]:
            genuine = labelled.scores(context, self.mated)
        if index == 0:
            lowest = _highest(-genuine, settings["worst"])
            lowest = lowest[np.argsort(genuine[lowest], kind="stable")[: settings["worst"]]]
            arrays = {"genuine": genuine, "failed_score": np.array(labelled.failed_score)}
            arrays |= _named("genuine", labelled.faces, *self.mated.rows_of(lowest), genuine[lowest]) | self._details()

        ranks = _ranks(settings["far"], self.counts)
        scored_impostors = labelled.scored_impostors()
        by_counting = total == 1 and MOST_KEPT <= ranks.max() < scored_impostors
        depth = max(settings["worst"], 1 if by_counting else int(ranks.max()) + 1)
        if self.analysis:
            arrays["tail_depth"] = np.array(tail_depth(int(ranks.max())))
            depth = max(depth, int(arrays["tail_depth"]))
        rows, columns, scores = best_impostors(context, matrix, depth)
        rows = rows + first_row
        columns = columns + first_column
        if self.analysis:
            arrays["tail_people"] = np.stack([usable[0].people[rows], usable[-1].people[columns]])
        if labelled.group_count:
            arrays["tail_groups"] = np.stack([groups_of(usable[0])[rows], groups_of(usable[-1])[columns]])
        top = _highest(scores, settings["worst"])
        top = top[np.lexsort((columns[top], rows[top], -scores[top]))[: settings["worst"]]]
        arrays |= _named("impostor", usable, rows[top], columns[top], scores[top])
        if by_counting:
            arrays["rejected"], arrays["false_accepts"] = impostors_at_ranks(context, matrix, ranks)
        arrays["highest"] = scores

        uncovered = None  # a threshold below the scores that were kept
        if settings["threshold"] is not None:
            cut = lowest_accepted(_cut_of(settings), scores.dtype).reshape(1)
            uncovered = None if len(scores) < depth or scores.min() < cut[0] else cut
            arrays["accepted"] = (
                np.array([np.count_nonzero(scores >= cut)])
                if uncovered is None
                else count_impostors(context, matrix, cut)
            )
        elif by_counting and labelled.group_count:
            uncovered = just_above(arrays["rejected"][[settings["far"].index(settings["group_far"])]])
        if uncovered is not None and labelled.group_count:
            arrays["group_accepts"] = self.labelled.accepts_by_group(
                context, first_row, first_row + matrix.rows.rows, uncovered
            )
        if settings["curve"]:
            arrays["curve"] = count_impostors(context, matrix, CountedRanking.thresholds(genuine))
            if index == 0 and genuine.min() == labelled.failed_score:
                arrays["curve"][0] += self.counts["impostor"] - scored_impostors
        return arrays

    def _details(self) -> Arrays:
        """What groups and intervals need of the whole set."""
        labelled = self.labelled
        level = self.analysis
        arrays = {}
        first = labelled.faces[0]
        last = labelled.faces[-1]
        if labelled.group_count:
            rows, columns = self.mated.all_rows()
            arrays["genuine_groups"] = np.stack([groups_of(first)[rows], groups_of(last)[columns]]).astype(np.int8)
            arrays["group_pairs"] = labelled.pairs_by_group(self.mated)
        if level:
            arrays["genuine_people"] = np.repeat(first.people[self.mated.left], self.mated.counts)
        if level or not self.settings["curve"]:
            arrays |= labelled.sampled_impostors(self.context, 2 * self.counts["impostor"] if level else CHANCE_SAMPLE)
        if level == "whole":
            angles = identity_angles(self.context, first.usable.vectors, first.usable.people)
            arrays["within_class"], arrays["between_class"] = angles
        return arrays


def _named(kind: str, sets: list[Faces], rows: NumpyArray, columns: NumpyArray, scores: NumpyArray) -> Arrays:
    names = {"first": sets[0].names_of(rows), "second": sets[-1].names_of(columns)}
    return {f"{kind}_{side}": np.array(values) for side, values in names.items()} | {f"{kind}_score": scores}


def finish(result: Result, parts: list[Arrays]) -> Result:
    settings = result.settings
    counts = result.counts
    genuine = parts[0]["genuine"]

    failed = float(parts[0].get("failed_score", FAILED_COSINE))
    if "rejected" in parts[0]:
        rejected = parts[0]["rejected"]
        false_accepts = parts[0]["false_accepts"]
    else:
        rejected, false_accepts = among_highest(
            np.concatenate([part["highest"] for part in parts]), _ranks(settings["far"], counts), failed
        )
    metrics: dict[str, float] = {}
    for rate, threshold, errors in zip(settings["far"], just_above(rejected), false_accepts, strict=True):
        metrics |= OperatingPoint.at(threshold, genuine, errors, counts["impostor"]).metrics(rate)
    if settings["threshold"] is not None:
        cut = lowest_accepted(_cut_of(settings), genuine.dtype)
        accepted = sum(part["accepted"][0] for part in parts)
        at_threshold = OperatingPoint.at(cut, genuine, accepted, counts["impostor"])
        metrics |= decision_metrics(replace(at_threshold, threshold=_cut_of(settings)), 0)
    if settings["curve"]:
        ranking = CountedRanking(
            np.sort(genuine), np.sum([part["curve"] for part in parts], axis=0), counts["impostor"]
        )
        curve = Roc(ranking.genuine, ranking.impostor, settings["device"], ranking, genuine.dtype)
        metrics |= {"auc": curve.auc, "eer": curve.eer}
        points = curve.points(curve_points(settings["analysis"] == "whole"))
        result = replace(result, curves={"roc": points}, notes=chance_notes(curve.auc))
    elif len(sample := parts[0]["sample_scores"]):
        some_genuine = genuine[:: len(genuine) // CHANCE_SAMPLE + 1]
        result = replace(result, notes=chance_notes(roc(genuine=some_genuine, impostor=sample, device="cpu").auc))

    def listed(kind: str, part: Arrays) -> list[dict[str, Any]]:
        keys = "first", "second", "score"
        return [
            dict(zip(keys, row, strict=True))
            for row in zip(*(part[f"{kind}_{key}"].tolist() for key in keys), strict=True)
        ]

    # The sort is stable and the parts are in row order, so ties fall as in a single run.
    impostors = sorted((pair for part in parts for pair in listed("impostor", part)), key=lambda pair: -pair["score"])
    worst: Any = {"impostor": impostors[: settings["worst"]], "genuine": listed("genuine", parts[0])}
    result = replace(
        result, metrics=metrics, worst=worst, unresolved=unresolved("far", settings["far"], counts["impostor"])
    )
    if "groups" in settings:
        far = settings["group_far"]
        shared = _cut_of(settings) if far is None else metrics[f"threshold_at_far_{rate_name(far)}"]
        result = with_groups(
            result, settings["groups"], group_counts(parts, lowest_accepted(shared, genuine.dtype)), shared, far
        )
    result = analysed(result, parts, failed) if settings["analysis"] else result
    result = replace(result, notes=result.notes + copy_notes(counts))
    result = with_failures(result, counts.get("failures_to_acquire", 0), settings.get("missing"))
    return as_distances(result) if settings.get("distance") else result
