"""Where the lists end. A threshold belongs to one model, so by default each comes from the set's own strangers."""

import math

import numpy as np

from ...arrays import NumpyArray, Vectors
from ...context import Context
from ...errors import InputError, spell
from ...metrics.impostors import among_highest, best_impostors
from ...metrics.search import ScoreMatrix
from ...metrics.similarity import score_pairs
from .members import Members

FEWEST_IDENTITIES = 10
IMAGE_FAR = 1e-3
CHANCE_PAIRS = 0.01  # for each identity, that the list of duplicates should hold by chance
_SAMPLED_IMAGES = 2000
_SAMPLED_CENTRES = 10_000
# Shares of the way from a score of 1 down to the median impostor's.
_COPY_DISTANCE = 0.03
_LEAST_DUPLICATE_DISTANCE = 0.1


def _spread(count: int, most: int) -> NumpyArray:
    return np.arange(0, count, math.ceil(count / most), dtype=np.int32)


def _some(vectors: Vectors) -> Vectors:
    return Vectors(vectors.values[_spread(vectors.rows, _SAMPLED_CENTRES)], vectors.name)


def _at_ranks(context: Context, matrix: ScoreMatrix, *ranks: int) -> list[float]:
    highest = best_impostors(context, matrix, max(ranks) + 1)[2]
    return list(among_highest(highest, np.array(ranks), -1)[0].tolist())


def refuse_too_few(members: Members) -> None:
    if len(members.sizes) < FEWEST_IDENTITIES:
        raise InputError(
            f"{members.source.input}: {len(members.sizes)} identities are too few to show what strangers score. "
            f"Give the model's own {spell('threshold')}"
        )


def usual_impostor(context: Context, members: Members) -> float:
    """Returns the median score of two people's images, or 0 if there is only one person."""
    places = _spread(members.count, _SAMPLED_IMAGES)
    left, right = np.random.default_rng(0).integers(len(places), size=(2, 4 * _SAMPLED_IMAGES))
    apart = members.owners[places[left]] != members.owners[places[right]]
    scores = score_pairs(context, members.vectors(places), left[apart], right[apart])
    return float(np.median(scores)) if len(scores) else 0.0


def for_copies(usual: float) -> float:
    return 1 - _COPY_DISTANCE * (1 - usual)


def for_images(context: Context, members: Members, centres: Vectors) -> float:
    """Returns the score with a centre that one stranger's image in a thousand reaches."""
    places = _spread(members.count, _SAMPLED_IMAGES)
    people = _spread(centres.rows, _SAMPLED_CENTRES)
    matrix = ScoreMatrix(members.vectors(places), _some(centres), False, members.owners[places], people)
    pairs = len(places) * (len(people) - 1)
    # Wrong labels put true matches among the highest scores, so those of a small set cannot be trusted.
    return _extrapolated(context, matrix, pairs, max(len(places), int(IMAGE_FAR * pairs)), IMAGE_FAR, 1.0)


def for_identities(context: Context, centres: Vectors, others: Vectors | None, usual: float) -> float:
    """Returns the score of two centres that strangers would reach once for each hundred identities."""
    rows = _some(centres)
    columns = _some(others or centres)
    if others:
        pairs = rows.rows * columns.rows
        far = CHANCE_PAIRS / max(centres.rows, others.rows)
    else:
        pairs = rows.rows * (rows.rows - 1) // 2
        far = 2 * CHANCE_PAIRS / centres.rows
    matrix = ScoreMatrix(rows, columns, upper_triangle=others is None)
    ceiling = 1 - _LEAST_DUPLICATE_DISTANCE * (1 - usual)
    return _extrapolated(context, matrix, pairs, rows.rows + (columns.rows if others else 0), far, ceiling)


def _extrapolated(context: Context, matrix: ScoreMatrix, pairs: int, rank: int, far: float, ceiling: float) -> float:
    """The highest scores are the very duplicates that are sought. So the tail is extended from the `rank` on, with the
    same rise for each tenfold fall in the FAR.
    """
    upper = max(min(rank, pairs // 4), 1)
    lower = max(min(10 * upper, pairs // 2), upper + 1)
    high, low = _at_ranks(context, matrix, upper, lower)
    return min(high + (high - low) * math.log(upper / pairs / far) / math.log(lower / upper), ceiling)
