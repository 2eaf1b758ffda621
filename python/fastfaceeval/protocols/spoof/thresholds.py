"""The threshold of each rule. docs/spoof.md defines them. Each is returned as the lowest accepted score."""

import re

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...errors import InputError, spell
from ...metrics.counts import count_table
from ...metrics.rates import allowed_errors, checked_rates, just_above
from ...metrics.roc import build_roc
from ..scores.thresholds import CRITERIA, fix_threshold
from .files import Samples

_AT_A_RATE = re.compile(r"([ab])pcer([1-9]\d{0,8})")
_SSDG_GRID = np.append(np.arange(10_001) / 10_000, 1.1)


def check_criterion(criterion: str | float) -> None:
    if not isinstance(criterion, str) or criterion[:1] in "0123456789.":
        checked_rates([criterion], spell("criterion"))
    elif criterion not in CRITERIA and not _AT_A_RATE.fullmatch(criterion):
        raise InputError(
            f"{spell('criterion')} must be {', '.join(CRITERIA)}, an APCER, or like bpcer20 or apcer100, "
            f"not {criterion!r}"
        )


def by_bob(context: Context, samples: Samples, criterion: str | float) -> float:
    is_bona_fide = samples.kinds == 0
    if not (found := _AT_A_RATE.fullmatch(str(criterion))):
        curve = build_roc(context, samples.scores, is_bona_fide)
        return fix_threshold(context, samples.scores, is_bona_fide, curve, criterion)
    rate = 1 / int(found[2])
    if found[1] == "a":
        return _rejecting_few(np.sort(samples.scores[is_bona_fide]), rate)
    ordered = samples.scores[np.lexsort((samples.scores, samples.kinds))]
    by_kind = np.split(ordered, np.cumsum(np.bincount(samples.kinds))[:-1])
    return max(_accepting_few(scores, rate) for scores in by_kind[1:] if len(scores))


def _accepting_few(ascending: NumpyArray, rate: float) -> float:
    """Returns the lowest of the scores that accepts at most this share of them, or else a number just above all."""
    allowed = allowed_errors(rate, len(ascending))
    if allowed == len(ascending):
        return float(ascending[0])
    first = np.searchsorted(ascending, ascending[-1 - allowed], "right")
    return float(ascending[first] if first < len(ascending) else just_above(ascending[-1]))


def _rejecting_few(ascending: NumpyArray, rate: float) -> float:
    """bob counts all but one of the scores that tie with the threshold as rejected."""
    allowed = allowed_errors(rate, len(ascending))
    end = len(ascending) if allowed + 1 >= len(ascending) else np.searchsorted(ascending, ascending[allowed + 1])
    return float(ascending[max(int(end) - 1, 0)])


def by_cdcn(context: Context, samples: Samples) -> float:
    """Its script rejects the score at which it cuts."""
    thresholds, false_accepts, true_accepts = count_table(
        context, samples.scores, samples.kinds == 0, corners_only=True
    )
    gaps = np.abs(true_accepts / true_accepts[-1] + false_accepts / false_accepts[-1] - 1)
    return float(just_above(thresholds[1 + gaps[1:].argmin()]))


def by_ssdg(samples: Samples, are_negated: bool) -> float:
    """Its grid is for probabilities of being bona fide, which are 1 more than negated ones of an attack."""
    grid = _SSDG_GRID - are_negated
    if samples.scores.min() < grid[0] or samples.scores.max() > grid[-2]:
        raise InputError(f"{samples.name}: the ssdg rule needs scores from 0 to 1; use {spell('rule', 'bob')}")
    bona_fide, attacks = (np.sort(samples.scores[kind]) for kind in (samples.kinds == 0, samples.kinds > 0))
    rejected = np.searchsorted(bona_fide, grid) / len(bona_fide)
    accepted = (len(attacks) - np.searchsorted(attacks, grid)) / len(attacks)
    return float(grid[::-1][np.abs(accepted - rejected)[::-1].argmin()])
