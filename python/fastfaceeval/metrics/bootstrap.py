"""Intervals from resampling the units, such as people, on which trials depend."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..context import Context

DRAWS = 1000
TAIL = 0.025  # the share of the draws beyond each end of an interval
Z_95 = 1.959964
MOST_LOGIT_REACH = 2.0
_DRAWS_AT_ONCE = 128

Figures = dict[str, NumpyArray]
Draws = dict[str, NumpyArray]
"""For each figure, a row of its deviations in the draws; and where trials have two units, a second row of
its deviations under their interaction alone."""


@dataclass(frozen=True, eq=False)
class Tally:
    """Trial i involves the units with the ids `first[i]` and `second[i]`, and adds its amount to `bins[i]`."""

    first: NumpyArray
    second: NumpyArray
    bins: NumpyArray
    bin_count: int
    amounts: NumpyArray | None = None


def scrambled(numbers: NumpyArray) -> NumpyArray:
    """Returns 64 bits for each whole number that look random, and are the same on every machine (SplitMix64)."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ bits >> np.uint64(31))


def resample(context: Context, tally: Tally, figures: Callable[[NumpyArray], Figures]) -> Draws:
    """`figures` takes the sums of the bins, a row for each draw."""
    order = np.argsort(tally.bins.astype(np.min_scalar_type(tally.bin_count)), kind="stable")
    first = tally.first[order].astype(np.int64, copy=False)
    second = tally.second[order].astype(np.int64, copy=False)
    bins = tally.bins[order].astype(np.int32)
    amounts = np.ones(len(bins), np.float32) if tally.amounts is None else tally.amounts[order].astype(np.float32)
    context = Context(context.threads)
    rows = []
    with np.errstate(divide="ignore", invalid="ignore"):  # a draw may leave a class empty
        observed = figures(np.bincount(bins, amounts, tally.bin_count)[None])
        for interaction in (False, True) if (first != second).any() else (False,):
            found = []
            for draw in range(0, DRAWS, _DRAWS_AT_ONCE):
                sums = np.empty((min(_DRAWS_AT_ONCE, DRAWS - draw), tally.bin_count))
                _core.resampled_sums(context, first, second, bins, amounts, interaction, draw, sums)
                found.append(figures(sums))
            rows.append(
                {name: np.concatenate([one[name] for one in found]) - value for name, value in observed.items()}
            )
    return {name: np.array([row[name] for row in rows], np.float32) for name in observed}


def margins(draws: NumpyArray) -> tuple[float, float]:
    """Returns how far a 95 % interval reaches below and above the figure; NaN if too few draws have a value.

    Weighting a pair by both its people counts the pair's own noise three times, so the excess is taken out.
    """
    draws = draws[:, np.isfinite(draws).all(axis=0)].astype(np.float64)
    if draws.shape[1] < DRAWS // 2:
        return math.nan, math.nan
    variances = draws.var(axis=1)
    shrink = math.sqrt(max(1 - 2 * variances[1] / variances[0], 1 / 3)) if len(draws) > 1 and variances[0] > 0 else 1
    ordered = np.sort(draws[0])
    tail = round(TAIL * (draws.shape[1] + 1)) - 1
    return min(shrink * float(ordered[tail]), 0), max(shrink * float(ordered[-1 - tail]), 0)


def wilson(rate: float, trials: int) -> tuple[float, float]:
    pull = Z_95**2 / trials
    reach = Z_95 * math.sqrt(rate * (1 - rate) / trials + pull / trials / 4)
    return (rate + pull / 2 - reach) / (1 + pull), (rate + pull / 2 + reach) / (1 + pull)


def interval(rate: float, draws: NumpyArray, trials: int | None) -> tuple[float, float]:
    """Returns a 95 % interval that is never narrower than the binomial one over `trials`, which matters where
    there are few errors to resample.
    """
    low, high = (rate + margin for margin in margins(draws))
    if 0 < rate < 1:
        # A sample with few errors also underrates their spread. On the logit scale the interval leans the right way.
        reach = min((high - low) / 2 / (rate * (1 - rate)), MOST_LOGIT_REACH)
        leaning = [rate / (rate + (1 - rate) * math.exp(side * reach)) for side in (1, -1)]
        low = min(low, leaning[0])
        high = max(high, leaning[1])
    if trials:
        binomial = wilson(rate, trials)
        low = min(low, binomial[0], rate)
        high = max(high, binomial[1], rate)
    return max(low, 0.0), min(high, 1.0)


def mean_draws(
    context: Context, first: NumpyArray, second: NumpyArray, values: Sequence[NumpyArray]
) -> list[NumpyArray]:
    """Returns the draws of the mean of each array, which has a value for each trial."""
    amounts = np.concatenate([np.ones(len(first)), *values])
    bins = np.repeat(np.arange(len(values) + 1), len(first))
    kept = np.flatnonzero(amounts)
    tally = Tally(first[kept % len(first)], second[kept % len(first)], bins[kept], len(values) + 1, amounts[kept])
    return list(
        resample(
            context, tally, lambda sums: {str(at): sums[:, at + 1] / sums[:, 0] for at in range(len(values))}
        ).values()
    )
