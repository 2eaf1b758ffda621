"""From the shards' arrays to the figures."""

import numpy as np

from ...engine.copies import note_copies
from ...engine.distances import restore_distances
from ...engine.families import ranks
from ...engine.parts import Arrays
from ...engine.run import Run
from ...engine.source import count_failures
from ...metrics.identification import Searches
from ...metrics.rates import rate_name
from ...metrics.search import FARTHEST
from ...result import WORST_LISTED
from .figures import RANKS


def finish(run: Run, parts: list[Arrays]) -> None:
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    mated = columns["mated"]
    floor = -FARTHEST if run.settings.get("distance") else -2
    searches = Searches(mated, columns["mate_scores"], columns["ahead"], columns["best_impostor"], floor)
    ranks.record_cmc(run, searches.cmc(ranks.CMC_RANKS) / run.counts["mated_probes"], RANKS)
    run.metrics["map"] = float(columns["ap"][mated].mean())
    if _is_tinyface(run):
        run.metrics["published_map"] = float(columns["trapezoid_ap"][mated].mean())
    if not mated.all():
        _measure_open_set(run, searches)
    ranks.note_chance(run, run.metrics["rank_1"], run.counts["identities"] + run.counts.get("distractors", 0))
    note_copies(run)
    if run.settings["analysis"]:
        _add_intervals(run, searches, columns)
    if run.analyse:
        _list_worst(run, columns)
    count_failures(run, run.counts.get("failures_to_acquire", 0))
    restore_distances(run)


def _is_tinyface(run: Run) -> bool:
    """Parts of 0.1.0 have only the data set's name."""
    looks_so = run.settings["dataset"] == "TinyFace" and "gallery_labels" in run.found_inputs
    return bool(run.settings.get("tinyface", looks_so))


def _measure_open_set(run: Run, searches: Searches) -> None:
    fpirs = run.settings["fpir"]
    for name, values in searches.tpir(fpirs).items():
        for rate, value in zip(fpirs, values, strict=True):
            run.metrics[f"{name}_at_fpir_{rate_name(rate)}"] = float(value)
    run.curves["tpir"] = {"fpir": np.array(ranks.FPIR_GRID)} | searches.tpir(ranks.FPIR_GRID)
    run.check_resolution("fpir", int(np.count_nonzero(~searches.mated)))


def _add_intervals(run: Run, searches: Searches, columns: Arrays) -> None:
    from ...engine.intervals import BY_SUBJECT, add_intervals, rank_draws, tpir_draws
    from ...metrics.bootstrap import mean_draws

    mated = searches.mated
    people = columns["people"][mated]
    draws = rank_draws(run.context, searches.ahead[mated], people, RANKS)
    precisions = [columns["ap"][mated], columns["trapezoid_ap"][mated]]
    draws["map"], draws["published_map"] = mean_draws(run.context, people, people, precisions)
    draws |= tpir_draws(run.context, searches, columns["people"], run.settings["fpir"])
    add_intervals(run, BY_SUBJECT, draws, people)


def _list_worst(run: Run, columns: Arrays) -> None:
    for kind, sign in (("impostor", -1), ("genuine", 1)):
        names = columns[f"{kind}_names"].tolist()
        scores = columns[f"{kind}_scores"]
        order = np.argsort(sign * scores, kind="stable")[:WORST_LISTED]
        run.worst[kind] = [{"first": names[at][0], "second": names[at][1], "score": float(scores[at])} for at in order]
