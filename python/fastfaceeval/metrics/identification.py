"""Ranks and open-set rates of 1:N search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import NumpyArray, Vectors, quotient
from ..context import Context
from .rates import allowed_errors, just_above
from .search import ScoreMatrix


def found_within(ahead: NumpyArray, ranks: int) -> NumpyArray:
    """Returns how many searches find their mate within rank 1, 2, and so on, given how much ranks before each."""
    return np.cumsum(np.bincount(np.minimum(ahead, ranks), minlength=ranks + 1)[:ranks])


@dataclass(frozen=True, eq=False)
class Searches:
    """How each probe fared against one gallery."""

    mated: NumpyArray
    mate_scores: NumpyArray
    ahead: NumpyArray  # gallery rows that rank before the mate
    best_impostor: NumpyArray
    lowest: float = -2  # below every score

    def cmc(self, ranks: int) -> NumpyArray:
        return found_within(self.ahead[self.mated], ranks)

    def tpir(self, fpirs: Sequence[float], *, published: bool = False) -> dict[str, NumpyArray]:
        """Returns the share of mates that are strictly first and accepted, at the lowest threshold within each FPIR.

        The published rule allows one false positive fewer, unless it would allow none anyway.
        """
        alarms = np.sort(np.maximum(self.best_impostor[~self.mated], np.float32(self.lowest)))[::-1]
        allowed = np.array([allowed_errors(fpir, len(alarms)) for fpir in fpirs], np.int64)
        rejected = np.append(alarms, np.float32(self.lowest))[np.maximum(allowed - 1, 0) if published else allowed]
        first = np.sort(self.mate_scores[self.mated & (self.mate_scores > self.best_impostor)])
        accepted = len(first) - np.searchsorted(first, rejected, "right")
        return {"tpir": accepted / np.count_nonzero(self.mated), "threshold": just_above(rejected)}


@dataclass(frozen=True, eq=False)
class Mates:
    """Probe i's mates are `offsets[i]:offsets[i + 1]`, best first: their scores and their gallery rows."""

    offsets: NumpyArray
    scores: NumpyArray
    rows: NumpyArray

    def impostors_ahead(self, context: Context, matrix: ScoreMatrix, first_row: int) -> tuple[NumpyArray, NumpyArray]:
        """Counts the compared rows that rank before each mate, and finds each probe's best score among them.

        The compared rows stand in the gallery from `first_row` on.
        """
        steps = np.empty(len(self.scores), np.int64)
        best = np.empty(len(self.offsets) - 1, np.float32)
        rows = np.maximum(self.rows - first_row, -1).astype(np.int32)
        context.backend.rank_mates(context, matrix, self.offsets, self.scores, rows, steps, best)
        running = np.concatenate([[0], np.cumsum(steps)])
        return running[1:] - np.repeat(running[self.offsets[:-1]], np.diff(self.offsets)), best


def best_first(owners: NumpyArray, scores: NumpyArray) -> NumpyArray:
    """Returns the order of float32 scores by their owners, and then from the highest. Ties keep their order."""
    bits = (-scores + np.float32(0)).view(np.int32).astype(np.int64)
    ordered = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
    return np.argsort((owners.astype(np.int64) << 32) + ordered, kind="stable")


def search_gallery(
    context: Context, probes: Vectors, gallery: Vectors, mates: NumpyArray, mate_scores: NumpyArray
) -> Searches:
    """Searches for each probe's one mate, given as a gallery row.

    One out of range is elsewhere, but is still ranked here.
    """
    matrix = ScoreMatrix(probes, gallery, False, mates.astype(np.int32), np.arange(gallery.rows, dtype=np.int32))
    ahead, best_impostor = Mates(np.arange(probes.rows + 1), mate_scores, mates).impostors_ahead(context, matrix, 0)
    return Searches((mates >= 0) & (mates < gallery.rows), mate_scores, ahead, best_impostor)


def average_precisions(offsets: NumpyArray, ahead: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Returns each probe's AP, 0 without a mate: the usual one, and TinyFace's, which joins the points by
    trapezoids.
    """
    counts = np.diff(offsets)
    owner = np.repeat(np.arange(len(counts)), counts)
    found = np.arange(len(ahead)) - offsets[owner] + 1
    rank = found + ahead
    at_mate = found / rank
    before = np.where(rank > 1, quotient(found - 1, rank - 1), 1)
    plain, trapezoid = (
        quotient(np.bincount(owner, terms, len(counts)), counts) for terms in (at_mate, (at_mate + before) / 2)
    )
    return plain, trapezoid


def closed_set_thresholds(
    context: Context, probes: Vectors, gallery: Vectors, mates: NumpyArray, searches: Searches, fars: Sequence[float]
) -> NumpyArray:
    """Returns, for each FAR, the k-th highest of all the mated probes' impostor scores, with k = ceil(probes * FAR)."""
    mated = np.flatnonzero(searches.mated)
    ranks = np.array([math.ceil(len(mated) * far) for far in fars])
    # Only the k probes with the highest impostor scores can supply the k highest.
    leading = mated[np.argsort(-searches.best_impostor[mated], kind="stable")[: ranks.max()]]
    matrix = ScoreMatrix(
        Vectors(probes.values[leading], probes.name),
        gallery,
        row_labels=mates[leading].astype(np.int32),
        column_labels=np.arange(gallery.rows, dtype=np.int32),
    )
    floor = float(searches.best_impostor[leading[-1]])
    return np.asarray(np.sort(context.backend.best_pairs(context, matrix, int(ranks.max()), floor)[2])[-ranks])
