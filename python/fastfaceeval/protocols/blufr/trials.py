"""One trial's scores and rates. The trials overlap, so one pass over all the images serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...engine.labelled import Faces, impostors_between, score_listed
from ...metrics.genuine import GenuinePairs
from ...metrics.identification import Searches, search_gallery
from ...metrics.impostors import best_impostors
from ...metrics.similarity import FAILED_COSINE
from .config import Trial

_JUST_ABOVE = 2.0**-26
_SPARE_DEPTH = 1.25


@dataclass(frozen=True, eq=False)
class Pairs:
    left: NumpyArray
    right: NumpyArray
    scores: NumpyArray

    def within(self, is_member: NumpyArray) -> "Pairs":
        kept = np.flatnonzero(is_member[self.left] & is_member[self.right])
        return Pairs(self.left[kept], self.right[kept], self.scores[kept])


@dataclass(frozen=True, eq=False)
class Verification:
    """A trial's genuine pairs, and the `highest` of its `impostors` pairs in descending order."""

    genuine: Pairs
    highest: Pairs
    impostors: int


def verifications(context: Context, faces: Faces, trials: Sequence[Trial], depths: Sequence[int]) -> list[Verification]:
    """Each trial gets at least its depth of impostor scores, if it has so many."""
    mated = GenuinePairs.within(context, faces.people)
    genuine = Pairs(*mated.all_rows(), score_listed(context, mated, [faces], FAILED_COSINE))
    members = [np.isin(np.arange(faces.rows), trial.test) for trial in trials]
    sizes = [impostor_pairs(faces.people[trial.test]) for trial in trials]
    matrix = replace(impostors_between(faces.usable, faces.usable), upper_triangle=True)
    share = max(depth / size for depth, size in zip(depths, sizes, strict=True))
    count = int(_SPARE_DEPTH * share * impostor_pairs(faces.people)) + 100
    while True:
        rows, columns, scores = best_impostors(context.during("Comparing all pairs"), matrix, count)
        order = np.argsort(-scores)
        highest = Pairs(faces.rows_with_vectors[rows[order]], faces.rows_with_vectors[columns[order]], scores[order])
        own = [highest.within(is_member) for is_member in members]
        if len(scores) < count or all(len(one.scores) >= depth for one, depth in zip(own, depths, strict=True)):
            return list(map(Verification, map(genuine.within, members), own, sizes))
        count *= 2


def impostor_pairs(people: NumpyArray) -> int:
    return (len(people) ** 2 - int((np.bincount(people) ** 2).sum())) // 2


def searches(context: Context, faces: Faces, trial: Trial) -> Searches:
    """A probe or a mate without an embedding scores below every threshold."""
    mate_of = np.full(faces.people.max() + 1, -1)
    mate_of[faces.people[trial.gallery]] = trial.gallery
    mates = mate_of[faces.people[trial.probes]]
    mated = mates >= 0
    mate_scores = np.full(len(mates), FAILED_COSINE, np.float32)
    listed = GenuinePairs.listed(trial.probes[mated], mates[mated])
    mate_scores[mated] = score_listed(context, listed, [faces], FAILED_COSINE)

    usable = faces.slots[trial.probes] >= 0
    gallery = trial.gallery[faces.slots[trial.gallery] >= 0]
    places = np.full(faces.rows + 1, len(gallery))
    places[gallery] = np.arange(len(gallery))
    sides = (
        replace(faces.vectors, values=faces.vectors.values[faces.slots[rows]])
        for rows in (trial.probes[usable], gallery)
    )
    found = search_gallery(context, next(sides), next(sides), places[mates[usable]], mate_scores[usable])
    ahead = np.zeros(len(mates), np.int64)
    best = np.full(len(mates), FAILED_COSINE, np.float32)
    ahead[usable] = found.ahead
    best[usable] = found.best_impostor
    return Searches(mated, mate_scores, ahead, best)


def errors_at(rates: Sequence[float] | NumpyArray, impostors: int) -> NumpyArray:
    """Returns how many impostors each rate accepts, with halves rounded up."""
    return np.asarray(np.floor(np.asarray(rates) * impostors + 0.5), np.int64)


def thresholds(rates: Sequence[float], highest: NumpyArray, impostors: int, genuine: NumpyArray) -> NumpyArray:
    """`highest` has the first impostor scores in descending order. The rest are of pairs that failed."""
    lowest = np.nextafter(np.float64(FAILED_COSINE), 0)
    known = np.append(highest.astype(np.float64), FAILED_COSINE)
    errors = errors_at(rates, impostors)
    above = genuine[genuine > known[0]]
    strictest = (known[0] + float(above.min())) / 2 if len(above) else known[0] + _JUST_ABOVE
    found = np.where(errors == 0, strictest, known[(errors - 1).clip(0, len(highest))])
    return np.asarray(np.maximum(np.where(errors == impostors, lowest, found), lowest))


def shares_accepted(scores: NumpyArray, cuts: NumpyArray, total: int) -> NumpyArray:
    return np.asarray((len(scores) - np.searchsorted(np.sort(scores).astype(np.float64), cuts)) / total)
