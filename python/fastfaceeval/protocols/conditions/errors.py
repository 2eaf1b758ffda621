"""The errors at one threshold, for the clean pairs and at each step."""

from collections.abc import Mapping

import numpy as np

from ...arrays import NumpyArray
from ...engine.intervals import add_intervals
from ...engine.run import Run
from ...metrics.bootstrap import Draws, mean_draws
from ..pairs.listed import ScoredList
from .figures import FAR, FRR, MEAN_FRR
from .steps import Step


def measure_errors(
    run: Run, clean: ScoredList, places: NumpyArray, threshold: float, degraded: Mapping[Step, NumpyArray]
) -> None:
    """`degraded` has the scores of the pairs at these `places` in the list."""
    genuine = clean.pairs.genuine[places]
    run.metrics["threshold"] = threshold
    run.counts |= {"genuine": int(genuine.sum()), "impostor": int((~genuine).sum())}
    run.fingerprint(labels=clean.pairs.genuine, images=clean.pairs.images or clean.pairs.marks, kept=places)
    accepted = np.array([clean.scores[places], *degraded.values()]) >= np.float64(threshold)
    rejects = dict(zip(["frr", *(FRR.named(**_named(step)) for step in degraded)], ~accepted[:, genuine], strict=True))
    accepts = dict(zip(["far", *(FAR.named(**_named(step)) for step in degraded)], accepted[:, ~genuine], strict=True))
    conditions = np.array([step.condition for step in degraded])
    for name in dict.fromkeys(conditions.tolist()):
        rejects[MEAN_FRR.named(condition=name)] = 1 - accepted[1:][conditions == name][:, genuine].mean(axis=0)
    run.metrics |= {name: float(errors.mean()) for name, errors in (rejects | accepts).items()}

    false_rejects = np.count_nonzero(~accepted[1:, genuine], axis=1)
    false_accepts = np.count_nonzero(accepted[1:, ~genuine], axis=1)
    run.curves["conditions"] = {
        "condition": conditions,
        "step": np.array([step.amount for step in degraded]),
        "frr": false_rejects / run.counts["genuine"],
        "far": false_accepts / run.counts["impostor"],
        "false_rejects": false_rejects,
        "false_accepts": false_accepts,
    }
    if run.analysis(len(places)):
        method, first, second = clean.people(places)
        draws: Draws = {}
        for kind, errors in ((genuine, rejects), (~genuine, accepts)):
            draws |= zip(errors, mean_draws(run.context, first[kind], second[kind], list(errors.values())), strict=True)
        add_intervals(run, method, draws, first[genuine])


def _named(step: Step) -> dict[str, object]:
    return {"condition": step.condition, "step": step.amount}
