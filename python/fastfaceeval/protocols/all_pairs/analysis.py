"""Intervals and distributions for all pairs, from the highest impostor scores and a sample of the rest."""

from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray
from ...engine.decision_analysis import analyse_cells, analyse_thresholds
from ...engine.families.groups import Cells, Sides
from ...engine.intervals import BY_SUBJECT, add_intervals, verification_draws
from ...engine.pair_analysis import add_distributions, add_identity_angles
from ...engine.parts import Arrays
from ...engine.run import Run
from ...metrics.trials import Scored, thinned


def analyse_parts(run: Run, parts: list[Arrays], failed_score: float, cells: Cells | None) -> None:
    first = parts[0]
    genuine = Scored.each(first["genuine"], first["genuine_people"])
    chosen = _choose_impostors(parts, run.counts["impostor"], failed_score)
    scores = chosen.column(parts, "highest", "sample_scores")
    people = chosen.column(parts, "tail_people", "sample_people")
    impostor = Scored(scores, people[0], people[1], chosen.amounts)
    add_intervals(run, BY_SUBJECT, verification_draws(run, genuine, impostor), genuine.first)
    analyse_thresholds(run, genuine, impostor, knows_people=True)
    if cells and "sample_groups" in first:  # the parts of 0.1.0 lack them
        sides = Sides(*chosen.column(parts, "tail_groups", "sample_groups"))
        analyse_cells(run, cells, (genuine, Sides(*first["genuine_groups"])), (impostor, sides))
    if run.analyse:
        add_distributions(run, genuine, impostor, cosines=not run.settings.get("distance"))
        add_identity_angles(run, first["within_class"], first["between_class"])


class _Chosen(NamedTuple):
    """The places of some impostor pairs in the parts' joined tails and in the sample, and what each stands for."""

    in_tail: NumpyArray
    in_sample: NumpyArray
    amounts: NumpyArray

    def column(self, parts: list[Arrays], tail_key: str, sample_key: str) -> NumpyArray:
        tail = _joined(parts, tail_key)[..., self.in_tail]
        return np.concatenate([tail, parts[0][sample_key][..., self.in_sample]], axis=-1)


def _joined(parts: list[Arrays], key: str) -> NumpyArray:
    return np.concatenate([part[key] for part in parts], axis=-1)


def _choose_impostors(parts: list[Arrays], total: int, failed_score: float) -> _Chosen:
    scores = _joined(parts, "highest")
    people = _joined(parts, "tail_people")
    # Ties at the end of the tail were kept by chance, so they are left to the sample.
    depth = int(parts[0]["tail_depth"])
    floor = failed_score if depth > len(scores) else np.partition(scores, -depth)[-depth]
    order = np.lexsort((people[1], people[0], -scores))[: np.count_nonzero(scores > floor)]
    places, amounts = thinned(scores[order], np.ones(len(order), bool))
    low = np.flatnonzero(parts[0]["sample_scores"] <= floor)
    stood_for = np.full(len(low), float(np.float32(total - len(order))) / max(len(low), 1))
    return _Chosen(order[places], low, np.concatenate([amounts, stood_for]))
