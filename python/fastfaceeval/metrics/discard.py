"""Errors against the share of comparisons that a quality measure discards.

A pair's quality is given as its level, which is the quality itself or its place among the distinct qualities.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from .ranking import HostRanking, Ranking
from .rates import allowed_errors

PUBLISHED_SHARES = np.arange(0, 0.98, 0.05)  # as the scripts round them, which decides some cuts
MAGFACE_FAR = 1e-3
_MAGFACE_FEWEST_IMPOSTORS = 101

PublishedRule = Callable[[Ranking, float], float]
"""Takes the remaining pairs and a FAR, and returns the FRR, or NaN where the script gives none."""


class Steps(NamedTuple):
    """Each error rate holds from its share up to the next. The last axis is that of the levels."""

    discarded: NumpyArray
    error: NumpyArray

    @classmethod
    def of(cls, pairs: NumpyArray, errors: NumpyArray) -> "Steps":
        """Takes the number of pairs at each level, and of errors. Pairs of one level leave together."""
        pairs_left, errors_left = (np.cumsum(counts[..., ::-1], axis=-1)[..., ::-1] for counts in (pairs, errors))
        total = pairs_left[..., :1]
        return cls((total - pairs_left) / total, errors_left / np.where(pairs_left > 0, pairs_left, 1))

    def up_to(self, share: float) -> "Steps":
        end = np.searchsorted(self.discarded, share, "right")
        return Steps(self.discarded[:end], self.error[:end])

    def area(self, limit: float) -> NumpyArray:
        widths = np.diff(np.minimum(self.discarded, limit), axis=-1, append=limit)
        return np.asarray((widths * self.error).sum(axis=-1))

    def error_at(self, share: float) -> float:
        return float(self.error[np.searchsorted(self.discarded, share, "right") - 1])


def whole_curve(levels: NumpyArray, is_error: NumpyArray) -> tuple[NumpyArray, Steps]:
    """Returns the distinct levels, and a step for each. Two plain sorts cost far less than one that keeps the order."""
    ascending = np.sort(levels)
    starts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    distinct = ascending[starts]
    of_errors = np.searchsorted(distinct, np.sort(levels[is_error]))
    errors_left = np.repeat(np.arange(len(of_errors), -1, -1.0), np.diff(of_errors, prepend=-1, append=len(starts) - 1))
    errors_left /= len(levels) - starts
    return distinct, Steps(starts / len(levels), errors_left)


def best_area(starting_error: float, limit: float) -> float:
    """Returns the area under max(0, starting error - share), below which no measure can get."""
    return (starting_error**2 - max(starting_error - limit, 0) ** 2) / 2


def remainders(context: Context, scores: NumpyArray, genuine: NumpyArray, levels: NumpyArray) -> Iterator[Ranking]:
    """Returns the pairs that are left at each published share. Of equal qualities, the earlier pair leaves first."""
    places = levels if levels.dtype.kind == "i" else np.unique(levels, return_inverse=True)[1]
    keys = places.astype(np.int64) << 32
    keys |= np.arange(len(keys))
    keys.sort()  # several times as fast as a stable argsort
    keys &= 0xFFFFFFFF
    scores = scores[keys]
    genuine = genuine[keys]
    for share in PUBLISHED_SHARES:
        first = int(share * len(keys))
        yield HostRanking(context, scores[first:], genuine[first:])


def _at_rank(ranking: Ranking, genuine: bool, rank: int) -> tuple[float, list[int]]:
    scores, counts = ranking.at_ranks(genuine, np.array([rank]))
    return float(scores[0]), counts[:, 0].tolist()


def crfiqa_frr(ranking: Ranking, far: float) -> float:
    """The threshold is the lowest score whose FAR is nearest to the target. A genuine score equal to it is rejected."""
    impostors = ranking.impostor
    if not ranking.genuine or not impostors:
        return np.nan
    rank = min(allowed_errors(far, impostors), impostors - 1)
    genuine_above, _, impostors_above, impostors_from = _at_rank(ranking, False, rank)[1]
    is_stricter_nearer = abs(impostors_above / impostors - far) < abs(impostors_from / impostors - far)
    if is_stricter_nearer and genuine_above + impostors_above:
        accepted = genuine_above, impostors_above
    elif impostors_from < impostors:
        accepted = _at_rank(ranking, False, impostors_from)[1][0], impostors_from
    else:
        accepted = ranking.genuine, impostors
    lowest = [_at_rank(ranking, kind, count - 1) for kind, count in zip((True, False), accepted, strict=True) if count]
    return 1 - min(lowest)[1][0] / ranking.genuine


def magface_frr(ranking: Ranking, far: float) -> float:
    """The threshold is the impostor score of rank (n - 1) // (1 / FAR). A genuine score equal to it is rejected."""
    if not ranking.genuine or ranking.impostor < _MAGFACE_FEWEST_IMPOSTORS:
        return np.nan
    return 1 - _at_rank(ranking, False, (ranking.impostor - 1) // round(1 / far))[1][0] / ranking.genuine
