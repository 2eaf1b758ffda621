"""Intervals and distributions for all pairs, from the highest impostor scores and a sample of the rest."""

from dataclasses import replace

import numpy as np

from ...engine.intervals import BY_SUBJECT, add_intervals, verification_draws
from ...engine.pair_analysis import add_distributions, add_identity_angles
from ...engine.parts import Arrays
from ...engine.run import Run
from ...metrics.trials import Scored, thinned


def analyse_parts(run: Run, parts: list[Arrays], failed_score: float) -> None:
    first = parts[0]
    genuine = Scored.each(first["genuine"], first["genuine_people"])
    impostor = _impostors(parts, run.counts["impostor"], failed_score)
    add_intervals(run, BY_SUBJECT, verification_draws(run, genuine, impostor), genuine.first)
    if run.analyse:
        add_distributions(run, genuine, impostor, cosines=not run.settings.get("distance"))
        add_identity_angles(run, first["within_class"], first["between_class"])


def _impostors(parts: list[Arrays], total: int, failed_score: float) -> Scored:
    first = parts[0]
    scores, people = (np.concatenate([part[key] for part in parts], axis=-1) for key in ("highest", "tail_people"))
    # Ties at the end of the tail were kept by chance, so they are left to the sample.
    depth = int(first["tail_depth"])
    floor = failed_score if depth > len(scores) else np.partition(scores, -depth)[-depth]
    order = np.lexsort((people[1], people[0], -scores))[: np.count_nonzero(scores > floor)]
    places, amounts = thinned(scores[order], np.ones(len(order), bool))
    tail = Scored(scores[order[places]], people[0, order[places]], people[1, order[places]], amounts)
    low = first["sample_scores"] <= floor
    if not low.any():
        return tail
    rest = Scored.each(first["sample_scores"][low], *first["sample_people"][:, low])
    stood_for = (rest.amounts * np.float32(total - len(order))).astype(np.float64)
    return Scored.joined(tail, replace(rest, amounts=stood_for / low.sum()))
