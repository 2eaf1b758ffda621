"""Ranks and open-set rates of 1:N search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import NumpyArray, Vectors
from ..context import Context
from .rates import allowed_errors, just_above
from .search import Comparison


@dataclass(frozen=True)
class Searches:
    """How each probe fared against one gallery."""

    mated: NumpyArray
    mate_scores: NumpyArray
    ahead: NumpyArray  # gallery rows that rank before the mate
    best_impostor: NumpyArray

    def cmc(self, ranks: int) -> NumpyArray:
        """How many mated probes find their mate within rank 1, 2, and so on."""
        return np.cumsum(np.bincount(np.minimum(self.ahead[self.mated], ranks), minlength=ranks + 1)[:ranks])

    def tpir(self, fpirs: Sequence[float], *, published: bool = False) -> dict[str, NumpyArray]:
        """The share of mates that are strictly first and accepted, at the lowest threshold within each FPIR.

        The published rule allows one false positive fewer, unless it would allow none anyway.
        """
        alarms = np.sort(self.best_impostor[~self.mated])[::-1]
        allowed = np.array([allowed_errors(fpir, len(alarms)) for fpir in fpirs], np.int64)
        rejected = np.append(alarms, np.float32(-2))[np.maximum(allowed - 1, 0) if published else allowed]
        first = np.sort(self.mate_scores[self.mated & (self.mate_scores > self.best_impostor)])
        accepted = len(first) - np.searchsorted(first, rejected, "right")
        return {"tpir": accepted / np.count_nonzero(self.mated), "threshold": just_above(rejected)}


def search_gallery(
    context: Context, probes: Vectors, gallery: Vectors, mates: NumpyArray, mate_scores: NumpyArray
) -> Searches:
    """`mates` are gallery rows. One out of range is a mate elsewhere, whose score is still ranked here."""
    ahead, best_impostor = np.empty(probes.rows, np.int64), np.empty(probes.rows, np.float32)
    comparison = Comparison(probes, gallery)
    context.backend.rank_mates(context, comparison, mate_scores, mates.astype(np.int32), ahead, best_impostor)
    return Searches((mates >= 0) & (mates < gallery.rows), mate_scores, ahead, best_impostor)


def closed_set_thresholds(
    context: Context, probes: Vectors, gallery: Vectors, mates: NumpyArray, searches: Searches, fars: Sequence[float]
) -> NumpyArray:
    """For each FAR, the k-th highest of all the mated probes' impostor scores, with k = ceil(probes * FAR)."""
    mated = np.flatnonzero(searches.mated)
    ranks = np.array([math.ceil(len(mated) * far) for far in fars])
    # Only the k probes with the highest impostor scores can supply the k highest.
    leading = mated[np.argsort(-searches.best_impostor[mated], kind="stable")[: ranks.max()]]
    comparison = Comparison(
        Vectors(probes.values[leading], probes.name),
        gallery,
        row_labels=mates[leading].astype(np.int32),
        column_labels=np.arange(gallery.rows, dtype=np.int32),
    )
    floor = float(searches.best_impostor[leading[-1]])
    return np.asarray(np.sort(context.backend.best_pairs(context, comparison, int(ranks.max()), floor)[2])[-ranks])
