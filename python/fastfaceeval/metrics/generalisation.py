"""How far a threshold and its error rates carry over to other people."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from .bootstrap import Draws, Figures, Tally, resample, scrambled
from .rates import allowed_errors, lowest_accepted
from .trials import FEW_ERRORS, PIECE, Scored

SPLITS = 64  # one for each bit of a person's scrambled number
FEWEST_ERRORS = 3  # with fewer, the true threshold lies above every impostor score too often
# The shares of a threshold's own false accepts at which the draws are counted. They are closest around 1.
_REACH = np.exp(3 * np.linspace(-1, 1, 161) ** 3)


def _descending(pairs: Scored) -> Scored:
    order = np.argsort(-pairs.scores, kind="stable")
    return Scored(pairs.scores[order], pairs.first[order], pairs.second[order], pairs.amounts[order])


def threshold_draws(context: Context, impostor: Scored, targets: Mapping[str, float]) -> Draws:
    """Returns the draws of the threshold at each named FAR that allows enough false accepts."""
    ranked = _descending(impostor)
    above = ranked.amounts.cumsum(dtype=np.float64)
    allowed = {name: allowed_errors(rate, round(above[-1])) for name, rate in targets.items() if rate < 1}
    allowed = {name: errors for name, errors in allowed.items() if errors >= FEWEST_ERRORS}
    if not allowed:
        return {}
    ranks = np.outer(list(allowed.values()), _REACH).ravel()
    cuts = np.unique(ranked.scores[np.searchsorted(above, ranks).clip(max=len(above) - 1)]).astype(np.float64)
    # Bin j holds the scores that the j-th highest cut is the first to accept.
    bins = len(cuts) - np.searchsorted(cuts, ranked.scores, "right")

    def figures(sums: NumpyArray) -> Figures:
        accepted = sums.cumsum(axis=1)
        far = np.maximum.accumulate(accepted[:, :-1] / accepted[:, -1:], axis=1)
        passing = {name: np.count_nonzero(far <= targets[name] * (1 + 1e-12), axis=1) for name in allowed}
        # The last term makes the figure NaN in a draw that has no impostors.
        return {name: cuts[::-1][at.clip(max=len(cuts) - 1)] + 0 * far[:, -1] for name, at in passing.items()}

    draws = resample(context, Tally(ranked.first, ranked.second, bins, len(cuts) + 1, ranked.amounts), figures)
    return {name: rows[:1] if allowed[name] < FEW_ERRORS else rows for name, rows in draws.items()}


def held_out_fars(impostor: Scored, targets: Sequence[float]) -> NumpyArray:
    """Fixes each target's threshold on the pairs within half of the people, and takes its FAR within the other half.

    Returns a row for each half of each split that leaves both halves some pairs.
    """
    ranked = _descending(impostor)
    first = scrambled(ranked.first)
    second = scrambled(ranked.second)
    memberships = first & second, ~(first | second)
    found = []
    for bit in np.uint64(1) << np.arange(SPLITS, dtype=np.uint64):
        halves = [np.flatnonzero((member & bit).astype(bool)) for member in memberships]
        if min(map(len, halves)) == 0:
            continue
        counted = [(ranked.scores[half], ranked.amounts[half].cumsum(dtype=np.float64)) for half in halves]
        for (scores, above), (other_scores, other_above) in (counted, counted[::-1]):
            allowed = [allowed_errors(rate, math.ceil(above[-1] - 0.5) or 1) for rate in targets]
            highest_rejected = scores[np.searchsorted(above, allowed, "right").clip(max=len(scores) - 1)]
            accepted = len(other_scores) - np.searchsorted(other_scores[::-1], highest_rejected, "right")
            found.append(np.where(accepted > 0, other_above[accepted - 1], 0) / other_above[-1])
    return np.reshape(found, (len(found), len(targets)))


class PeoplesScores(NamedTuple):
    """Genuine scores in runs, of which run i has `sizes[i]` scores of the person `people[i]`."""

    scores: NumpyArray
    people: NumpyArray
    sizes: NumpyArray

    @classmethod
    def of(cls, genuine: Scored) -> "PeoplesScores":
        starts = np.flatnonzero(np.append(True, genuine.first[1:] != genuine.first[:-1]))
        return cls(genuine.scores, genuine.first[starts], np.diff(starts, append=len(genuine.first)))

    def tars(self, thresholds: Sequence[float]) -> tuple[NumpyArray, list[NumpyArray]]:
        """Returns the people who have any, and for each threshold the share of each one's that it accepts."""
        people, owners = np.unique(self.people[self.sizes > 0], return_inverse=True)
        totals = np.bincount(owners, self.sizes[self.sizes > 0])
        rejects = (np.bincount(owners, self._rejects(threshold)[self.sizes > 0]) for threshold in thresholds)
        return people, [(totals - counts) / totals for counts in rejects]

    def _rejects(self, threshold: float) -> NumpyArray:
        """Counts them for each run, a piece at a time."""
        cut = lowest_accepted(threshold, self.scores.dtype)
        ends = np.cumsum(self.sizes)
        counts = np.zeros(len(ends), np.int64)
        for first in range(0, len(self.scores), PIECE):
            rejected = first + np.flatnonzero(self.scores[first : first + PIECE] < cut)
            runs = slice(np.searchsorted(ends, first, "right"), np.searchsorted(ends, first + PIECE) + 1)
            counts[runs] += np.diff(np.searchsorted(rejected, ends[runs]), prepend=0)
        return counts


def cell_draws(context: Context, pairs: Scored, cells: NumpyArray, is_error: NumpyArray, names: Sequence[str]) -> Draws:
    """Returns the draws of the error rate in each named cell. A pair whose cell is -1 is in none."""
    count = len(names)
    outcomes = np.where(cells < 0, 2 * count, 2 * cells.astype(np.int32) + is_error)
    joined = replace(pairs, scores=outcomes).condensed(np.arange(2 * count + 1))

    def figures(sums: NumpyArray) -> Figures:
        rates = sums[:, 1::2] / (sums[:, :-1:2] + sums[:, 1::2])
        return dict(zip(names, rates.T, strict=True))

    return resample(context, Tally(joined.first, joined.second, joined.scores, 2 * count + 1, joined.amounts), figures)
