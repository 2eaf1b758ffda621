"""From regions to the curve, its figures and their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ... import _core
from ...arrays import NumpyArray
from ...context import Context
from ...engine.run import Run
from ...result import Curve
from .figures import CONTINUOUS, FALSE_POSITIVES, RECALL, THRESHOLD, TRUE_POSITIVES

_DRAWN_CUTS = 1000


class Regions(NamedTuple):
    """Image i has the rows from `offsets[i]` to `offsets[i + 1]`, which are corners or ellipses."""

    values: NumpyArray
    offsets: NumpyArray
    are_ellipses: bool


class Gains(NamedTuple):
    """What each detection adds to its image's true positives and to its sum of overlaps, with the best first."""

    scores: NumpyArray
    images: NumpyArray
    hits: NumpyArray
    overlaps: NumpyArray

    @classmethod
    def of(cls, context: Context, found: Regions, scores: NumpyArray, faces: Regions, sizes: NumpyArray) -> "Gains":
        images = np.repeat(np.arange(len(sizes)), np.diff(found.offsets))
        rows = np.lexsort((-scores, images))
        ranked = found._replace(values=np.ascontiguousarray(found.values[rows]))
        gains = _core.region_gains(context.during("Matching regions"), ranked, faces, sizes.astype(np.int64))
        order = np.argsort(-scores[rows], kind="stable")
        return cls(*(column[order] for column in (scores[rows], images, *gains)))

    def curve(self, faces: int) -> Curve:
        """Returns a point for each distinct score, from the highest."""
        ends = np.flatnonzero(np.diff(self.scores, append=-np.inf))
        hits = self.hits.cumsum(dtype=np.int64)[ends]
        return {
            "threshold": self.scores[ends],
            "false_positives": ends + 1 - hits,
            "true_positives": hits,
            "recall": hits / faces,
            "continuous": self.overlaps.cumsum()[ends] / faces,
        }


def figures_within(curve: Curve, budgets: Sequence[int]) -> dict[str, float]:
    """Takes the lowest threshold within each budget, which may be one that accepts nothing."""
    columns = {
        RECALL: "recall",
        CONTINUOUS: "continuous",
        TRUE_POSITIVES: "true_positives",
        FALSE_POSITIVES: "false_positives",
        THRESHOLD: "threshold",
    }
    figures = {}
    for metric, column in columns.items():
        values = [np.inf if metric is THRESHOLD else 0, *curve[column].tolist()]
        for budget in budgets:
            figures[metric.named(budget=budget)] = values[
                np.flatnonzero(np.append(0, curve["false_positives"]) <= budget)[-1]
            ]
    return figures


def add_budget_intervals(run: Run, gains: Gains, offsets: NumpyArray) -> None:
    """A draw's budgets grow and shrink with its number of images. `offsets` are those of the faces."""
    from ...engine.intervals import BY_IMAGE, add_intervals
    from ...metrics.bootstrap import Figures, Tally, resample

    budgets = run.settings["fp"]
    count = len(offsets) - 1
    misses = gains.scores[gains.hits < 1][: 2 * max(budgets) + 100]
    steps = np.unique(np.geomspace(1, max(len(misses), 1), _DRAWN_CUTS).astype(np.int64))
    cuts = np.append(-np.inf, np.unique(np.nextafter(misses[steps[steps <= len(misses)] - 1], np.inf)))
    places = len(cuts) - np.searchsorted(cuts, gains.scores, "right")
    images = np.arange(count)
    units = np.concatenate([np.tile(gains.images, 3), images, images])
    bins = np.concatenate([*(places + at * len(cuts) for at in range(3)), np.repeat([0, 1], count) + 3 * len(cuts)])
    amounts = np.concatenate([gains.hits, gains.overlaps, 1 - gains.hits, np.diff(offsets), np.ones(count)])
    kept = np.flatnonzero(amounts)

    def figures(sums: NumpyArray) -> Figures:
        hits, overlaps, false = (part.cumsum(axis=1) for part in np.hsplit(sums[:, :-2], 3))
        found = {}
        for budget in budgets:
            is_within = false <= budget * sums[:, -1:] / count + 1e-6
            for metric, gained in ((RECALL, hits), (CONTINUOUS, overlaps)):
                found[metric.named(budget=budget)] = (gained * is_within).max(axis=1) / sums[:, -2]
        return found

    tally = Tally(units[kept], units[kept], bins[kept], 3 * len(cuts) + 2, amounts[kept])
    add_intervals(run, BY_IMAGE, resample(run.context, tally, figures), images)
