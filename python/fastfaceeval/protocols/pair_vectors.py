"""From a pair list and its embeddings to what is compared."""

from dataclasses import dataclass

import numpy as np

from ..arrays import NumpyArray, Vectors, as_vectors
from ..context import Context
from ..errors import InputError
from ..io.embeddings import Embeddings
from ..io.pair_lists import PairList
from ..io.videos import Videos
from ..metrics.distances import FusedPairs
from ..metrics.pooling import pool_templates

FUSIONS = ("sum", "concat")
VIDEO_POOLINGS = ("pooled", "min", "mean", "max")


@dataclass(frozen=True)
class Compared:
    """The pairs are `fused` vectors, or else have only their `cosines`."""

    images: int
    flipped: bool
    fused: FusedPairs | None = None
    cosines: NumpyArray | None = None


def compare_images(lists: list[PairList], source: Embeddings, flip: bool, fusion: str, rule: str) -> Compared:
    """The lists' pairs, one after another. Rows without names are taken two for each pair, in order."""
    slots = 2 * sum(len(pairs.genuine) for pairs in lists)
    if source.names is not None and all(pairs.images for pairs in lists):
        rows = np.concatenate([pairs.rows_in(source.names, source.plain.name) for pairs in lists])
    elif source.plain.rows == slots and len(lists) == 1:
        rows = np.arange(slots).reshape(-1, 2)
    else:
        lack = (
            "there are no 'names' to say which image each row is"
            if source.names is None
            else "the protocol has no names"
        )
        raise InputError(
            f"{source.plain.name}: {lack}, so it needs the shape ({slots}, dimensions), two rows for each pair "
            f"of {lists[-1].source}, not {tuple(source.plain.values.shape)}"
        )
    views = [
        as_vectors(view, view.name, Context(1)) for view in (source.plain, source.mirrored if flip else None) if view
    ]
    # facenet's networks give unit vectors, and it joins two without scaling the result.
    kind = "sum" if fusion == "sum" else "join_units" if rule == "facenet" else "join"
    return Compared(int(np.count_nonzero(np.bincount(rows.ravel()))), len(views) > 1, FusedPairs(views, rows, kind))


def compare_videos(
    context: Context, lists: list[PairList], videos: Videos, flip: bool, pooling: str, limit: int | None
) -> Compared:
    rows = np.concatenate([pairs.rows_in(videos.names, videos.source) for pairs in lists])
    used, places = np.unique(rows, return_inverse=True)
    flipped = flip and videos.frames(used[0], 1)[1] is not None
    widths = set()

    def pool(video: int, whole: bool) -> NumpyArray:
        """The video's unit frames, or with `whole` the unit vector of their mean."""
        plain, mirrored = videos.frames(video, limit)
        groups = np.zeros(plain.rows, np.int64) if whole else np.arange(plain.rows)
        pooled = pool_templates(
            plain, groups, mirrored=mirrored if flip else None, normalize=True, device="cpu", threads=1
        )[1]
        widths.add(pooled.shape[1])
        if len(pooled) == 0 or len(widths) > 1:
            raise InputError(f"{plain.name}: it has no frames, or another number of dimensions than the other videos")
        return np.asarray(pooled)

    context, results = context.during("Pooling videos"), []
    for done, item in enumerate(work := used if pooling == "pooled" else rows):
        if pooling == "pooled":
            results.append(pool(item, True)[0])
        elif pooling == "mean":
            results.append(np.dot(*(pool(video, False).mean(axis=0, dtype=np.float64) for video in item)))
        else:  # the least distance is the greatest cosine
            cosines = pool(item[0], False) @ pool(item[1], False).T
            results.append(cosines.max() if pooling == "min" else cosines.min())
        if done % 32 == 0:
            context.tick(done / len(work))
    if pooling == "pooled":
        means = Vectors(np.array(results), videos.source)
        return Compared(len(used), flipped, FusedPairs([means], places.reshape(rows.shape), "sum"))
    return Compared(len(used), flipped, cosines=np.clip(np.array(results, np.float64), -1, 1))
