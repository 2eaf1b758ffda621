"""The threshold that a criterion fixes, as bob.measure does."""

from ...arrays import NumpyArray
from ...context import Context
from ...errors import InputError, spell
from ...metrics.counts import balanced_threshold, count_table
from ...metrics.rates import checked_rates
from ...metrics.roc import Roc

CRITERIA = ("eer", "min-hter")


def fix_threshold(
    context: Context, scores: NumpyArray, labels: NumpyArray, curve: Roc, criterion: str | float
) -> float:
    if not isinstance(criterion, str) or criterion[:1] in "0123456789.":
        return curve.threshold_at_far(checked_rates([criterion], spell("criterion"))[0])
    if criterion not in CRITERIA:
        raise InputError(f"{spell('criterion')} must be one of {', '.join(CRITERIA)}, or a FAR, not {criterion!r}")
    return balanced_threshold(count_table(context, scores, labels), criterion)
