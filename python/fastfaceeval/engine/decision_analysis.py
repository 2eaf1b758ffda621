"""What a report adds to the choice of a threshold: its interval, and how it holds for other people."""

import math

import numpy as np

from ..arrays import NumpyArray
from ..metrics.bootstrap import mean_draws
from ..metrics.generalisation import SPLITS, PeoplesScores, cell_draws, held_out_fars, threshold_draws
from ..metrics.rates import allowed_errors
from ..metrics.trials import Scored
from ..result import is_resolved
from .families import decisions, verification
from .families.groups import Cells, Sides
from .intervals import add_bounds
from .run import Run

_UNLUCKY_SPLITS = 0.05
_FEWEST_TO_HALVE = 20  # false accepts; a half has a quarter of them, and its FAR runs high by about one


def analyse_thresholds(run: Run, genuine: Scored, impostor: Scored, knows_people: bool) -> None:
    targets = {verification.THRESHOLD.named(far=rate): rate for rate in run.settings["far"] if 0 < rate < 1}
    targets = {name: rate for name, rate in targets.items() if is_resolved(name, run.unresolved)}
    add_bounds(run, threshold_draws(run.context, impostor, targets))
    if knows_people:
        people, tars = average_over_people(run, PeoplesScores.of(genuine))
        missed = mean_draws(run.context, people, people, [1 - shares for shares in tars.values()])
        add_bounds(run, {name: -draws for name, draws in zip(tars, missed, strict=True)})
        _hold_out_people(run, impostor, list(targets.values()))


def average_over_people(run: Run, genuine: PeoplesScores) -> tuple[NumpyArray, dict[str, NumpyArray]]:
    """Returns the people, and each one's own TARs under the names of their means."""
    fars = run.settings["far"]
    names = {verification.TAR_OVER_PEOPLE.named(far=rate): verification.THRESHOLD.named(far=rate) for rate in fars}
    if "threshold" in run.metrics:
        names[decisions.TAR_OVER_PEOPLE.name] = "threshold"
    people, tars = genuine.tars([run.metrics[threshold] for threshold in names.values()])
    run.counts["people_with_genuine_pairs"] = len(people)
    named = dict(zip(names, tars, strict=True))
    run.metrics |= {name: math.fsum(shares) / len(shares) for name, shares in named.items()}
    return people, named


def _hold_out_people(run: Run, impostor: Scored, targets: list[float]) -> None:
    targets = [rate for rate in targets if allowed_errors(rate, run.counts["impostor"]) >= _FEWEST_TO_HALVE]
    if not targets:
        return
    fars = held_out_fars(impostor, targets)
    if len(fars) < SPLITS:  # there are too few people to halve
        return
    for target, found in zip(targets, fars.T, strict=True):
        run.metrics[verification.HELD_OUT_FAR.named(far=target)] = float(found.mean())
        run.metrics[verification.HIGH_HELD_OUT_FAR.named(far=target)] = float(np.quantile(found, 1 - _UNLUCKY_SPLITS))


def analyse_cells(run: Run, cells: Cells, genuine: tuple[Scored, Sides], impostor: tuple[Scored, Sides]) -> None:
    """Gives the error rates of groups or bins their intervals, at the threshold as it is."""
    for rate, (pairs, sides), counts in (("frr", genuine, cells.genuine), ("far", impostor, cells.impostor)):
        accepted = pairs.scores >= np.float64(cells.threshold)
        names = [f"{rate}_{ending}" for ending in cells.endings]
        is_error = accepted if rate == "far" else ~accepted
        draws = cell_draws(run.context, pairs, cells.numbers[sides], is_error, names)
        add_bounds(run, draws, dict(zip(names, counts.tolist(), strict=True)))
