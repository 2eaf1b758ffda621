"""What a report adds for scored pairs: intervals, distributions, the worst pairs and the identities' angles."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..metrics.angles import degrees
from ..metrics.bootstrap import mean_draws
from ..metrics.trials import Scored, histogram, lowest_places, rates_by_threshold, thinned
from ..result import WORST_LISTED, ListedError
from .decision_analysis import analyse_cells, analyse_thresholds
from .families.groups import Splits
from .intervals import BY_PAIR, BY_SUBJECT, add_intervals, verification_draws
from .run import Analysis, Run

HISTOGRAM_BINS = 100
_TRUSTED_EER = 0.1  # only a model that separates the classes well can tell a wrong label from its own error


class ListedPairs(NamedTuple):
    """Both functions take places in the list. `subjects` gives each side's, as numbers."""

    scores: NumpyArray
    genuine: NumpyArray
    subjects: Callable[[NumpyArray], Sequence[NumpyArray]] | None
    describe: Callable[[NumpyArray], list[ListedError]]
    cosines: bool = True
    correct: NumpyArray | None = None  # under cross-validation
    splits: Splits = ()

    @property
    def method(self) -> str:
        return BY_SUBJECT if self.subjects else BY_PAIR

    def sides(self, places: NumpyArray) -> Sequence[NumpyArray]:
        return self.subjects(places) if self.subjects else (places, places)


def analyse_listed_pairs(run: Run, pairs: ListedPairs, analysis: Analysis, method: str | None = None) -> None:
    mates = np.flatnonzero(pairs.genuine)
    others, amounts = thinned(pairs.scores, ~pairs.genuine)
    genuine = Scored.each(pairs.scores[mates], *pairs.sides(mates))
    impostor = replace(Scored.each(pairs.scores[others], *pairs.sides(others)), amounts=amounts)
    draws = verification_draws(run, genuine, impostor)
    if pairs.correct is not None:
        first, second = pairs.sides(np.arange(len(pairs.scores)))
        draws["accuracy"] = -mean_draws(run.context, first, second, [~pairs.correct])[0]
    add_intervals(run, method or pairs.method, draws, genuine.first)
    analyse_thresholds(run, genuine, impostor, knows_people=(method or pairs.method) == BY_SUBJECT)
    for cells, sides in pairs.splits:
        analyse_cells(run, cells, (genuine, sides.take(mates)), (impostor, sides.take(others)))
    if analysis is Analysis.WHOLE:
        highest = others[np.lexsort((others, -impostor.scores))[:WORST_LISTED]]
        lowest = mates[lowest_places(genuine.scores, WORST_LISTED)]
        _list_worst(run, pairs, highest, lowest)
        add_distributions(run, genuine, impostor, pairs.cosines)


def _list_worst(run: Run, pairs: ListedPairs, highest: NumpyArray, lowest: NumpyArray) -> None:
    places = np.concatenate([highest, lowest])  # together, since naming them may take a pass over the file
    listed = pairs.describe(places)
    for pair, score in zip(listed, pairs.scores[places].tolist(), strict=True):
        pair["score"] = score
    run.worst["impostor"] = listed[: len(highest)]
    run.worst["genuine"] = listed[len(highest) :]


def add_distributions(run: Run, genuine: Scored, impostor: Scored, cosines: bool) -> None:
    """Also marks those of the worst pairs that score as the other class usually does."""
    rates = run.curves["rates"] = rates_by_threshold(genuine, impostor)
    grid = rates["threshold"]
    edges = np.linspace(grid[0], grid[-1], HISTOGRAM_BINS + 1)
    run.curves["distribution"] = histogram(edges, genuine.scores, impostor.scores, impostor.amounts)
    if cosines:
        angles = degrees(genuine.scores), degrees(impostor.scores)
        run.curves["angle_distribution"] = histogram(np.arange(181.0), *angles, impostor.amounts)
    if "roc" not in run.curves:
        run.curves["sampled_roc"] = {"threshold": grid[::-1], "far": rates["far"][::-1], "tar": 1 - rates["frr"][::-1]}
    is_trusted = np.maximum(rates["far"], rates["frr"]).min() < _TRUSTED_EER
    usual_mate = np.median(genuine.scores)
    usual_other = grid[np.argmax(rates["far"] <= 0.25)]
    for pair in run.worst["impostor"]:
        pair["suspect_label"] = bool(is_trusted and pair["score"] >= usual_mate)
    for pair in run.worst["genuine"]:
        pair["suspect_label"] = bool(is_trusted and pair["score"] < usual_other)


def add_identity_angles(run: Run, within: NumpyArray, between: NumpyArray) -> None:
    kinds = {kind: angles for kind, angles in (("within_class", within), ("between_class", between)) if len(angles)}
    table = {"kind": np.array(list(kinds), str), "count": np.array([len(one) for one in kinds.values()])}
    for summary in ("mean", "std", "min", "max"):
        table[summary] = np.array([getattr(angles, summary)() for angles in kinds.values()])
    run.curves["identity_angles"] = table
