"""The threshold that a verification result leads with, and what it does, in plain sentences."""

from collections.abc import Sequence
from typing import NamedTuple

from ...metrics.rates import allowed_errors, rate_name
from ...result import Result
from ..run import Run
from ..tables import percent
from ..thresholds import score_name, threshold_text
from . import decisions, verification

_FEW_FALSE_ACCEPTS = 10


class Decision(NamedTuple):
    """`target` is the FAR that fixed the threshold, unless the user or a criterion did."""

    threshold: float
    target: float | None
    false_accepts: int
    false_rejects: int


def leading_far(fars: Sequence[float], impostors: int) -> float | None:
    """Returns the lowest target that the data resolves, or else the highest. A FAR of 1 has no threshold."""
    fars = sorted(rate for rate in fars if rate < 1)
    return next((rate for rate in fars if allowed_errors(rate, impostors)), fars[-1] if fars else None)


def decision_of(result: Result | Run) -> Decision | None:
    metrics = result.metrics
    if "threshold" in metrics:
        return Decision(metrics["threshold"], None, int(metrics["false_accepts"]), int(metrics["false_rejects"]))
    if "impostor" not in result.counts:
        return None
    target = leading_far(result.settings.get("far", ()), result.counts["impostor"])
    if target is None or verification.THRESHOLD.named(far=target) not in metrics:
        return None
    threshold, false_accepts, false_rejects = (
        metrics[f"{figure}_at_far_{rate_name(target)}"] for figure in ("threshold", "false_accepts", "false_rejects")
    )
    return Decision(threshold, target, int(false_accepts), int(false_rejects))


def one_in(rate: float) -> str:
    """Returns a small rate to three digits, as in `1 in 12,300`, and a large one in percent."""
    if rate == 0:
        return "none"
    return f"1 in {float(f'{1 / rate:.3g}'):,.0f}" if rate <= 0.1 else f"{percent(rate)} %"


def acceptance(result: Result, threshold: float) -> str:
    """Returns the words for the scores that a threshold accepts."""
    side = "at most" if result.settings.get("distance") else "at least"
    return f"{score_name(result)} is {side} {threshold_text(result, threshold)}"


def sentences(result: Result) -> list[str]:
    if (decision := decision_of(result)) is None:
        return []
    genuine = result.counts["genuine"]
    impostor = result.counts["impostor"]
    purpose = "Accept" if decision.target is None else f"For FAR {rate_name(decision.target)}, accept"
    share = f" ({one_in(decision.false_accepts / impostor)})" if decision.false_accepts else ""
    first = (
        f"{purpose} a pair if its {acceptance(result, decision.threshold)}{decisions.origin(result)}. "
        f"That accepts {decision.false_accepts:,} of {impostor:,} pairs of strangers{share}, and rejects "
        f"{decision.false_rejects:,} of {genuine:,} true matches ({percent(decision.false_rejects / genuine)} %)."
    )
    rest = [] if decision.target is None else _reliability(result, decision.target)
    return [first, *filter(None, [" ".join([*rest, *_over_people(result, decision)])])]


def _reliability(result: Result, target: float) -> list[str]:
    found = []
    name = verification.THRESHOLD.named(far=target)
    allowed = allowed_errors(target, result.counts["impostor"])
    if not result.resolves(name):
        found.append("These pairs are too few to show that FAR, so the true one may be far higher.")
    elif name in result.intervals:
        low, high = result.intervals[name]
        digits = _digits_apart(low, high)
        found.append(f"The threshold's 95 % interval is {low:.{digits}g} to {high:.{digits}g}.")
    elif 0 < allowed < _FEW_FALSE_ACCEPTS:
        found.append(f"Only the highest {allowed + 1} scores of strangers fix this threshold, so it is uncertain.")
    if (usual := result.metrics.get(verification.HELD_OUT_FAR.named(far=target))) is not None:
        high = result.metrics[verification.HIGH_HELD_OUT_FAR.named(far=target)]
        unlucky = f", and {one_in(high)} or more in the worst 5 % of the splits" if high else ""
        found.append(
            f"Fixed on half of the people, it accepts {one_in(usual)} of the other half's strangers on average"
            f"{unlucky}."
        )
    return found


def _digits_apart(low: float, high: float) -> int:
    """Returns enough digits to show two of those in which the ends differ."""
    return 2 + next((digits for digits in range(1, 7) if f"{low:.{digits}g}" != f"{high:.{digits}g}"), 1)


def _over_people(result: Result, decision: Decision) -> list[str]:
    target = decision.target
    name = decisions.TAR_OVER_PEOPLE.name if target is None else verification.TAR_OVER_PEOPLE.named(far=target)
    if name not in result.metrics:
        return []
    people = result.counts["people_with_genuine_pairs"]
    rejected = percent(1 - result.metrics[name])
    return [f"If each of the {people:,} people with true matches counts equally, it rejects {rejected} %."]
