"""IJB-B and IJB-C."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, NumpyArray, Vectors, as_vectors, flat, to_numpy
from ..context import Context, Progress
from ..errors import InputError, check_choice
from ..io.embeddings import load_embeddings
from ..io.files import PathLike, describe, is_path
from ..io.ijb import Release, read_scores
from ..metrics.devices import choose
from ..metrics.pooling import Pooling, pool_variants
from ..metrics.rates import checked_rates, unresolved
from ..metrics.roc import build_roc
from ..metrics.similarity import score_pairs
from ..result import Result, timed
from .common import (
    CHANCE_NOTE,
    NO_FLIP_NOTE,
    annotated,
    as_distances,
    chance_notes,
    check_direction,
    curve_points,
    fingerprints,
    inference_for,
    machine_settings,
    recorded,
    wants_intervals,
)
from .ijb_search import GALLERIES, identify, read_search_lists

if TYPE_CHECKING:
    from .inference import Inference
    from .shards import Shard

TASKS = ("verify", "identify", "both")
FARS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_DEFAULT_POOLING = Pooling(flip=True, normalize=False, detector_score=True)


def evaluate_ijb(
    root: PathLike,
    embeddings: Any = None,
    *,
    model: Any = None,
    images: PathLike | None = None,
    landmarks: Any = None,
    scores: Any = None,
    distance: bool = False,
    task: str = "verify",
    flip: bool = True,
    normalize: bool = False,
    detector_score: bool = True,
    layout: str = "auto",
    far: Any = FARS,
    analyse: bool | None = False,
    shard: "Shard | None" = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Evaluates on the release in `root`, the IJBB or IJBC folder.

    `embeddings` is a .npy or .npz file, a matrix, or a mapping with `embs` and optionally `embs_f`, with a
    row for each image. Or give `scores`, a .npy file or array with one for each listed pair; `distance`
    says that lower ones mean more alike. Or give a `model`, which sees `loose_crop` or the folder `images`;
    under torchrun, `shard` spreads them over the ranks. The pooling defaults are InsightFace's.
    """
    if sum(source is not None for source in (embeddings, scores, model)) != 1:
        raise InputError("give either embeddings or scores or a model")
    pooling, fars = Pooling(bool(flip), bool(normalize), bool(detector_score)), checked_rates(far, "far")
    if scores is None:
        if distance:
            raise InputError("distance applies to ready-made scores only")
        inference = inference_for(model, landmarks, flip, device, threads, progress, shard)
        return next(
            _from_embeddings(
                root, embeddings, inference, images, task, pooling, layout, fars, analyse, device, threads, progress
            )
        )
    if task != "verify" or pooling != _DEFAULT_POOLING or layout != "auto":
        raise InputError("ready-made scores give the verify task only, and cannot be pooled anew")
    return _from_scores(choose(device, threads, progress, (scores,)), root, scores, distance, fars, analyse)


def ablate_ijb(
    root: PathLike,
    embeddings: Any = None,
    *,
    model: Any = None,
    images: PathLike | None = None,
    landmarks: Any = None,
    task: str = "verify",
    keep_scores: bool = False,
    layout: str = "auto",
    far: Any = FARS,
    analyse: bool | None = False,
    shard: "Shard | None" = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Result]:
    """`evaluate_ijb` for all eight pooling options from one read; four if there are no mirrored embeddings.

    The results hold their scores only with `keep_scores`.
    """
    if (embeddings is None) == (model is None):
        raise InputError("give either embeddings or a model")
    inference = inference_for(model, landmarks, True, device, threads, progress, shard)
    results = _from_embeddings(
        root,
        embeddings,
        inference,
        images,
        task,
        None,
        layout,
        checked_rates(far, "far"),
        analyse,
        device,
        threads,
        progress,
    )
    return [result if keep_scores else replace(result, scores=None) for result in results]


def _from_embeddings(
    root: PathLike,
    embeddings: Any,
    inference: "Inference | None",
    folder: PathLike | None,
    task: str,
    pooling: Pooling | None,
    layout: str,
    fars: list[float],
    analyse: bool | None,
    device: str,
    threads: int | None,
    progress: Progress | None,
) -> Iterator[Result]:
    check_choice("task", task, TASKS)
    roles = ["images"] + ["detections"] * (pooling is None or pooling.detector_score or inference is not None)
    roles += ["pairs"] * (task != "identify") + [*GALLERIES, "probes"] * (task != "verify")
    timings: dict[str, float] = {}
    with timed(timings, "read"):
        release, source = Release(root, roles), None if inference else load_embeddings(embeddings, layout)
        context = choose(
            inference.metrics_device if inference else device, threads, progress, [source.plain] if source else []
        )
        images = release.read_images(context)
        pairs = release.read_pairs(context, images.templates) if task != "identify" else None
        lists = read_search_lists(context, release, images.templates) if task != "verify" else None
    if source is None:
        from ..io.image_sets import ijb_images

        assert inference
        source = load_embeddings(inference.embed(inference.marked(ijb_images(release, folder))), "single")
    if source.plain.rows != len(images.templates):
        raise InputError(
            f"{source.plain.name}: it has the shape {tuple(source.plain.values.shape)}, but "
            f"{release.paths['images']} needs ({len(images.templates)}, dimensions): a row for each image"
        )
    if source.names is not None:
        images = release.in_order_of(images, source.names, source.plain.name)

    variants = _variants(pooling, can_flip=source.mirrored is not None)
    with timed(timings, "pool"):
        plain = as_vectors(source.plain, "", context, streamed=True)
        mirrored = source.mirrored and as_vectors(source.mirrored, "", context, streamed=True)
        ids, pooled = pool_variants(
            context, plain, mirrored, images.templates, images.media, images.detector_scores, variants
        )
    inputs = recorded(_inputs(release) | {"embeddings": describe(embeddings)}, analyse)
    lacks_flip = source.mirrored is None and (pooling is None or pooling.flip)
    for variant, values in zip(variants, pooled, strict=True):
        vectors = Vectors(values, "the pooled templates")
        result = Result(
            protocol="ijb",
            metrics={},
            settings={"dataset": release.name, "task": task, **variant._asdict(), "layout": layout}
            | machine_settings(context),
            inputs=inputs,
            timings=dict(timings),
            counts={"images": plain.rows, "templates": len(ids), "dimensions": plain.dim},
            notes=(NO_FLIP_NOTE,) * lacks_flip,
        )
        if pairs is not None:
            with timed(result.timings, "score"):
                scores = score_pairs(context, vectors, pairs[0], pairs[1])
            result = _with_verification(context, result, scores, ids, pairs, fars, analyse)
        if lists is not None:
            with timed(result.timings, "search"):
                metrics, curves, searches = identify(context, vectors, lists)
            at_chance = metrics["closed_set_rank_1"] < min(0.5, 5 / len(lists.gallery))
            result = replace(
                result,
                metrics=result.metrics | metrics,
                curves=result.curves | curves,
                counts=result.counts | lists.counts,
                unresolved=result.unresolved + lists.unresolved,
                notes=tuple(dict.fromkeys(result.notes + (CHANCE_NOTE,) * at_chance)),
                data=result.data | fingerprints(mates=lists.mates, probes=lists.subjects),
            )
            if wants_intervals(analyse, len(lists.probes) * len(lists.gallery)):
                from .ijb_analysis import with_search_intervals

                with timed(result.timings, "analyse"):
                    result = with_search_intervals(context, result, lists, searches)
        yield annotated(result, inference.facts if inference else None)


def _variants(pooling: Pooling | None, can_flip: bool) -> list[Pooling]:
    if pooling is not None:
        return [pooling._replace(flip=pooling.flip and can_flip)]
    options = itertools.product((False, True), repeat=3)
    return [Pooling(flip, normalize, weigh) for normalize, weigh, flip in options if can_flip or not flip]


def _inputs(release: Release) -> dict[str, Any]:
    return {role: describe(path) for role, path in release.paths.items()}


def _with_verification(
    context: Context,
    result: Result,
    scores: Array,
    ids: NumpyArray | None,
    pairs: list[NumpyArray],
    fars: list[float],
    analyse: bool | None,
) -> Result:
    """Without the templates' `ids`, `pairs` is only the labels."""
    labels = pairs[-1]
    with timed(result.timings, "roc"):
        curve = build_roc(context, scores, labels)
        metrics, points = curve.metrics(fars, published=True), curve.points(curve_points(analyse))
    scores = to_numpy(scores, "scores")
    result = replace(
        result,
        metrics=metrics,
        settings=result.settings | {"far": fars},
        curves={"roc": points},
        counts=result.counts | {"genuine": curve.genuine, "impostor": curve.impostor},
        unresolved=unresolved("far", fars, curve.impostor),
        notes=result.notes + chance_notes(curve.auc),
        scores=scores,
        data=fingerprints(labels=labels == 1),
    )
    if ids is None or not wants_intervals(analyse, len(labels)):
        return result
    from .ijb_analysis import with_verification_details

    with timed(result.timings, "analyse"):
        return with_verification_details(context, result, scores, ids, pairs, bool(analyse))


def _from_scores(
    context: Context, root: PathLike, source: Any, distance: bool, fars: list[float], analyse: bool | None
) -> Result:
    name = str(source) if is_path(source) else "scores"
    timings: dict[str, float] = {}
    with timed(timings, "read"):
        release = Release(root, ["pairs"])
        scores = flat(read_scores(source) if is_path(source) else source, name)
        ids, pairs = (
            release.read_pair_ids(context)
            if wants_intervals(analyse, len(scores))
            else (None, [release.read_labels(context)])
        )
    labels = pairs[-1]
    if len(scores) != len(labels):
        raise InputError(f"{name}: it has {len(scores)} scores but {release.paths['pairs']} lists {len(labels)} pairs")
    settings = {"dataset": release.name, "task": "verify", "distance": bool(distance)} | machine_settings(context)
    result = Result("ijb", {}, settings, recorded(_inputs(release) | {"scores": describe(source)}, analyse), timings)
    try:
        result = _with_verification(
            context, result, np.negative(scores, dtype=float) if distance else scores, ids, pairs, fars, analyse
        )
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    check_direction(name, result.metrics["auc"], distance)
    return as_distances(result, scores) if distance else result
