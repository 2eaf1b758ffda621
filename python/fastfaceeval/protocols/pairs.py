"""Cross-validated pair verification: LFW and its relatives, CFP, AgeDB, InsightFace's .bin files, YouTube Faces."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import NumpyArray
from ..context import Context, Progress
from ..errors import InputError, check_choice
from ..io import videos
from ..io.embeddings import load_embeddings
from ..io.files import PathLike, describe, is_path
from ..io.pair_lists import PairList
from ..io.pair_protocols import read_protocol
from ..metrics.counts import decision_metrics
from ..metrics.devices import choose
from ..metrics.distances import pair_distances
from ..metrics.folds import Distances, Folds
from ..metrics.rates import checked_rates, unresolved
from ..metrics.roc import build_roc
from ..result import Result, timed
from .common import (
    NO_FLIP_NOTE,
    annotated,
    chance_notes,
    curve_points,
    fingerprints,
    inference_for,
    machine_settings,
    recorded,
    wants_intervals,
)
from .cross_validation import Figures, Rule, choose_folds, cross_validate, fold_notes
from .pair_vectors import FUSIONS, VIDEO_POOLINGS, Compared, compare_images, compare_videos

if TYPE_CHECKING:
    from .shards import Shard

FARS = (1e-3, 1e-2, 1e-1)


def evaluate_pairs(
    protocol: PathLike | PairList,
    embeddings: Any = None,
    *,
    model: Any = None,
    images: Any = None,
    landmarks: Any = None,
    rule: str = "insightface",
    folds: int | str | None = None,
    train: PathLike | None = None,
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

    `embeddings` is a file, a mapping with `embs`, `names` and optionally `embs_f`, a mapping from image
    names to vectors, or a matrix with two rows for each pair. Or give a `model`, and the `images` unless the
    protocol is a .bin file. Under torchrun, `shard` spreads them over the ranks.
    """
    check_choice("fusion", fusion, FUSIONS)
    check_choice("video_pooling", video_pooling, VIDEO_POOLINGS)
    method, fars = Rule(rule, distance_metric, bool(subtract_mean), pca), checked_rates(far, "far")
    if (embeddings is None) == (model is None) or (model is None and images is not None):
        raise InputError("give either embeddings, or a model and its images")
    timings: dict[str, float] = {}
    with timed(timings, "read"):
        lists = _read_lists(protocol, train, folds)
        pairs, genuine = lists[-1], np.concatenate([one.genuine for one in lists])
        tested = np.arange(len(genuine) - len(pairs.genuine), len(genuine))
        split = Folds([tested]) if len(lists) > 1 else choose_folds(genuine, folds, pairs.folds, pairs.fold_count)
        settings = {"dataset": _name(pairs), "format": pairs.format} | method.settings
    if pairs.videos and (fusion != "sum" or (max_frames is not None and max_frames < 1)):
        raise InputError("videos take only the sum of mirrored views, and max_frames must be at least 1")
    if not pairs.videos and (video_pooling != "pooled" or max_frames is not None):
        raise InputError(
            f"{pairs.source}: video_pooling and max_frames are for YouTube Faces, and these pairs are of images"
        )
    membership = None
    if groups is not None:
        from ..io.groups import load_groups
        from ..io.pair_subjects import subjects_of
        from .groups import count_listed, shared_far, with_groups

        membership = load_groups(groups).of(2 * len(pairs.genuine), pairs.images, subjects_of(pairs))
        group_far = shared_far(group_far, threshold is not None, int(np.count_nonzero(~pairs.genuine)))
    elif group_far is not None:
        raise InputError("group_far needs groups")
    if inference := inference_for(model, landmarks, flip, device, threads, progress, shard):
        from .pair_images import images_for

        photos = inference.marked(images_for(lists, images, max_frames))
        embeddings, layout, device = inference.embed(photos), "single", inference.metrics_device
    context = choose(device, threads, progress)
    with timed(timings, "read"):
        if pairs.videos:
            settings |= {"video_pooling": video_pooling, "max_frames": max_frames}
            if is_path(embeddings) and os.path.isdir(embeddings):
                source = videos.from_descriptors(embeddings, descriptor, not unaligned)
                settings |= {"descriptor": descriptor, "unaligned": unaligned}
            else:
                source = videos.from_embeddings(
                    load_embeddings(embeddings, layout), [name for one in lists for name in one.images or ()]
                )
            compared = compare_videos(context, lists, source, flip, video_pooling, max_frames)
        else:
            compared = compare_images(lists, load_embeddings(embeddings, layout), flip, fusion, rule)

    with timed(timings, "metrics"):
        scores, figures, lengths = _cross_validate(context, method, compared, genuine, split)
        curve = build_roc(context, scores[tested], pairs.genuine)
        thresholds = _in_both_units(figures.thresholds, method, compared.fused.squared_length if compared.fused else 1)
        metrics = (
            figures.metrics | {name: float(values.mean()) for name, values in thresholds.items()} | curve.metrics(fars)
        )
        if threshold is not None:
            metrics |= decision_metrics(curve.at_threshold(threshold), 0)
    sources = {"pairs": protocol if is_path(protocol) else None, "embeddings": embeddings}
    sources |= {
        role: one
        for role, one in (("train", lists[0].source if len(lists) > 1 else None), ("groups", groups))
        if one is not None
    }
    settings |= {"flip": compared.flipped, "fusion": fusion, "layout": layout, "far": fars}
    result = Result(
        protocol="pairs",
        metrics=metrics | ({} if lengths is None or pairs.videos else {"xnorm": float(lengths[tested].mean())}),
        settings=settings | machine_settings(context),
        inputs=recorded({role: describe(source) for role, source in sources.items()}, analyse),
        timings=timings,
        counts={
            "genuine": curve.genuine,
            "impostor": curve.impostor,
            "images": compared.images,
            "folds": len(split.tests),
        },
        curves={
            "roc": curve.points(curve_points(analyse)),
            "mean_roc": figures.mean_roc,
            "folds": {"accuracy": figures.accuracies} | thresholds,
        },
        unresolved=unresolved("far", fars, curve.impostor),
        notes=pairs.notes
        + (NO_FLIP_NOTE,) * bool(flip and not compared.flipped and not pairs.videos)
        + fold_notes(split)
        + chance_notes(curve.auc),
        scores=scores[tested],
        data=fingerprints(labels=pairs.genuine, images=pairs.images or pairs.marks),
    )
    if membership:
        cut = threshold if group_far is None else curve.threshold_at_far(group_far)
        assert cut is not None
        counts = count_listed(
            len(membership.names),
            membership.members[::2],
            membership.members[1::2],
            pairs.genuine,
            scores[tested] >= np.float64(cut),
        )
        result = with_groups(result, membership.names, counts, cut, group_far)
    if wants_intervals(analyse, len(tested)):
        from .pair_analysis import analysed

        with timed(timings, "analyse"):
            result = analysed(context, result, pairs, compared, figures.correct[tested], bool(analyse))
    return annotated(result, inference.facts if inference else None)


def _name(pairs: PairList) -> str:
    return pairs.format if pairs.format.startswith("CFP") else Path(pairs.source).stem


def _read_lists(protocol: PathLike | PairList, train: PathLike | None, folds: int | str | None) -> list[PairList]:
    """The list to test, after the list that fixes its threshold if there is one."""
    pairs = read_protocol(protocol)
    path = Path(pairs.source)
    if train is not None and folds is not None:
        raise InputError("give either train, for a hold-out test, or folds")
    if pairs.held_out and train is None and folds is None:
        train = path.with_name(path.name.replace("Test", "Train"))
        if train == path or not train.exists():
            raise InputError(
                f"{path}: it has no folds. Name the list that fixes the threshold with --train, or use --folds"
            )
    return [pairs] if train is None else [read_protocol(train), pairs]


def _cross_validate(
    context: Context, rule: Rule, compared: Compared, genuine: NumpyArray, folds: Folds
) -> tuple[NumpyArray, Figures, NumpyArray | None]:
    """Also gives each pair's cosine, and the lengths of its two embeddings."""
    if compared.fused is None:
        if rule.pca or rule.subtract_mean:
            raise InputError("pca and subtract_mean need one vector for each video, so video_pooling must be pooled")
        assert compared.cosines is not None
        scores = compared.cosines
        distances = np.arccos(scores) / np.pi if rule.distance_metric else 2 - 2 * scores
        return scores, cross_validate(context, rule, scores, genuine, folds, distances), None
    distances, lengths = compared.fused.measure(context)
    scores = np.maximum(1 - distances / (2 * compared.fused.squared_length), -1).astype(np.float32)
    fitted: Distances = distances
    if rule.distance_metric or rule.subtract_mean or rule.pca:
        left, right = map(compared.fused.vectors, compared.fused.rows.T)
        fitted = pair_distances(left, right, rule.distance_metric, rule.subtract_mean, rule.pca)
    # InsightFace's VAL ignores PCA.
    return (
        scores,
        cross_validate(context, rule, scores, genuine, folds, fitted, distances if rule.pca else None),
        lengths,
    )


def _in_both_units(thresholds: NumpyArray, rule: Rule, squared_length: int) -> dict[str, NumpyArray]:
    if not rule.has_fixed_grid:
        return {"threshold_cosine": thresholds, "threshold_squared_distance": 2 - 2 * thresholds}
    if rule.distance_metric:
        cosines = np.cos(np.pi * np.minimum(thresholds, 1))
        return {
            "threshold_cosine": cosines,
            "threshold_squared_distance": 2 * squared_length * (1 - cosines),
            "threshold_angle": thresholds,
        }
    return {"threshold_cosine": 1 - thresholds / (2 * squared_length), "threshold_squared_distance": thresholds}
