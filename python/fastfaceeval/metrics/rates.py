"""Error rates, thresholds and their names."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError


@dataclass(frozen=True)
class OperatingPoint:
    """The errors made by accepting every score at or above `threshold`."""

    threshold: float
    false_accepts: int
    false_rejects: int
    genuine: int
    impostor: int

    @classmethod
    def at(cls, threshold: NumpyArray, genuine: NumpyArray, false_accepts: int, impostor: int) -> "OperatingPoint":
        """Makes the point from the genuine scores, where the impostors are only counted."""
        false_rejects = int(np.count_nonzero(genuine < threshold))
        return cls(float(threshold), int(false_accepts), false_rejects, len(genuine), impostor)

    @property
    def tar(self) -> float:
        return (self.genuine - self.false_rejects) / self.genuine

    @property
    def frr(self) -> float:
        return self.false_rejects / self.genuine

    @property
    def far(self) -> float:
        return self.false_accepts / self.impostor

    def metrics(self, target: float) -> dict[str, float]:
        """Returns its figures, named as those of the point chosen for a target FAR."""
        at = f"at_far_{rate_name(target)}"
        return {
            f"tar_{at}": self.tar,
            f"threshold_{at}": self.threshold,
            f"achieved_far_{at}": self.far,
            f"false_accepts_{at}": self.false_accepts,
            f"false_rejects_{at}": self.false_rejects,
        }


def checked_rates(rates: float | Iterable[float | str], name: str) -> list[float]:
    try:
        values = [float(rate) + 0.0 for rate in (rates if isinstance(rates, Iterable) else [rates])]
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number or a list of numbers, not {rates!r}") from None
    for value in values:
        if not 0 <= value <= 1:
            raise InputError(f"{name} must be a fraction from 0 to 1, not {value!r}")
    return values


def allowed_errors(rate: float, trials: int) -> int:
    """Returns the most errors whose rate does not exceed `rate`. A plain floor would make 0.29 of 100 into 28."""
    errors = math.floor(rate * trials) + 1
    while errors / trials > rate:
        errors -= 1
    return errors


def usual_far(impostors: int) -> float:
    """Returns the lowest of 1e-3, 1e-2 and 1e-1 that allows a false accept, or else the last."""
    return next((rate for rate in (1e-3, 1e-2) if allowed_errors(rate, impostors)), 0.1)


def just_above(scores: NumpyArray) -> NumpyArray:
    """Returns the lowest thresholds that reject these scores."""
    with np.errstate(over="ignore"):
        return np.asarray(np.nextafter(scores, scores.dtype.type(np.inf)))


def lowest_accepted(threshold: float, dtype: "np.dtype[Any]") -> NumpyArray:
    """Returns the threshold in the scores' precision, rounded up so that it accepts the same scores."""
    if math.isnan(threshold):
        raise InputError("the threshold is NaN")
    with np.errstate(over="ignore"):
        rounded = np.array(threshold, dtype)
    return just_above(rounded) if float(rounded) < float(threshold) else rounded


def rate_name(rate: float) -> str:
    """Returns a rate written like 1e-4 or 2.5e-3, as in the names of metrics."""
    return np.format_float_scientific(rate, trim="-", exp_digits=1).replace("e+0", "")


def unresolved(kind: str, rates: Iterable[float], trials: int) -> tuple[str, ...]:
    """Returns names such as far_1e-6, for the rates that allow less than one error in this many trials."""
    return tuple(
        f"{kind}_{rate_name(rate)}" for rate in rates if rate > 0 and not (trials and allowed_errors(rate, trials))
    )
