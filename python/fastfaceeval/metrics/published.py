"""The rule of InsightFace's IJB scripts: of the points that scikit-learn's roc_curve keeps, the nearest in FAR."""

from collections.abc import Sequence

import numpy as np

from ..arrays import NumpyArray
from .ranking import Ranking

FIRST_REACH = 32


def published_tars(ranking: Ranking, targets: Sequence[float]) -> list[float]:
    centres = np.array([int(target * ranking.impostor) for target in targets], np.int64)
    ranks = np.clip(centres[:, None] + np.arange(-FIRST_REACH, FIRST_REACH), 0, ranking.impostor - 1)
    counts = ranking.at_ranks(False, ranks.ravel())[1].reshape(4, *ranks.shape)
    return [_accepted(ranking, target, counts[:, index]) / ranking.genuine for index, target in enumerate(targets)]


def _accepted(ranking: Ranking, target: float, counts: NumpyArray) -> int:
    """Widens a window of impostor scores until it must hold the nearest kept point."""
    reach = FIRST_REACH
    while True:
        counts = counts[:, np.diff(counts[2], prepend=-1) > 0]  # one column for each distinct score
        first = int(counts[2, 0])
        last = int(counts[3, -1])
        false_accepts, true_accepts = _kept_points(ranking, counts)
        distances = np.abs(false_accepts / ranking.impostor - target)
        nearest = distances.min(initial=np.inf)
        widen_up = first > 0 and nearest >= target - first / ranking.impostor
        widen_down = last < ranking.impostor and nearest >= last / ranking.impostor - target
        if not (widen_up or widen_down):
            return int(true_accepts[distances == nearest][-1])
        reach *= 8
        above = np.arange(max(first - reach * widen_up, 0), first)
        below = np.arange(last, min(last + reach * widen_down, ranking.impostor))
        more = ranking.at_ranks(False, np.concatenate([above, below]))[1]
        counts = np.hstack([more[:, : len(above)], counts, more[:, len(above) :]])


def _kept_points(ranking: Ranking, counts: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Returns the highest kept point at each FAR: the one just above an impostor score, or the curve's end.

    It is dropped only if the steps into and out of it are alike.
    """
    genuine_above, genuine_from, impostor_above, impostor_from = counts
    kept = np.empty(len(genuine_above), bool)
    kept[0] = impostor_above[0] == 0
    kept[1:] = (
        (genuine_above[1:] > genuine_from[:-1])
        | (np.diff(genuine_from - genuine_above) != 0)
        | (np.diff(impostor_from - impostor_above) != 0)
        | ((genuine_above[:-1] == 0) & (impostor_above[:-1] == 0))  # the highest score's point always stays
    )
    false_accepts = impostor_above[kept]
    true_accepts = genuine_above[kept]
    if impostor_from[-1] == ranking.impostor:
        return np.append(false_accepts, ranking.impostor), np.append(true_accepts, ranking.genuine)
    return false_accepts, true_accepts
