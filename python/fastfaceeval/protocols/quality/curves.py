"""One measure's curves and figures, at a fixed threshold and by the published rules."""

from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray
from ...engine.intervals import add_intervals
from ...engine.run import Run
from ...errors import InputError, spell
from ...metrics import discard
from ...metrics.bootstrap import Figures, Tally, resample
from ...metrics.discard import Steps
from ...metrics.rates import lowest_accepted, rate_name
from ..pairs.listed import People
from .comparisons import Comparisons
from .figures import ERROR_AT, PUBLISHED_AUC, PUBLISHED_FRR, SHARES
from .measures import Levels

PUBLISHED_RULES: dict[str, discard.PublishedRule] = {"crfiqa": discard.crfiqa_frr, "magface": discard.magface_frr}
_CURVE_POINTS = 1000  # up to the limit, and as many again beyond it
_DRAWN_STEPS = 200  # up to the limit
_CLEARLY_WORSE = 1.05  # times the area of chance


class Decisions(NamedTuple):
    """The pairs of one class, as a mask, and which of those the threshold gets wrong."""

    judged: NumpyArray
    is_error: NumpyArray
    threshold: float


def decide(pairs: Comparisons, genuine: bool, threshold: float | None, starting_error: float) -> Decisions:
    judged = np.asarray(pairs.genuine == genuine)
    scores = pairs.scores[judged]
    if len(scores) == 0:
        advice = "" if pairs.listed is None and pairs.source else f"; see {spell('errors')}"
        raise InputError(f"{pairs.name}: it has no {'genuine' if genuine else 'impostor'} pairs{advice}")
    failed = pairs.failed
    if threshold is None and genuine and failed is not None and (lost := failed[judged].mean()) >= starting_error:
        raise InputError(
            f"{pairs.name}: {100 * lost:.3g} % of the genuine pairs lack a face, which reaches the starting error. "
            f"Raise {spell('starting_error')}, or give a {spell('threshold')}"
        )
    if threshold is None:
        share = starting_error if genuine else 1 - starting_error
        threshold = _quantile(scores, share)
    accepted = scores >= lowest_accepted(threshold, scores.dtype)
    if failed is not None:
        accepted &= ~failed[judged]
    return Decisions(judged, accepted != genuine, threshold)


def _quantile(scores: NumpyArray, share: float) -> float:
    """Returns NumPy's linear quantile in float64, without a copy of the scores in that type."""
    below, fraction = divmod(share * (len(scores) - 1), 1)
    ordered = np.partition(scores, int(below))[int(below) :]
    neighbours = np.array([ordered[0], ordered[1:].min() if len(ordered) > 1 else ordered[0]], np.float64)
    return float(np.quantile(neighbours, fraction))


def measure_fixed(run: Run, decisions: Decisions, levels: Levels) -> None:
    limit = run.settings["limit"]
    of_pairs = levels.of_pairs[decisions.judged]
    filled, steps = discard.whole_curve(of_pairs, decisions.is_error)
    start = float(steps.error[0])
    area = float(steps.up_to(limit).area(limit))
    best = discard.best_area(start, limit)
    run.metrics |= {"pauc": area, "pauc_above_best": area - best, "best_pauc": best, "chance_pauc": start * limit}
    run.metrics |= {"starting_error": start, "threshold": decisions.threshold}
    run.metrics |= {ERROR_AT.named(share=share): steps.error_at(share) for share in SHARES}
    run.counts |= {
        "comparisons": len(of_pairs),
        "errors": int(decisions.is_error.sum()),
        "distinct_qualities": len(filled),
    }
    whole = {"discarded": steps.discarded, "error": steps.error, "lowest_quality_kept": levels.as_qualities(filled)}
    shown = np.arange(len(filled))
    if len(filled) > 2 * _CURVE_POINTS:
        shown = _points_at(steps, np.interp(np.linspace(0, 2, 2 * _CURVE_POINTS), [0, 1, 2], [0, limit, 1]))
    run.arrays |= whole
    run.curves["edc"] = {name: values[shown] for name, values in whole.items()}
    name = run.settings["measure"]
    if (wanted := run.settings["starting_error"]) and abs(start - wanted) > wanted / 10:
        run.note(
            f"The scores are too few or tie, so the starting error is {100 * start:.3g} %, not {100 * wanted:g} %."
        )
    if start == 0:
        run.note("The threshold makes no errors, so no measure can remove any.")
    elif len(filled) == 1:
        run.note(f"Every pair has the same quality by {name}, so it discards nothing.")
    elif area > start * limit * _CLEARLY_WORSE:
        run.note(f"Discarding by {name} is worse than by chance. If its lower values mean better images, negate them.")


def _points_at(steps: Steps, shares: NumpyArray) -> NumpyArray:
    return np.unique(np.searchsorted(steps.discarded, shares, "right") - 1)


def add_area_interval(run: Run, decisions: Decisions, levels: Levels, people: People) -> None:
    """The draws take a coarser curve. Where the starting error is fixed, each draw's errors are scaled to it."""
    limit = run.settings["limit"]
    steps = Steps(run.arrays["discarded"], run.arrays["error"])
    starts = _points_at(steps, np.linspace(0, limit, _DRAWN_STEPS))
    starts = np.union1d(starts, min(starts[-1] + 1, len(steps.error) - 1))
    cuts = run.arrays["lowest_quality_kept"][starts]
    qualities = levels.as_qualities(levels.of_pairs[decisions.judged])
    bins = 2 * (np.searchsorted(cuts, qualities, "right") - 1) + decisions.is_error
    method, first, second = people

    def figures(sums: NumpyArray) -> Figures:
        drawn = Steps.of(sums[:, 0::2] + sums[:, 1::2], sums[:, 1::2])
        is_scaled = run.settings["threshold"] is None and steps.error[0] > 0
        return {"pauc": drawn.area(limit) * (steps.error[0] / drawn.error[:, 0] if is_scaled else 1)}

    tally = Tally(first[decisions.judged], second[decisions.judged], bins, 2 * len(cuts))
    add_intervals(run, method, resample(run.context, tally, figures), tally.first)
    if "pauc" in run.intervals:
        low, high = run.intervals["pauc"]
        run.intervals["pauc"] = max(low, 0.0), high


def measure_published(run: Run, pairs: Comparisons, levels: Levels) -> None:
    rule = run.settings["rule"]
    fars = run.settings["far"]
    impostors = int(np.count_nonzero(~pairs.genuine))
    if impostors in (0, len(pairs.genuine)):
        raise InputError(f"{pairs.name}: the {rule} rule needs both genuine and impostor pairs")
    left = discard.remainders(run.context, pairs.scores, pairs.genuine, levels.of_pairs)
    rates = np.array([[PUBLISHED_RULES[rule](ranking, far) for far in fars] for ranking in left])
    shares = discard.PUBLISHED_SHARES
    run.curves["published_edc"] = {"discarded": shares}
    for far, frr in zip(fars, rates.T, strict=True):
        run.curves["published_edc"][f"frr_at_far_{rate_name(far)}"] = frr
        if rule == "crfiqa":
            run.metrics[PUBLISHED_AUC.named(far=far)] = float((np.diff(shares) * (frr[1:] + frr[:-1]) / 2).sum())
        for share in (0, *SHARES):
            run.metrics[PUBLISHED_FRR.named(far=far, share=share)] = float(frr[np.isclose(shares, share)][0])
    run.counts |= {"genuine": len(pairs.genuine) - impostors, "impostor": impostors}
    run.check_resolution("far", impostors)
