"""Error rates by a number or category of the images, for each two bins that a pair can join."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import NumpyArray
from ...errors import InputError, spell
from ..options import Data, option
from ..protocol import Protocol
from ..run import Run
from .breakdown_figures import cell_name
from .groups import Cells, GroupCounts, Sides, count_listed, shares
from .verdict import decision_of

if TYPE_CHECKING:
    from ...io.attributes import Attribute

MOST_EDGES = 19


class WithBreakdown(Protocol):
    """For a protocol that has target FARs, and can break its errors down."""

    by: Data | None = option(
        "Break the errors down by this file's number or category for each image, such as its pose.",
        default=None,
        role="input",
    )
    bins: Sequence[float] | None = option(
        "The edges between the bins of those numbers; by default, their quartiles.",
        default=None,
        needs="by",
        metavar="EDGE",
    )

    def check(self) -> None:
        if self.bins is not None:
            ascend = all(low < high for low, high in pairwise([-math.inf, *self.bins, math.inf]))
            if not ascend or not 1 <= len(self.bins) <= MOST_EDGES:
                raise InputError(f"{spell('bins')} must be 1 to {MOST_EDGES} finite numbers, each above the last")

    def read_attribute(self, run: Run) -> "Attribute | None":
        if self.by is None:
            return None
        if min(run.settings["far"], default=1) == 1:
            raise InputError(f"{spell('by')} needs a target FAR below 1")
        from ...io.attributes import load_attribute

        return load_attribute(run.input("by"))


def leading_threshold(run: Run) -> float:
    decision = decision_of(run)
    assert decision
    return decision.threshold


def break_down_listed(run: Run, bins: list[str], sides: Sides, genuine: NumpyArray, scores: NumpyArray) -> Cells:
    accepted = scores >= np.float64(leading_threshold(run))
    return add_breakdown(run, bins, count_listed(len(bins), sides, genuine, accepted))


def add_breakdown(run: Run, bins: list[str], counts: GroupCounts) -> Cells:
    first, second = np.triu_indices(len(bins))
    names = np.array(bins, str)
    table = {"first": names[first], "second": names[second]}
    table |= {column: matrix[first, second] for column, matrix in counts._asdict().items()}
    table["frr"] = shares(table["false_rejects"], table["genuine"])
    table["far"] = shares(table["false_accepts"], table["impostor"])
    run.curves["breakdown"] = table
    endings = [f"by_{cell_name(bins[one], bins[other])}" for one, other in zip(first, second, strict=True)]
    if len(set(endings)) < len(endings):
        raise InputError(f"{spell('by')}: some categories differ only in blanks and underscores; spell them alike")
    for column in ("frr", "far", "false_rejects", "false_accepts"):
        run.metrics |= {f"{column}_{end}": value for end, value in zip(endings, table[column].tolist(), strict=True)}
    if empty := names[(counts.genuine + counts.impostor).sum(axis=1) == 0].tolist():
        run.note(f"No pair has an image in these bins: {', '.join(empty)}.")
    numbers = np.empty((len(bins), len(bins)), np.int16)
    numbers[first, second] = numbers[second, first] = np.arange(len(first))
    return Cells(leading_threshold(run), numbers, endings, table["genuine"], table["impostor"])
