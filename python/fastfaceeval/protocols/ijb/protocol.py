"""IJB-B and IJB-C."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Array, NumpyArray, Vectors, as_vectors, flat, to_numpy
from ...context import Context, Progress
from ...engine.common import (
    CHANCE_NOTE,
    NO_FLIP_NOTE,
    as_distances,
    chance_notes,
    check_direction,
    curve_points,
    machine_settings,
    recorded,
    wants_intervals,
)
from ...engine.families.ranks import FPIRS
from ...engine.fingerprints import fingerprints
from ...engine.source import Source, Sources, with_failures
from ...errors import InputError, check_choice
from ...io.columns import Inputs
from ...io.files import PathLike, describe, is_path
from ...io.ijb import Images, Release, read_scores
from ...metrics.devices import choose
from ...metrics.pooling import Pooling, pool_variants
from ...metrics.rates import checked_rates, unresolved
from ...metrics.roc import build_roc
from ...metrics.similarity import FAILED_COSINE, score_pairs
from ...result import Result, timed
from .figures import IjbFigures
from .search import GALLERIES, identify, read_search_lists

if TYPE_CHECKING:
    from ...engine.shards import Shard

TASKS = ("verify", "identify", "both")
FARS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_DEFAULT_POOLING = Pooling(flip=True, normalize=False, detector_score=True)


class Ijb(IjbFigures, name="ijb"):
    pass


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
    missing: str | None = None,
    columns: Any = None,
    far: Any = FARS,
    fpir: Any = FPIRS,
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
    pooling = Pooling(bool(flip), bool(normalize), bool(detector_score))
    fars = checked_rates(far, "far")
    if scores is None:
        if distance:
            raise InputError("distance applies to ready-made scores only")
        running: dict[str, Any] = {"device": device, "threads": threads, "progress": progress, "shard": shard}
        options = Sources(
            Inputs(columns), model=model, landmarks=landmarks, flip=flip, layout=layout, missing=missing, **running
        )
        request = _Request(root, task, fars, checked_rates(fpir, "fpir"), analyse, threads, progress)
        return next(_from_embeddings(request, options, embeddings, images, pooling))
    if task != "verify" or pooling != _DEFAULT_POOLING or layout != "auto" or missing or columns:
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
    missing: str | None = None,
    columns: Any = None,
    far: Any = FARS,
    fpir: Any = FPIRS,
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
    running: dict[str, Any] = {"device": device, "threads": threads, "progress": progress, "shard": shard}
    options = Sources(Inputs(columns), model=model, landmarks=landmarks, layout=layout, missing=missing, **running)
    request = _Request(root, task, checked_rates(far, "far"), checked_rates(fpir, "fpir"), analyse, threads, progress)
    results = _from_embeddings(request, options, embeddings, images, None)
    return [result if keep_scores else replace(result, scores=None) for result in results]


@dataclass(frozen=True)
class _Request:
    root: PathLike
    task: str
    fars: list[float]
    fpirs: list[float]
    analyse: bool | None
    threads: int | None
    progress: Progress | None


def _from_embeddings(
    request: _Request, options: Sources, embeddings: Any, folder: PathLike | None, pooling: Pooling | None
) -> Iterator[Result]:
    task = request.task
    analyse = request.analyse
    check_choice("task", task, TASKS)
    roles = ["images"] + ["detections"] * (pooling is None or pooling.detector_score or options.inference is not None)
    roles += ["pairs"] * (task != "identify") + [*GALLERIES, "probes"] * (task != "verify")
    timings: dict[str, float] = {}
    with timed(timings, "read"):
        release = Release(request.root, roles)
        context = choose(options.device, request.threads, request.progress)
        images = release.read_images(context)
        pairs = release.read_pairs(context, images.templates) if task != "identify" else None
        lists = read_search_lists(context, release, images.templates) if task != "verify" else None
    with timed({} if options.inference else timings, "read"):
        source = options.open(options.inputs.add("embeddings", embeddings), lambda: _photos(release, folder))
    options.inputs.check_columns_used()
    context = choose(options.device, request.threads, request.progress, [source.plain])
    source, pooled_images = _lined_up(release, images, source, options.missing is not None)
    failures = len(images.templates) - source.rows
    variants = _variants(pooling, can_flip=source.mirrored is not None)
    with timed(timings, "pool"), source.explaining():
        plain = as_vectors(source.plain, "", context, streamed=True)
        mirrored = source.mirrored and as_vectors(source.mirrored, "", context, streamed=True)
        weights = pooled_images.templates, pooled_images.media, pooled_images.detector_scores
        pooled_ids, pooled = pool_variants(context, plain, mirrored, *weights, variants)
    ids = np.unique(images.templates) if failures else pooled_ids
    # Each template's row among the pooled, or -1 if all its images failed.
    slots = np.where(np.isin(ids, pooled_ids), np.searchsorted(pooled_ids, ids), -1).astype(np.int32)
    if options.missing == "skip" and slots.min() < 0:
        pairs = pairs and [column[(slots[pairs[0]] >= 0) & (slots[pairs[1]] >= 0)] for column in pairs]
        lists = lists and lists.without_failures(slots >= 0)
    inputs = recorded(_inputs(release) | options.inputs.described(), analyse)
    lacks_flip = source.mirrored is None and (pooling is None or pooling.flip)
    settings = {"dataset": release.name, "task": task}

    for variant, values in zip(variants, pooled, strict=True):
        vectors = Vectors(values, "the pooled templates")
        result = Result(
            protocol="ijb",
            metrics={},
            settings=settings
            | variant._asdict()
            | {"layout": options.layout}
            | options.settings
            | machine_settings(context),
            inputs=inputs,
            timings=dict(timings),
            counts={"images": len(images.templates), "templates": len(ids), "dimensions": plain.dim},
            notes=(NO_FLIP_NOTE,) if lacks_flip else (),
        )
        if pairs is not None:
            with timed(result.timings, "score"):
                scores = _score_templates(context, vectors, slots, pairs[0], pairs[1])
            result = _with_verification(context, result, scores, ids, pairs, request.fars, analyse)
        if lists is not None:
            with timed(result.timings, "search"):
                metrics, curves, searches = identify(context, vectors, lists, request.fpirs, slots)
            at_chance = metrics["closed_set_rank_1"] < min(0.5, 5 / len(lists.gallery))
            result = replace(
                result,
                metrics=result.metrics | metrics,
                settings=result.settings | {"fpir": request.fpirs},
                curves=result.curves | curves,
                counts=result.counts | lists.counts,
                unresolved=result.unresolved + lists.unresolved(request.fpirs),
                notes=tuple(dict.fromkeys(result.notes + (CHANCE_NOTE,) * at_chance)),
                data=result.data | fingerprints(mates=lists.mates, probes=lists.subjects),
            )
            if wants_intervals(analyse, len(lists.probes) * len(lists.gallery)):
                from .analysis import with_search_intervals

                with timed(result.timings, "analyse"):
                    result = with_search_intervals(context, result, lists, searches)
        yield options.annotate(_with_failed_images(result, failures, int(np.count_nonzero(slots < 0)), options.missing))


def _photos(release: Release, folder: PathLike | None) -> Any:
    from ...io.image_sets import ijb_images

    return ijb_images(release, folder)


def _lined_up(release: Release, images: Images, source: Source, may_lack: bool) -> tuple[Source, Images]:
    """Returns the usable embeddings, and the image of each. Rows stay in their file if all are used."""
    if source.names is None and source.rows != len(images.templates):
        raise InputError(
            f"{source.plain.name}: it has the shape {tuple(source.plain.values.shape)}, but "
            f"{release.paths['images']} needs ({len(images.templates)}, dimensions): a row for each image"
        )
    if source.names is None and source.failed is None:
        return source, images
    rows = np.arange(source.rows) if source.names is None else release.rows_of(images, source.names, source.plain.name)
    if rows.min() < 0 and (not may_lack or rows.max() < 0):
        raise InputError(
            f"{release.place_of_image(int(rows.argmin()))}: {source.plain.name} has no embedding of this name, "
            f"nor of {np.count_nonzero(rows < 0) - 1:,} others. If they had no face, use --missing reject or skip"
        )
    usable = np.flatnonzero((rows >= 0) if source.failed is None else (rows >= 0) & ~source.failed[rows])
    usable = usable[np.argsort(rows[usable], kind="stable")]
    return source if len(usable) == source.rows else source.take(rows[usable]), images.take(usable)


def _score_templates(
    context: Context, vectors: Vectors, slots: NumpyArray, left: NumpyArray, right: NumpyArray
) -> Array:
    if len(slots) == vectors.rows:
        return score_pairs(context, vectors, left, right)
    left = slots[left]
    right = slots[right]
    scores = to_numpy(score_pairs(context, vectors, np.maximum(left, 0), np.maximum(right, 0)), "scores")
    return np.where((left < 0) | (right < 0), np.float32(FAILED_COSINE), scores)


def _with_failed_images(result: Result, images: int, templates: int, missing: str | None) -> Result:
    """A template is pooled from the rest of its images, and fails only if it has none."""
    fate = "were left out" if missing == "skip" else "match nothing"
    note = (
        f"{images:,} images are failures to acquire, and were not pooled. "
        f"{templates:,} templates had no other, and {fate}."
    )
    return with_failures(result, images, missing, note)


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
        metrics = curve.metrics(fars, published=True)
        points = curve.points(curve_points(analyse))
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
    from .analysis import with_verification_details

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
