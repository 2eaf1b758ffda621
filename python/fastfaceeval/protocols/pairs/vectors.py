"""From a pair list and its embeddings to what is compared."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray, Vectors, as_vectors, to_numpy
from ...context import Context
from ...engine.source import Source
from ...errors import InputError
from ...io.embeddings import indexable
from ...io.pair_lists import PairList
from ...metrics.api import pool_templates
from ...metrics.distances import FusedPairs
from .videos import Videos

FUSIONS = ("sum", "concat")
VIDEO_POOLINGS = ("pooled", "min", "mean", "max")
_SAMPLED_REPEATS = 200
_FEWEST_REPEATS = 5
_FARTHEST_REPEAT = 0.9  # of the distance between unrelated rows; a masked or blurred copy is nearer


class Wanted(NamedTuple):
    """The mask of the pairs that are not excluded, and whether an image may lack its embedding."""

    pairs: NumpyArray
    may_lack: bool


@dataclass(frozen=True, eq=False)
class PairedVectors:
    """The `usable` pairs are `fused` vectors, or else have only their `cosines`. In the others an image failed."""

    images: int
    failures: int
    flipped: bool
    usable: NumpyArray
    fused: FusedPairs | None = None
    cosines: NumpyArray | None = None

    def keeping(self, kept: NumpyArray) -> "PairedVectors":
        scored = kept[self.usable]
        fused = self.fused and replace(self.fused, rows=self.fused.rows[scored])
        cosines = None if self.cosines is None else self.cosines[scored]
        return replace(self, usable=self.usable[kept], fused=fused, cosines=cosines)


def _located(
    lists: list[PairList], names: list[str], source: str, failed: NumpyArray | None, wanted: Wanted
) -> tuple[NumpyArray, int]:
    """Returns each pair's two rows, with -1 for an image that is absent or failed, and how many of those are wanted."""
    rows = np.concatenate([pairs.rows_in(names, source, wanted.may_lack) for pairs in lists])
    if failed is not None:
        rows = np.where(np.append(failed, True)[rows], -1, rows)
    listed = [name for pairs in lists for name in pairs.images or ()] if rows.min() < 0 else []
    return rows, len({listed[at] for at in np.flatnonzero((rows < 0) & wanted.pairs[:, None])})


def _usable(rows: NumpyArray, source: object) -> NumpyArray:
    usable = np.asarray(rows.min(axis=1) >= 0)
    if not usable.any():
        raise InputError(f"{source}: no pair has both of its embeddings")
    return usable


def pair_up_images(lists: list[PairList], source: Source, fusion: str, rule: str, wanted: Wanted) -> PairedVectors:
    """Takes the lists' pairs, one list after another. Rows without names are taken two for each pair, in order."""
    slots = 2 * sum(len(pairs.genuine) for pairs in lists)
    if source.names is not None and all(pairs.images for pairs in lists):
        rows, failures = _located(lists, source.names, source.plain.name, source.failed, wanted)
        _check_repeated_names(source, rows)
    elif source.rows == slots and len(lists) == 1:
        failed = np.zeros(slots, bool) if source.failed is None else source.failed
        rows = np.where(failed, -1, np.arange(slots)).reshape(-1, 2)
        _check_order(source, lists[0], failed)
        images = lists[0].image_numbers
        counted = failed & np.repeat(wanted.pairs, 2)
        failures = int(counted.sum()) if images is None else len(np.unique(images[counted]))
    else:
        lack = "the protocol has no names" if source.names else "there are no 'names' to say which image each row is"
        raise InputError(
            f"{source.plain.name}: {lack}, so it needs the shape ({slots}, dimensions), two rows for each pair "
            f"of {lists[-1].source}, not {tuple(source.plain.values.shape)}"
        )
    views = [as_vectors(view, view.name, Context(1)) for view in (source.plain, source.mirrored) if view]
    # facenet's networks give unit vectors, and it joins two without scaling the result.
    kind = "sum" if fusion == "sum" else "join_units" if rule == "facenet" else "join"
    usable = _usable(rows, source.input)
    images_used = int(np.count_nonzero(np.bincount(rows[(rows >= 0) & wanted.pairs[:, None]]))) + failures
    return PairedVectors(images_used, failures, len(views) > 1, usable, FusedPairs(views, rows[usable], kind))


def _check_order(source: Source, pairs: PairList, failed: NumpyArray) -> None:
    """Rows without names must follow the list, so an image that it repeats must have similar embeddings."""
    if pairs.images is None:
        return
    if len(set(pairs.images)) < len(pairs.images):
        last_rows = dict(zip(pairs.images, range(len(pairs.images)), strict=True))
        lasts = np.fromiter(map(last_rows.__getitem__, pairs.images), int)
        earlier = np.flatnonzero(lasts != np.arange(len(lasts)))
        repeats = np.stack([earlier, lasts[earlier]], axis=1)
        some = repeats[~failed[repeats].any(axis=1)][:_SAMPLED_REPEATS]
        first, second = (to_numpy(indexable(source.plain)[side], "embeddings").astype(np.float64) for side in some.T)
        repeated, unrelated = (np.linalg.norm(first - other, axis=1) for other in (second, second[::-1]))
        is_wrong = len(some) >= _FEWEST_REPEATS and bool(repeated.mean() > _FARTHEST_REPEAT * unrelated.mean())
    else:  # it may be a list of the rows' own numbers
        numbers = [int(name) for name in takewhile(str.isdecimal, pairs.images) if len(name) < 10]
        in_order = [list(range(start, start + len(numbers))) for start in (0, 1)]
        is_wrong = len(numbers) == source.rows and sorted(numbers) in in_order and numbers not in in_order
    if is_wrong:
        raise InputError(
            f"{source.plain.name}: it has no names, and its rows do not seem to be the two images of each pair of "
            f"{pairs.source} in turn. Store the images' names, as the list spells them, in an array called names"
            ". If the order is right, give only the pairs' labels as the protocol, in a .npy file"
        )


def _check_repeated_names(source: Source, rows: NumpyArray) -> None:
    """A name may stand in several rows, as when each pair was embedded for itself, but only with one embedding."""
    names = source.names or []
    if len(set(names)) == len(names):
        return
    used = {names[row]: row for row in np.unique(rows[rows >= 0]).tolist()}
    repeats = np.array([(row, used[name]) for row, name in enumerate(names) if used.get(name, row) != row], int)
    values = as_vectors(source.plain, "", Context(1)).values
    for some in np.array_split(repeats.reshape(-1, 2), len(repeats) // 10_000 + 1):
        own = values[some[:, 0]].astype(np.float64)
        taken = values[some[:, 1]]
        if (differ := np.linalg.norm(own - taken, axis=1) > 1e-3 * np.linalg.norm(own, axis=1)).any():
            raise InputError(f"{source.plain.name}: several embeddings are named {names[some[differ][0, 0]]!r}")


def pair_up_videos(
    context: Context, lists: list[PairList], videos: Videos, pooling: str, limit: int | None, wanted: Wanted
) -> PairedVectors:
    rows, failures = _located(lists, videos.names, videos.source, videos.failed, wanted)
    usable = _usable(rows, videos.source)
    images = len(np.unique(rows[(rows >= 0) & wanted.pairs[:, None]])) + failures
    rows = rows[usable]
    used, places = np.unique(rows, return_inverse=True)
    flipped = videos.frames(used[0], 1)[1] is not None
    widths = set()

    def pool(video: int, whole: bool) -> NumpyArray:
        """Returns the video's unit frames, or with `whole` the unit vector of their mean."""
        plain, mirrored = videos.frames(video, limit)
        groups = np.zeros(plain.rows, np.int64) if whole else np.arange(plain.rows)
        pooled = pool_templates(plain, groups, mirrored=mirrored, normalize=True, device="cpu", threads=1)[1]
        widths.add(pooled.shape[1])
        if len(pooled) == 0 or len(widths) > 1:
            raise InputError(f"{plain.name}: it has no frames, or another number of dimensions than the other videos")
        return np.asarray(pooled)

    context = context.during("Pooling videos")
    results = []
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
        return PairedVectors(images, failures, flipped, usable, FusedPairs([means], places.reshape(rows.shape), "sum"))
    return PairedVectors(images, failures, flipped, usable, cosines=np.clip(np.array(results, np.float64), -1, 1))
