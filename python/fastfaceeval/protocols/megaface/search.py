"""One shard's search among its share of the distractors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import NumpyArray, Vectors
from ...context import Context
from ...engine.families.ranks import CMC_RANKS
from ...engine.labelled import Faces, score_listed
from ...engine.parts import Arrays
from ...engine.shards import share
from ...io.files import PathLike, stamp
from ...metrics.genuine import GenuinePairs
from ...metrics.impostors import best_impostors, deep_enough
from ...metrics.rates import allowed_errors
from ...metrics.search import ScoreMatrix, nearest
from ...metrics.similarity import FAILED_COSINE
from .files import feature_paths

COLLAPSED_COSINE = 0.999


def filled_rows(features: NumpyArray) -> NumpyArray:
    """Returns the mask of the rows that are not all zeros. The first column settles nearly all of them."""
    filled = features[:, 0] != 0
    filled[~filled] = features[~filled].any(axis=1)
    return np.asarray(filled)


@dataclass(frozen=True, eq=False)
class Search:
    context: Context
    probes: Faces
    trials: GenuinePairs
    root: PathLike
    by_size: dict[int, list[str]]
    features_of: Callable[[Sequence[str]], NumpyArray]
    far: float
    for_intervals: bool

    def compute(self, index: int, total: int) -> Arrays:
        """Searches a share of each list's distractors, so that a shard reads only its own files."""
        people = self.probes.people
        scores = score_listed(self.context, self.trials, [self.probes], FAILED_COSINE)
        # Each pair is two trials, one for either image as the probe.
        askers = np.concatenate(self.trials.all_rows())
        needed = np.tile(scores, 2)
        # A mate wins a tie, as in FaceX-Zoo. That must not reward a model that makes all faces alike.
        beaten = np.where(needed > COLLAPSED_COSINE, np.nextafter(needed, np.float32(0)), needed)
        arrays = {"genuine": scores, "people": people, "askers": people[askers]} if index == 0 else {}
        for size, listed in self.by_size.items():
            names = listed[slice(*share(len(listed), index, total))]
            ahead = np.where(needed == FAILED_COSINE, CMC_RANKS, 0)
            highest = np.zeros(0, np.float32)
            owners = np.zeros(0, np.int64)
            features = self.features_of(names) if names else np.zeros((0, 1))
            usable = filled_rows(features)
            if usable.any():
                distractors = Vectors(features if usable.all() else features[usable], str(self.root))
                matrix = ScoreMatrix(self.probes.vectors, distractors)
                top, _ = nearest(self.context, matrix, min(CMC_RANKS, distractors.rows))
                slots = self.probes.slots[askers]  # a failed probe's trials are lost whichever row this reads
                ahead = sum((column[slots] > beaten for column in top.T), ahead)
                rank = allowed_errors(self.far, self.probes.rows * len(listed))
                highest, owners = self._highest(top, distractors, deep_enough(rank) if self.for_intervals else rank + 1)
                owners = self.probes.rows_with_vectors[owners]
            arrays |= {f"ahead_{size}": ahead, f"highest_{size}": highest, f"owners_{size}": owners}
            arrays[f"failed_{size}"] = np.array(np.count_nonzero(~usable))
        return arrays

    def _highest(self, top: NumpyArray, distractors: Vectors, count: int) -> tuple[NumpyArray, NumpyArray]:
        """Returns the `count` highest scores and their probes. Only a probe whose whole list is among them has more."""
        floor = np.sort(top, axis=None)[-count] if count <= top.size else -np.inf
        full = (top[:, -1] >= floor) & (top.shape[1] < distractors.rows)
        rows, _, more = best_impostors(
            self.context,
            ScoreMatrix(Vectors(self.probes.vectors.values[full], self.probes.vectors.name), distractors),
            count,
        )
        scores = np.concatenate([top[~full].ravel(), more])
        owners = np.concatenate([np.repeat(np.flatnonzero(~full), top.shape[1]), np.flatnonzero(full)[rows]])
        kept = np.argpartition(scores, -min(count, len(scores)))[-count:]
        return scores[kept], owners[kept]

    def stamps(self, ending: str, index: int, total: int) -> list[str]:
        mine = [name for listed in self.by_size.values() for name in listed[slice(*share(len(listed), index, total))]]
        stamps = list(map(stamp, feature_paths(self.root, mine, ending)))
        if ending or any(stamps) or not mine:
            return stamps
        from ...io.image_sets import photos_in

        return photos_in(self.root).stamps()  # the images are packed
