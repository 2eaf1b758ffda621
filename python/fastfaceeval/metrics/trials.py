"""Scored pairs in the form that the bootstrap and the plots need: all that matter, and a sample of the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from .bootstrap import Draws, Figures, Tally, resample
from .rates import allowed_errors

PIECE = 1 << 20  # pairs that are worked on at once
STRATUM = 50_000
STRIDES = tuple(7**power for power in range(7))
FEW_ERRORS = 9.5
MOST_CUTS = 3000
GRID_POINTS = 512


@dataclass(frozen=True, eq=False)
class Scored:
    """Pair i involves the units `first[i]` and `second[i]`, and stands for `amounts[i]` pairs."""

    scores: NumpyArray
    first: NumpyArray
    second: NumpyArray
    amounts: NumpyArray

    @classmethod
    def each(cls, scores: NumpyArray, first: NumpyArray, second: NumpyArray | None = None) -> "Scored":
        return cls(scores, first, first if second is None else second, np.broadcast_to(np.float32(1), len(scores)))

    @classmethod
    def joined(cls, *parts: "Scored") -> "Scored":
        return cls(
            *map(np.concatenate, zip(*((one.scores, one.first, one.second, one.amounts) for one in parts), strict=True))
        )

    def pieces(self) -> Iterator["Scored"]:
        for first in range(0, max(len(self.scores), 1), PIECE):
            yield Scored(*(one[first : first + PIECE] for one in (self.scores, self.first, self.second, self.amounts)))

    def shares_from(self, thresholds: NumpyArray) -> NumpyArray:
        """Returns the share at or above each of the ascending thresholds."""
        counts = np.zeros(len(thresholds) + 1)
        for piece in self.pieces():
            counts += np.bincount(np.searchsorted(thresholds, piece.scores, "right"), piece.amounts, len(counts))
        return np.asarray(counts[::-1].cumsum()[::-1][1:] / counts.sum())

    def condensed(self, cuts: NumpyArray) -> "Scored":
        """Joins those pairs of one unit that no cut tells apart. A few people can have millions."""
        if len(self.scores) <= PIECE or self.second is not self.first:
            return self
        if 8 * np.count_nonzero(self.first[1:] != self.first[:-1]) > len(self.first):  # few would join
            return self
        parts = []
        for piece in self.pieces():
            keys = piece.first.astype(np.int64) * (len(cuts) + 1) + np.searchsorted(cuts, piece.scores, "right")
            _, kept, places = np.unique(keys, return_index=True, return_inverse=True)
            amounts = np.bincount(places, piece.amounts).astype(np.float32)
            parts.append(Scored(piece.scores[kept], piece.first[kept], piece.first[kept], amounts))
        return Scored.joined(*parts)


def _one_in(stride: int, size: int) -> NumpyArray:
    """Returns a place in each run of `stride`, scattered so that no pattern in a list lines up with them."""
    runs = np.arange(size // stride, dtype=np.uint64)
    spread = runs * np.uint64(0x9E3779B97F4A7C15)
    mixed = (spread ^ spread >> 31) * np.uint64(0xBF58476D1CE4E5B9) >> 32
    return np.asarray(runs * stride + (mixed * stride >> 32)).astype(np.int64)


def lowest_places(scores: NumpyArray, count: int) -> NumpyArray:
    """Returns the places of the lowest scores in their order, with ties to the earlier."""
    if not (count := min(count, len(scores))):
        return np.zeros(0, np.int64)
    low = np.flatnonzero(scores <= np.partition(scores, count - 1)[count - 1])
    order = np.argsort(scores[low], kind="stable")
    return np.asarray(low[order[:count]])


def thinned(scores: NumpyArray, wanted: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Places among the wanted scores, and how many each stands for: all the highest, and ever fewer of the lower."""
    count = int(np.count_nonzero(wanted))
    if count <= 4 * STRATUM:
        return np.flatnonzero(wanted), np.ones(count, np.float32)
    some = _one_in(len(scores) // (4 * STRATUM), len(scores))
    sample = np.sort(scores[some[wanted[some]]])[::-1]
    places = []
    amounts = []
    ceiling = np.inf
    ranked = 0
    for stride in STRIDES:
        ranked += STRATUM * stride
        at = len(sample) * ranked // count
        floor = sample[at] if at < len(sample) and stride != STRIDES[-1] else -np.inf
        # A score that many pairs share falls to the next stratum, so that none grows without bound.
        some = np.flatnonzero(scores > floor) if stride == 1 else _one_in(stride, len(scores))
        values = scores[some]
        places.append(some[(values > floor) & (values <= ceiling) & wanted[some]])
        amounts.append(np.full(len(places[-1]), stride, np.float32))
        if (ceiling := floor) == -np.inf:
            break
    return np.concatenate(places), np.concatenate(amounts)


def curve_draws(
    context: Context, genuine: Scored, impostor: Scored, targets: Mapping[str, float], threshold: float | None = None
) -> Draws:
    """Returns the draws of the TAR at each named FAR, `auc` and `eer`; and with a threshold, of the rates there."""
    cuts = _cuts(genuine.scores, impostor.scores)
    cuts = cuts if threshold is None else np.union1d(cuts, [threshold])
    # A bin of one score alone holds pairs that tie, which count one half towards the AUC.
    ties = np.isin(np.nextafter(cuts, np.inf), cuts)[::-1]
    halves = np.append(ties, 0) / 2
    size = len(cuts) + 1
    genuine = genuine.condensed(cuts)
    both = Scored.joined(genuine, impostor)
    # Bin j holds the scores that the j-th highest cut is the first to accept.
    bins = len(cuts) - np.searchsorted(cuts, both.scores, "right")
    bins[len(genuine.scores) :] += size

    def figures(sums: NumpyArray) -> Figures:
        mates = sums[:, :size].cumsum(axis=1)
        others = sums[:, size:].cumsum(axis=1)
        tar = mates / mates[:, -1:]
        far = others / others[:, -1:]
        rising = np.maximum.accumulate(far, axis=1)
        rows = np.arange(len(sums))
        found = {}
        for name, target in targets.items():
            last = np.minimum(np.count_nonzero(rising <= target * (1 + 1e-12), axis=1), size - 1) - 1
            # The last term makes the figure NaN in a draw that has no impostors.
            found[name] = tar[rows, last] * (last >= 0) + 0 * far[:, -1]
        found["auc"] = (
            np.einsum("ij,ij->i", sums[:, :size], 1 - far + halves * sums[:, size:] / others[:, -1:]) / mates[:, -1]
        )
        # Between two cuts the curve runs across and then up.
        found["eer"] = np.maximum(far, 1 - tar).min(axis=1)
        if threshold is not None:
            at = len(cuts) - 1 - np.searchsorted(cuts, threshold)
            correct = mates[:, at] + others[:, -1] - others[:, at]
            found |= {
                "far": far[:, at],
                "frr": 1 - tar[:, at],
                "accuracy_at_threshold": correct / (mates[:, -1] + others[:, -1]),
            }
        return found

    draws = resample(context, Tally(both.first, both.second, bins, 2 * size, both.amounts), figures)
    # Among a few false accepts the bootstrap sees too little noise, so none of it is taken out.
    impostors = max(round(float(impostor.amounts.sum())), 1)
    few = {name for name, target in targets.items() if allowed_errors(target, impostors) < FEW_ERRORS}
    return {name: rows[:1] if name in few else rows for name, rows in draws.items()}


def _cuts(genuine: NumpyArray, impostor: NumpyArray) -> NumpyArray:
    """Returns the lowest of each run of genuine scores that no impostor score interrupts: the corners of the curve.

    A score that both classes have gets a cut on either side.
    """
    distinct = np.sort(genuine)
    distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])[: len(distinct)] & (distinct > -np.inf)]
    distinct = distinct.astype(np.float64)
    ascending = np.sort(impostor)
    below = np.searchsorted(ascending, distinct)
    tied = distinct[ascending[np.minimum(below, len(ascending) - 1)] == distinct]
    cuts = np.unique(np.concatenate([distinct[np.diff(below, prepend=-1) > 0], tied, np.nextafter(tied, np.inf)]))
    if len(cuts) <= MOST_CUTS:
        return cuts
    # Closest at the ends, where a few errors decide a figure.
    places = (1 - np.cos(np.linspace(0, np.pi, MOST_CUTS))) / 2 * (len(cuts) - 1)
    return np.asarray(cuts[np.unique(np.rint(places).astype(np.int64))])


def rates_by_threshold(genuine: Scored, impostor: Scored) -> Figures:
    """Returns FAR and FRR on even steps from the lowest score to just past the highest."""
    low, high = (float(pick([pick(genuine.scores), pick(impostor.scores)])) for pick in (np.min, np.max))
    steps = np.arange(GRID_POINTS + 1) / (GRID_POINTS - 1)
    with np.errstate(over="ignore"):
        grid = low * (1 - steps) + high * steps if high > low else low + steps * max(abs(low), 1)
    return {"threshold": grid, "far": impostor.shares_from(grid), "frr": 1 - genuine.shares_from(grid)}


def histogram(
    edges: NumpyArray, genuine: NumpyArray, impostor: NumpyArray, amounts: NumpyArray | None = None
) -> Figures:
    """Returns each class's share in each interval. `amounts` are those of the impostors."""
    shares = (
        np.histogram(values, edges, weights=weights)[0].astype(float)
        for values, weights in ((genuine, None), (impostor, amounts))
    )
    return {"low": edges[:-1], "high": edges[1:]} | {
        name: counts / max(counts.sum(), 1) for name, counts in zip(("genuine", "impostor"), shares, strict=True)
    }
