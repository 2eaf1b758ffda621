"""From the shards' arrays to the figures."""

from dataclasses import replace

import numpy as np

from ...arrays import NumpyArray
from ...engine.copies import note_copies
from ...engine.decision_analysis import average_over_people
from ...engine.distances import restore_distances
from ...engine.families import verification
from ...engine.families.breakdown import add_breakdown
from ...engine.families.groups import Cells, GroupCounts, add_groups
from ...engine.parts import Arrays, Job
from ...engine.run import Run
from ...engine.source import count_failures
from ...metrics.api import roc
from ...metrics.counts import decision_metrics
from ...metrics.fairness import cells
from ...metrics.generalisation import PeoplesScores
from ...metrics.impostors import among_highest
from ...metrics.ranking import CountedRanking
from ...metrics.rates import OperatingPoint, just_above, lowest_accepted
from ...metrics.roc import Roc
from ...metrics.similarity import FAILED_COSINE
from ...metrics.trials import Scored
from ...result import ListedError
from .search import CHANCE_SAMPLE, impostor_ranks, threshold_as_score


def shrink(job: Job, parts: list[Arrays]) -> None:
    """Each part has as long a tail of impostor scores as the whole run needs. Only the highest of them all matter."""
    settings = job["settings"]
    ranks = impostor_ranks(settings["far"], job["counts"]["impostor"])
    depth = max(int(ranks.max()) + 1, *(int(part.get("tail_depth", 0)) for part in parts))
    if sum(len(part["highest"]) for part in parts) < 1.5 * depth:
        return
    floor = np.partition(np.concatenate([part["highest"] for part in parts]), -depth)[-depth]
    if "groups" in settings and settings["threshold"] is not None:  # the groups' false accepts are counted in the tails
        floor = min(floor, lowest_accepted(threshold_as_score(settings), floor.dtype))
    for part in parts:
        kept = part["highest"] >= floor
        part |= {key: part[key][..., kept] for key in ("highest", "tail_people", "tail_groups") if key in part}


def finish(run: Run, parts: list[Arrays]) -> None:
    failed_score = float(parts[0].get("failed_score", FAILED_COSINE))
    _measure_at_fars(run, parts, failed_score)
    if run.settings["threshold"] is not None:
        _measure_at_threshold(run, parts)
    _measure_curve(run, parts)
    # The sort is stable and the parts are in row order, so ties fall as in a single run.
    impostors = sorted((pair for part in parts for pair in _listed("impostor", part)), key=lambda pair: -pair["score"])
    run.worst = {"impostor": impostors[: run.settings["worst"]], "genuine": _listed("genuine", parts[0])}
    own_rates = _measure_groups(run, parts) if "groups" in run.settings else None
    if run.settings["analysis"]:
        from .analysis import analyse_parts

        analyse_parts(run, parts, failed_score, own_rates)
    else:
        average_over_people(run, _scores_by_person(parts[0]))
    note_copies(run)
    count_failures(run, run.counts.get("failures_to_acquire", 0))
    restore_distances(run)


def _scores_by_person(part: Arrays) -> PeoplesScores:
    if "genuine_people" in part:  # as in every stored part; those of 0.1.0 have no runs
        return PeoplesScores.of(Scored.each(part["genuine"], part["genuine_people"]))
    return PeoplesScores(part["genuine"], part["run_people"], part["run_sizes"])


def _measure_at_fars(run: Run, parts: list[Arrays], failed_score: float) -> None:
    fars = run.settings["far"]
    impostors = run.counts["impostor"]
    if "rejected" in parts[0]:
        rejected = parts[0]["rejected"]
        false_accepts = parts[0]["false_accepts"]
    else:
        highest = np.concatenate([part["highest"] for part in parts])
        rejected, false_accepts = among_highest(highest, impostor_ranks(fars, impostors), failed_score)
    for rate, threshold, errors in zip(fars, just_above(rejected), false_accepts, strict=True):
        run.metrics |= OperatingPoint.at(threshold, parts[0]["genuine"], errors, impostors).metrics(rate)
    run.check_resolution("far", impostors)


def _measure_at_threshold(run: Run, parts: list[Arrays]) -> None:
    genuine = parts[0]["genuine"]
    threshold = threshold_as_score(run.settings)
    accepted = sum(part["accepted"][0] for part in parts)
    point = OperatingPoint.at(lowest_accepted(threshold, genuine.dtype), genuine, accepted, run.counts["impostor"])
    run.metrics |= decision_metrics(replace(point, threshold=threshold), 0)


def _measure_curve(run: Run, parts: list[Arrays]) -> None:
    genuine = parts[0]["genuine"]
    if run.settings["curve"]:
        counts = np.sum([part["curve"] for part in parts], axis=0)
        ranking = CountedRanking(np.sort(genuine), counts, run.counts["impostor"])
        curve = Roc(ranking.genuine, ranking.impostor, run.settings["device"], ranking, genuine.dtype)
        run.metrics |= {"auc": curve.auc, "eer": curve.eer}
        verification.record_curve(run, curve)
    elif len(sample := parts[0]["sample_scores"]):
        some_genuine = genuine[:: len(genuine) // CHANCE_SAMPLE + 1]
        verification.note_chance(run, roc(genuine=some_genuine, impostor=sample, device="cpu").auc)


def _listed(kind: str, part: Arrays) -> list[ListedError]:
    columns = (part[f"{kind}_{key}"].tolist() for key in ("first", "second", "score"))
    return [{"first": first, "second": second, "score": score} for first, second, score in zip(*columns, strict=True)]


def _measure_groups(run: Run, parts: list[Arrays]) -> Cells:
    far = run.settings["group_far"]
    threshold = threshold_as_score(run.settings) if far is None else run.metrics[verification.THRESHOLD.named(far=far)]
    scores = parts[0]["genuine"]
    cut = lowest_accepted(threshold, scores.dtype)
    pairs = parts[0]["group_pairs"]

    def count(sides: NumpyArray) -> NumpyArray:
        return cells(sides[0], sides[1], len(pairs))

    genuine = count(parts[0]["genuine_groups"])
    false_rejects = count(parts[0]["genuine_groups"][:, scores < cut])
    accepts = [
        part["group_accepts"] if "group_accepts" in part else count(part["tail_groups"][:, part["highest"] >= cut])
        for part in parts
    ]
    counts = GroupCounts(genuine, false_rejects, pairs - genuine, np.sum(accepts, axis=0))
    if run.settings.get("groups_are_bins"):
        return add_breakdown(run, run.settings["groups"], counts)
    return add_groups(run, run.settings["groups"], counts, threshold, far)
