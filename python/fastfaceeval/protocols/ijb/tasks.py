"""Verification and identification, on pooled templates or on ready-made scores."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ...arrays import Array, NumpyArray, Vectors, flat, to_numpy
from ...engine.distances import restore_distances
from ...engine.families import ranks, verification
from ...engine.families.breakdown import break_down_listed
from ...engine.families.groups import Sides
from ...engine.run import Run
from ...errors import InputError
from ...io.files import describe
from ...io.ijb import Images, Release, read_scores
from ...io.packed_ijb import find_release
from ...metrics.roc import build_roc
from .search import SearchLists, search_galleries
from .templates import Templates

if TYPE_CHECKING:
    from ...io.groups import Groups

FindBins: TypeAlias = "Callable[[Release, Images], Groups]"


def open_release(run: Run, roles: list[str]) -> Release:
    release = find_release(run.input("root").path, roles)
    run.settings["dataset"] = release.name
    run.found_inputs |= {role: describe(path) for role, path in release.paths.items()}
    return release


def verify(run: Run, scores: Array, ids: NumpyArray | None, pairs: Sequence[NumpyArray], bins: "Groups | None") -> None:
    """`pairs` has the places of each pair's templates among the `ids`, and its label. Without ids, only the label.

    `bins` has a member for each of the ids.
    """
    labels = pairs[-1]
    with run.stage("roc"):
        verification.measure(run, build_roc(run.context, scores, labels), published=True)
    run.scores = to_numpy(scores, "scores")
    run.fingerprint(labels=labels == 1)
    splits = []
    if bins:
        sides = Sides(bins.members[pairs[0]], bins.members[pairs[1]])
        splits.append((break_down_listed(run, bins.names, sides, labels == 1, run.scores), sides))
    if ids is not None and (analysis := run.analysis(len(labels))):
        from .analysis import analyse_verification

        with run.stage("analyse"):
            analyse_verification(run, run.scores, ids, pairs, splits, analysis)


def identify(run: Run, vectors: Vectors, templates: Templates, lists: SearchLists) -> None:
    fpirs = run.settings["fpir"]
    with run.stage("search"):
        metrics, curves, searches = search_galleries(run.context, vectors, lists, fpirs, templates.slots)
    run.metrics |= metrics
    run.curves |= curves
    run.counts |= lists.counts
    run.check_resolution("fpir", len(lists.probes) - max(lists.mated_counts))
    ranks.note_chance(run, metrics["closed_set_rank_1"], len(lists.gallery), lucky_ranks=5)
    run.fingerprint(mates=lists.mates, probes=lists.subjects)
    if run.analysis(len(lists.probes) * len(lists.gallery)):
        from .analysis import analyse_searches

        with run.stage("analyse"):
            analyse_searches(run, lists, searches)


def verify_ready_scores(run: Run, distance: bool, find_bins: "FindBins | None") -> None:
    given = run.input("scores")
    context = run.choose_device([given.value])
    with run.stage("read"):
        release = open_release(run, ["images", "pairs"] if find_bins else ["pairs"])
        scores = flat(read_scores(given.value) if given.is_file else given.value, str(given))
        bins = None
        if find_bins:
            images = release.read_images(context)
            bins = find_bins(release, images)
            ids = np.unique(images.templates)
            pairs = release.read_pairs(context, images.templates)
        elif run.analysis(len(scores)):
            ids, pairs = release.read_pair_ids(context)
        else:
            ids = None
            pairs = [release.read_labels(context)]
    if len(scores) != len(pairs[-1]):
        raise InputError(
            f"{given}: it has {len(scores)} scores but {release.paths['pairs']} lists {len(pairs[-1])} pairs"
        )
    try:
        verify(run, np.negative(scores, dtype=float) if distance else scores, ids, pairs, bins)
    except InputError as error:
        raise InputError(f"{given}: {error}") from None
    verification.check_direction(str(given), run.metrics["auc"], distance)
    run.scores = scores
    restore_distances(run)
