"""Ranks and open-set rates of 1:N search."""

from collections.abc import Sequence

import numpy as np

from ...arrays import NumpyArray
from ...result import Result
from ..metric import Metric
from ..plots import Axis, Panel, Plot, rising_steps
from ..run import Run
from .verification import CHANCE_NOTE

RANKS = (1, 5, 10)
CMC_RANKS = 100
FPIR_HELP = "The target FPIRs, as fractions."
FPIRS = (1e-4, 1e-3, 1e-2, 1e-1)
FPIR_GRID = tuple(10.0 ** ((step - 100) / 25) for step in range(101))
TERMS = {
    "rank": "the share of the searches for known people that find the person among so many best matches",
    "FPIR": "the share of the searches for strangers that return a match",
    "TPIR": "the share of the searches for known people that return the right one",
}

RANK = Metric("rank_{rank:d}", "Rank {rank}", better="higher", headline=True, trials=("mated_probes",))
TPIR = Metric(
    "tpir_at_fpir_{fpir:rate}", "TPIR at FPIR {fpir}", better="higher", headline=True, trials=("mated_probes",)
)
TPIR_THRESHOLD = Metric("threshold_at_fpir_{fpir:rate}", "Threshold at FPIR {fpir}", "score")


def rank_metrics(rates: NumpyArray, wanted: Sequence[int] = RANKS) -> dict[str, float]:
    """`rates` has the share of the mates that are found within each rank."""
    return {RANK.named(rank=rank): float(rates[rank - 1]) for rank in wanted}


def record_cmc(run: Run, rates: NumpyArray, wanted: Sequence[int] = RANKS) -> None:
    run.metrics |= rank_metrics(rates, wanted)
    run.curves["cmc"] = {"rank": np.arange(1, CMC_RANKS + 1), "rate": rates}


def note_chance(run: Run, rank_1: float, candidates: int, lucky_ranks: int = 3) -> None:
    if rank_1 < min(0.5, lucky_ranks / candidates):
        run.note(CHANCE_NOTE)


def _cmc_panels(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    curves = [(one.curves["cmc"]["rank"], one.curves["cmc"]["rate"]) for one in results]
    return rising_steps(Axis("Rank", "log", ticks=(1, 2, 5, 10, 20, 50, 100)), "Share of mates found", curves, labels)


def _tpir_panels(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    x = Axis("False positive identification rate", "log")
    return rising_steps(x, "True positive identification rate", list(map(_resolved_tpirs, results)), labels)


def _resolved_tpirs(result: Result) -> tuple[NumpyArray, NumpyArray]:
    """Returns the curve from the lowest FPIR that the data resolves."""
    curve = result.curves["tpir"]
    counts = result.counts
    tpirs = curve["published_tpir" if "published_tpir" in curve else "tpir"]
    if "probes" not in counts:  # a curve that another tool saved
        return curve["fpir"], tpirs
    mated = max(count for name, count in counts.items() if name.endswith("mated_probes"))
    kept = curve["fpir"] >= min(1 / max(counts["probes"] - mated, 1), 0.1)
    return curve["fpir"][kept], tpirs[kept]


CMC_PLOT = Plot("cmc", "CMC: mates found within each rank", panels=_cmc_panels)
TPIR_PLOT = Plot("tpir", "Open-set identification, from the lowest FPIR that the data resolves", panels=_tpir_panels)
