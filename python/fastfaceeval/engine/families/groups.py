"""Error rates by group, at one threshold that all share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from ...arrays import NumpyArray
from ...errors import InputError, spell
from ...metrics.fairness import cells, fairness_metrics
from ...metrics.rates import allowed_errors, checked_rates, usual_far
from ...result import Curve
from ..options import Data, option
from ..protocol import Protocol
from ..run import Run

if TYPE_CHECKING:
    from ...io.groups import GroupList


class WithGroups(Protocol):
    """For a protocol that can give its error rates by group."""

    groups: Data | None = option("Lines of an image or subject and its group.", default=None, role="input")
    group_far: float | None = option(
        "Without a threshold, compare the groups at this FAR; by default, 1e-3.", default=None, metavar="RATE"
    )

    def refuse_far_without_groups(self) -> None:
        if self.groups is None and self.group_far is not None:
            raise InputError(f"{spell('group_far')} needs {spell('groups')}")

    def shared_far(self, has_threshold: bool, impostors: int) -> float | None:
        """Returns the FAR that fixes the groups' threshold, unless one is given."""
        if has_threshold:
            if self.group_far is not None:
                raise InputError(f"give either a threshold or {spell('group_far')}")
            return None
        if self.group_far is None:
            return usual_far(impostors)
        if (rate := checked_rates([self.group_far], spell("group_far"))[0]) == 1:
            raise InputError(f"{spell('group_far')} must be below 1")
        return rate


def read_groups(run: Run) -> "GroupList | None":
    if (given := run.optional_input("groups")) is None:
        return None
    from ...io.groups import load_groups

    return load_groups(given)


class GroupCounts(NamedTuple):
    """Symmetric matrices, with a row and a column for each group."""

    genuine: NumpyArray
    false_rejects: NumpyArray
    impostor: NumpyArray
    false_accepts: NumpyArray


class Sides(NamedTuple):
    """The group or bin of each side of some pairs."""

    first: NumpyArray
    second: NumpyArray

    def take(self, places: NumpyArray) -> "Sides":
        return Sides(self.first[places], self.second[places])


class Cells(NamedTuple):
    """The sets of pairs that have error rates of their own, named `far_` or `frr_` and an ending.

    A pair's cell is `numbers[first, second]`, or -1 for none. `genuine` and `impostor` count each cell's pairs.
    """

    threshold: float
    numbers: NumpyArray
    endings: list[str]
    genuine: NumpyArray
    impostor: NumpyArray


Splits: TypeAlias = Sequence[tuple[Cells, Sides]]
"""Each way in which listed pairs are divided: by group, and by bin."""


def count_listed(count: int, sides: Sides, genuine: NumpyArray, accepted: NumpyArray) -> GroupCounts:
    kinds = genuine, genuine & ~accepted, ~genuine, ~genuine & accepted
    return GroupCounts(*(cells(*sides.take(kind), count) for kind in kinds))


def add_groups(run: Run, groups: list[str], counts: GroupCounts, threshold: float, far: float | None) -> Cells:
    names = np.array(groups, str)
    table = run.curves["groups"] = _within_groups(names, counts)
    run.settings["group_far"] = far
    run.metrics["group_threshold"] = float(threshold)
    for column in ("far", "frr", "false_accepts", "false_rejects"):
        for name, value in zip(groups, table[column].tolist(), strict=True):
            run.metrics[f"{column}_group_{name}"] = value
    _summarise(run, table)
    if mixed := int(np.triu(counts.genuine, 1).sum()):
        run.note(f"{mixed:,} genuine pairs join two groups, and are in no group's FRR.")
    if far and not allowed_errors(far, run.counts["impostor"]):
        run.note(f"The groups' FAR of {far:g} allows no false accept in this data.")
    if np.triu(counts.impostor, 1).any():
        run.curves["cross_group"] = _between_groups(names, counts)
    numbers = np.diag(np.arange(1, len(groups) + 1, dtype=np.int16)) - 1
    return Cells(threshold, numbers, [f"group_{name}" for name in groups], table["genuine"], table["impostor"])


def shares(errors: NumpyArray, trials: NumpyArray) -> NumpyArray:
    with np.errstate(invalid="ignore"):
        return np.asarray(errors / trials)


def _within_groups(names: NumpyArray, counts: GroupCounts) -> Curve:
    genuine, false_rejects, impostor, false_accepts = map(np.diag, counts)
    return {
        "group": names,
        "genuine": genuine,
        "impostor": impostor,
        "false_rejects": false_rejects,
        "false_accepts": false_accepts,
        "frr": shares(false_rejects, genuine),
        "far": shares(false_accepts, impostor),
    }


def _between_groups(names: NumpyArray, counts: GroupCounts) -> Curve:
    return {
        "first": np.repeat(names, len(names)),
        "second": np.tile(names, len(names)),
        "impostor": counts.impostor.ravel(),
        "false_accepts": counts.false_accepts.ravel(),
        "far": shares(counts.false_accepts, counts.impostor).ravel(),
    }


def _summarise(run: Run, table: Curve) -> None:
    whole = (table["genuine"] > 0) & (table["impostor"] > 0)
    if not whole.all():
        run.note(
            "These groups lack genuine or impostor pairs of their own, and are left out of the summaries: "
            f"{', '.join(table['group'][~whole])}."
        )
    if whole.sum() < 2:
        run.note("Fewer than two groups have both kinds of pair, so there is nothing to summarise.")
        return
    errors = shares(table["false_accepts"] + table["false_rejects"], table["genuine"] + table["impostor"])
    run.metrics |= fairness_metrics(table["far"][whole], table["frr"][whole], errors[whole])
    if (flawless := whole & ((table["false_accepts"] == 0) | (table["false_rejects"] == 0))).any():
        run.note(
            "These groups have no false accepts or no false rejects, so a ratio to their rate is "
            f"undefined: {', '.join(table['group'][flawless])}."
        )
