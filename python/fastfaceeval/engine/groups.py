"""Error rates by group, at one threshold that all share."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from ..metrics.fairness import cells, fairness_metrics
from ..metrics.rates import allowed_errors, checked_rates
from ..result import Result


class GroupCounts(NamedTuple):
    """Symmetric matrices, with a row and a column for each group."""

    genuine: NumpyArray
    false_rejects: NumpyArray
    impostor: NumpyArray
    false_accepts: NumpyArray


def shared_far(group_far: float | None, threshold_given: bool, impostors: int) -> float | None:
    """The FAR that fixes the threshold: by default the lowest of 1e-3, 1e-2 and 1e-1 that the data resolves."""
    if threshold_given:
        if group_far is not None:
            raise InputError("give either a threshold or group_far")
        return None
    if group_far is None:
        return next((rate for rate in (1e-3, 1e-2) if allowed_errors(rate, impostors)), 0.1)
    if (rate := checked_rates([group_far], "group_far")[0]) == 1:
        raise InputError("group_far must be below 1")
    return rate


def count_listed(
    count: int, first: NumpyArray, second: NumpyArray, genuine: NumpyArray, accepted: NumpyArray
) -> GroupCounts:
    kinds = genuine, genuine & ~accepted, ~genuine, ~genuine & accepted
    return GroupCounts(*(cells(first[kind], second[kind], count) for kind in kinds))


def with_groups(result: Result, groups: list[str], counts: GroupCounts, threshold: float, far: float | None) -> Result:
    names = np.array(groups, str)
    genuine, false_rejects, impostor, false_accepts = map(np.diag, counts)
    with np.errstate(invalid="ignore"):
        fars = false_accepts / impostor
        frrs = false_rejects / genuine
        cross = counts.false_accepts / counts.impostor
    table = {
        "group": names,
        "genuine": genuine,
        "impostor": impostor,
        "false_rejects": false_rejects,
        "false_accepts": false_accepts,
    }
    table |= {"frr": frrs, "far": fars}
    metrics = {"group_threshold": float(threshold)}
    for column in ("far", "frr", "false_accepts", "false_rejects"):
        metrics |= {
            f"{column}_group_{name}": value for name, value in zip(names.tolist(), table[column].tolist(), strict=True)
        }

    whole = (genuine > 0) & (impostor > 0)
    notes = []
    if not whole.all():
        notes.append(
            "These groups lack genuine or impostor pairs of their own, and are left out of the summaries: "
            f"{', '.join(names[~whole])}."
        )
    if whole.sum() < 2:
        notes.append("Fewer than two groups have both kinds of pair, so there is nothing to summarise.")
    else:
        metrics |= fairness_metrics(
            fars[whole], frrs[whole], (false_accepts + false_rejects)[whole] / (genuine + impostor)[whole]
        )
        if (flawless := whole & ((false_accepts == 0) | (false_rejects == 0))).any():
            notes.append(
                "These groups have no false accepts or no false rejects, so a ratio to their rate is "
                f"undefined: {', '.join(names[flawless])}."
            )
    if mixed := int(np.triu(counts.genuine, 1).sum()):
        notes.append(f"{mixed:,} genuine pairs join two groups, and are in no group's FRR.")
    if far and not allowed_errors(far, result.counts["impostor"]):
        notes.append(f"The groups' FAR of {far:g} allows no false accept in this data.")

    curves = {"groups": table}
    if np.triu(counts.impostor, 1).any():
        curves["cross_group"] = {"first": np.repeat(names, len(names)), "second": np.tile(names, len(names))}
        curves["cross_group"] |= {
            "impostor": counts.impostor.ravel(),
            "false_accepts": counts.false_accepts.ravel(),
            "far": cross.ravel(),
        }
    return replace(
        result,
        metrics=result.metrics | metrics,
        settings=result.settings | {"group_far": far},
        curves=result.curves | curves,
        notes=(*result.notes, *notes),
    )
