"""Thresholds as text that can be typed back in."""

import math

import numpy as np

from ..metrics.rates import lowest_accepted
from ..result import Result
from .declaration import declaration_of

_ALL_DIGITS = 17
_FLOAT32_DIGITS = 9


def score_name(result: Result) -> str:
    """Returns the word for what a result's thresholds measure."""
    if result.settings.get("distance"):
        return "distance"
    return "cosine" if declaration_of(result).has_kernel_scores(result) else "score"


def threshold_text(result: Result, threshold: float) -> str:
    """Returns the fewest digits that, given back as the threshold, accept exactly the same scores."""
    threshold = result.short_thresholds.get(threshold, threshold)
    if declaration_of(result).has_kernel_scores(result):
        threshold = _shortest_for_float32(threshold, -1 if result.settings.get("distance") else 1)
    threshold = float(threshold) + 0.0  # which makes -0.0 plain zero
    # A command line takes -0.00001 for a number, but -1e-05 for an option.
    return repr(threshold) if threshold >= 0 else np.format_float_positional(threshold, trim="0")


def _shortest_for_float32(threshold: float, sign: int) -> float:
    """Any number will do that rounds to the same lowest accepted score."""

    def accepts_alike(other: float) -> bool:
        float32 = np.dtype(np.float32)
        return bool(lowest_accepted(sign * other, float32) == lowest_accepted(sign * threshold, float32))

    roundings = [float(f"{threshold:.{digits}g}") for digits in range(1, _ALL_DIGITS)]
    if math.isfinite(threshold):
        half_step = sign * float(np.spacing(np.float32(abs(threshold)))) / 2
        roundings.insert(_FLOAT32_DIGITS, float(f"{threshold - half_step:.{_FLOAT32_DIGITS}g}"))
    return next(filter(accepts_alike, roundings), threshold)
