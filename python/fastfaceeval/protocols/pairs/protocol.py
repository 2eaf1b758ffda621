"""Cross-validated pair verification: LFW and its relatives, CFP, AgeDB, InsightFace's .bin files, YouTube Faces."""

import operator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import NumpyArray
from ...context import Progress
from ...engine.common import (
    NO_FLIP_NOTE,
    as_distances,
    chance_notes,
    curve_points,
    machine_settings,
    recorded,
    wants_intervals,
)
from ...engine.cross_validation import Rule, choose_folds, cross_validate, fold_notes
from ...engine.fingerprints import fingerprints
from ...engine.source import Sources, with_failures
from ...errors import InputError, check_choice
from ...io.columns import Input, Inputs
from ...io.pair_lists import PairList
from ...io.pair_protocols import read_protocol
from ...metrics.counts import decision_metrics
from ...metrics.devices import choose
from ...metrics.folds import Folds
from ...metrics.rates import checked_rates, unresolved
from ...metrics.roc import build_roc
from ...result import Result, timed
from . import videos
from .figures import PairListFigures
from .measures import measure_cosines, measure_distances
from .vectors import FUSIONS, VIDEO_POOLINGS, PairedVectors, pair_up_images, pair_up_videos

if TYPE_CHECKING:
    from ...engine.shards import Shard
    from ...io.groups import Groups

FARS = (1e-3, 1e-2, 1e-1)


class Pairs(PairListFigures, name="pairs"):
    pass


def evaluate_pairs(
    protocol: Any,
    embeddings: Any = None,
    *,
    model: Any = None,
    images: Any = None,
    landmarks: Any = None,
    rule: str | None = None,
    folds: int | str | None = None,
    train: Any = None,
    flip: bool = True,
    fusion: str = "sum",
    pca: int = 0,
    distance_metric: int = 0,
    subtract_mean: bool = False,
    video_pooling: str = "pooled",
    max_frames: int | None = None,
    descriptor: str = "LBP",
    unaligned: bool = False,
    layout: str = "auto",
    metric: str = "cosine",
    missing: str | None = None,
    columns: Any = None,
    far: Any = FARS,
    threshold: float | None = None,
    groups: Any = None,
    group_far: float | None = None,
    analyse: bool | None = False,
    shard: "Shard | None" = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Accuracy over the folds of a pair protocol, whose format is recognised. docs/pairs.md has the options.

    `protocol` is a file, a label for each pair, or rows of two names and a label.
    `embeddings` is a file, a mapping with `embs`, `names` and optionally `embs_f`, a mapping from image
    names to vectors, or a matrix with two rows for each pair. Or give a `model`, and the `images` unless the
    protocol is a .bin file. Under torchrun, `shard` spreads them over the ranks.
    """
    check_choice("fusion", fusion, FUSIONS)
    check_choice("video_pooling", video_pooling, VIDEO_POOLINGS)
    fars = checked_rates(far, "far")
    method = Rule(rule or ("exact" if metric == "euclidean" else None), distance_metric, bool(subtract_mean), pca)
    if (embeddings is None) == (model is None) or (model is None and images is not None):
        raise InputError("give either embeddings, or a model and its images")
    inputs = Inputs(columns)
    timings: dict[str, float] = {}
    with timed(timings, "read"):
        lists = _read_lists(inputs, protocol, train, folds)
        pairs = lists[-1]
        genuine = np.concatenate([one.genuine for one in lists])
        tested = np.arange(len(genuine)) >= len(genuine) - len(pairs.genuine)
        split = Folds([np.flatnonzero(tested)])
        if len(lists) == 1:
            split = choose_folds(genuine, folds, pairs.folds, pairs.fold_count)
    _check_options(pairs, method, metric, fusion, video_pooling, max_frames)
    membership, group_far = _groups_of(pairs, inputs.optional("groups", groups), group_far, threshold)
    running: dict[str, Any] = {"device": device, "threads": threads, "progress": progress, "shard": shard}
    options = Sources(
        inputs, model=model, landmarks=landmarks, flip=flip, layout=layout, missing=missing, metric=metric, **running
    )
    context = choose(options.device, threads, progress)
    given = inputs.add("embeddings", embeddings) if model is None else inputs.add("images", images)
    settings: dict[str, Any] = {"video_pooling": video_pooling, "max_frames": max_frames} if pairs.videos else {}
    has_descriptors = pairs.videos and model is None and given.is_file and given.path.is_dir()
    source = None
    if not has_descriptors:
        with timed(timings if model is None else {}, "read"):
            source = options.open(given, lambda: _photos(lists, given, max_frames, missing is not None))
    with timed(timings, "read"):
        if source is None:
            settings |= {"descriptor": descriptor, "unaligned": unaligned}
            clips = videos.from_descriptors(given.path, descriptor, not unaligned)
        elif pairs.videos:
            clips = videos.from_embeddings(source, [name for one in lists for name in one.images or ()])
        if source is None or pairs.videos:
            paired = pair_up_videos(context, lists, clips, video_pooling, max_frames, missing is not None)
        else:
            paired = pair_up_images(lists, source, fusion, method.name, missing is not None)
    inputs.check_columns_used()
    notes = pairs.notes + _self_pair_notes(pairs)
    if missing == "skip" and not paired.usable.all():
        kept = paired.usable
        notes += (f"{np.count_nonzero(~kept):,} pairs lack an embedding, and were left out.",)
        pairs = pairs.take(kept[tested])
        membership = membership and membership.take(np.repeat(kept[tested], 2))
        genuine = genuine[kept]
        tested = tested[kept]
        split = split.keeping(kept)
        paired = replace(paired, usable=kept[kept])

    with timed(timings, "metrics"):
        with source.explaining() if source else nullcontext():
            if options.euclidean and paired.fused:
                measures = measure_distances(context, paired.fused, paired.usable, threshold)
            else:
                measures = measure_cosines(context, method, paired)
        if measures.distances is not None:
            method = method.fitted_to(measures.distances[paired.usable], genuine[paired.usable])
        # InsightFace's VAL ignores PCA.
        for_val = measures.distances if method.pca else None
        figures = cross_validate(
            context, method, measures.scores, genuine, split, measures.fitted, for_val, paired.usable
        )
        scores = measures.scores[tested]
        curve = build_roc(context, scores, pairs.genuine)
        thresholds = _in_each_unit(figures.thresholds, method, paired, options.euclidean)
        metrics = figures.metrics | {name: float(values.mean()) for name, values in thresholds.items()}
        metrics |= curve.metrics(fars)
        cut = None if threshold is None else -threshold if options.euclidean else threshold
        if cut is not None:
            metrics |= decision_metrics(curve.at_threshold(cut), 0)
        if measures.lengths is not None and not pairs.videos:
            metrics["xnorm"] = float(measures.lengths[tested[paired.usable]].mean())
    if flip and not paired.flipped and not pairs.videos:
        notes += (NO_FLIP_NOTE,)
    settings = {"dataset": _name(pairs), "format": pairs.format} | method.settings | settings
    settings |= {"flip": paired.flipped, "fusion": fusion, "layout": options.layout, "far": fars} | options.settings
    counts = {"genuine": curve.genuine, "impostor": curve.impostor, "images": paired.images}
    result = Result(
        protocol="pairs",
        metrics=metrics,
        settings=settings | machine_settings(context),
        inputs=recorded(inputs.described(), analyse),
        timings=timings,
        counts=counts | {"folds": len(split.tests)},
        curves={
            "roc": curve.points(curve_points(analyse)),
            "mean_roc": figures.mean_roc,
            "folds": {"accuracy": figures.accuracies} | thresholds,
        },
        unresolved=unresolved("far", fars, curve.impostor),
        notes=notes + method.notes + fold_notes(split) + chance_notes(curve.auc),
        scores=scores,
        data=fingerprints(labels=pairs.genuine, images=pairs.images or pairs.marks),
    )
    if membership:
        from ...engine.groups import count_listed, with_groups

        cut = cut if group_far is None else curve.threshold_at_far(group_far)
        assert cut is not None
        sides = membership.members[::2], membership.members[1::2]
        by_group = count_listed(len(membership.names), *sides, pairs.genuine, scores >= np.float64(cut))
        result = with_groups(result, membership.names, by_group, cut, group_far)
    if wants_intervals(analyse, len(scores)):
        from .analysis import analysed

        with timed(timings, "analyse"):
            result = analysed(context, result, pairs, paired, figures.correct[tested], bool(analyse))
    result = with_failures(as_distances(result, -scores) if options.euclidean else result, paired.failures, missing)
    return options.annotate(result)


def _check_options(
    pairs: PairList, rule: Rule, metric: str, fusion: str, video_pooling: str, max_frames: int | None
) -> None:
    if pairs.videos and (fusion != "sum" or (max_frames is not None and max_frames < 1)):
        raise InputError("videos take only the sum of mirrored views, and max_frames must be at least 1")
    if not pairs.videos and (video_pooling != "pooled" or max_frames is not None):
        raise InputError(
            f"{pairs.source}: video_pooling and max_frames are for YouTube Faces, and these pairs are of images"
        )
    if metric == "euclidean" and (rule.has_fixed_grid or fusion != "sum" or pairs.videos):
        raise InputError(
            "the Euclidean metric is for images, with the sum as fusion and the exact or facexzoo rule: "
            "the other rules and the pooling of videos work on unit vectors"
        )


def _groups_of(
    pairs: PairList, given: Input | None, group_far: float | None, threshold: float | None
) -> "tuple[Groups | None, float | None]":
    """Returns the group of each listed image, and the FAR at which the groups are compared."""
    if given is None:
        if group_far is not None:
            raise InputError("group_far needs groups")
        return None, None
    from ...engine.groups import shared_far
    from ...io.groups import load_groups
    from ...io.pair_subjects import subjects_of

    groups = load_groups(given).of(2 * len(pairs.genuine), pairs.images, subjects_of(pairs))
    return groups, shared_far(group_far, threshold is not None, int(np.count_nonzero(~pairs.genuine)))


def _photos(lists: list[PairList], given: Input, max_frames: int | None, may_lack: bool) -> Any:
    from .images import images_for

    return images_for(lists, given, max_frames, may_lack)


def _self_pair_notes(pairs: PairList) -> tuple[str, ...]:
    """A list says which pairs count, so its own are kept."""
    names = pairs.images or []
    count = sum(map(operator.eq, names[::2], names[1::2]))
    return (f"The list pairs an image with itself {count:,} times, which flatters a model.",) if count else ()


def _name(pairs: PairList) -> str:
    return pairs.format if pairs.format.startswith("CFP") else Path(pairs.source).stem


def _read_lists(inputs: Inputs, protocol: Any, train: Any, folds: int | str | None) -> list[PairList]:
    """Returns the list to test, after the list that fixes its threshold if there is one."""
    pairs = read_protocol(inputs.add("pairs", protocol))
    path = Path(pairs.source)
    if train is not None and folds is not None:
        raise InputError("give either train, for a hold-out test, or folds")
    if pairs.held_out and train is None and folds is None:
        train = path.with_name(path.name.replace("Test", "Train"))
        if train == path or not train.exists():
            raise InputError(
                f"{path}: it has no folds. Name the list that fixes the threshold with --train, or use --folds"
            )
    return [pairs] if train is None else [read_protocol(inputs.add("train", train)), pairs]


def _in_each_unit(thresholds: NumpyArray, rule: Rule, paired: PairedVectors, euclidean: bool) -> dict[str, NumpyArray]:
    if euclidean:
        return {"threshold_distance": -thresholds}
    if not rule.has_fixed_grid:
        return {"threshold_cosine": thresholds, "threshold_squared_distance": 2 - 2 * thresholds}
    squared_length = paired.fused.squared_length if paired.fused else 1
    if rule.distance_metric:
        cosines = np.cos(np.pi * np.minimum(thresholds, 1))
        return {
            "threshold_cosine": cosines,
            "threshold_squared_distance": 2 * squared_length * (1 - cosines),
            "threshold_angle": thresholds,
        }
    return {"threshold_cosine": 1 - thresholds / (2 * squared_length), "threshold_squared_distance": thresholds}
