"""The metrics, table and verdict of a check of the preprocessing."""

import math

from ...engine.declaration import Declaration
from ...engine.metric import Metric
from ...engine.tables import Block, Table, percent, records_of
from ...result import Result

CLEAR_LEAD = 1.02  # in d'; less is within the noise of a few hundred pairs
WORKING_EER = 0.25


class CheckFigures(Declaration):
    metrics = (
        Metric("d_prime", "d' of the current setting", "number", "higher"),
        Metric("eer", "EER of the current setting", better="lower"),
        Metric("mean_impostor_cosine", "Mean impostor cosine of the current setting", "number"),
        Metric("best_d_prime", "d' of the best setting", "number", "higher"),
    )

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        return [_candidates(result), _verdict(result)]

    @classmethod
    def lead(cls, result: Result) -> list[Block]:
        return [_verdict(result), _candidates(result)]

    @classmethod
    def listed_curves(cls, result: Result) -> dict[str, str]:
        return {"candidates": "Candidates"}


def _candidates(result: Result) -> Table:
    rows = [["", "d'", "EER %", "mean impostor cosine"]]
    for one in records_of(result.curves["candidates"]):
        setting = f"{one['colour'].upper()}, {one['scaling']}"
        if one["current"]:
            setting += " (current)"
        if math.isfinite(one["eer"]):
            rows.append([setting, f"{one['d_prime']:.2f}", percent(one["eer"]), f"{one['mean_impostor_cosine']:.3f}"])
        else:
            rows.append([setting, "not finite", "", ""])
    return Table(f"Preprocessing on {result.counts['pairs']:,} pairs, best first", rows)


def _verdict(result: Result) -> str:
    candidates = result.curves["candidates"]
    if not candidates["eer"][0] < WORKING_EER:
        return "No setting works well. Look at the contact sheet: are the faces aligned? Are the weights loaded?"
    if result.metrics["d_prime"] * CLEAR_LEAD >= result.metrics["best_d_prime"]:
        return "No setting is clearly better than the current one."
    return f"Better than the current setting: {candidates['options'][0]}"
