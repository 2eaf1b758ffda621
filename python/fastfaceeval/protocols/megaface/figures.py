"""The metrics and tables of MegaFace."""

from dataclasses import replace

from ...engine.declaration import Declaration
from ...engine.families import ranks, verdict, verification
from ...engine.metric import Metric
from ...engine.tables import Block, Table, percent
from ...metrics.rates import allowed_errors, rate_name
from ...result import Result

RANK_AMONG = Metric("rank_{rank:d}_among_{size:d}", "Rank {rank} among {size} distractors", better="higher")
TAR_AMONG = Metric("tar_at_far_{far:rate}_among_{size:d}", "TAR at FAR {far} among {size} distractors", better="higher")


class MegaFaceFigures(Declaration):
    # One probe decides many trials at once, so the probes set a rank's resolution.
    metrics = (*verification.AT_EACH_FAR, replace(ranks.RANK, trials=("probes",)), RANK_AMONG, TAR_AMONG)
    plots = (ranks.CMC_PLOT,)
    terms = verification.TERMS | ranks.TERMS
    defining_settings = ("missing",)
    scores_from_kernels = True

    @classmethod
    def opening(cls, result: Result) -> list[str]:
        return verdict.sentences(result)

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        return [verification.table(result), _by_distractors(result)]


def _by_distractors(result: Result) -> Table:
    fars = result.settings["far"]
    counts = result.counts
    rows = [["Distractors", *(f"rank {rank}" for rank in ranks.RANKS), *(f"TAR at {rate_name(far)}" for far in fars)]]
    for size in result.settings["sizes"]:
        row = [f"{size:,}", *(percent(result.metrics[RANK_AMONG.named(rank=rank, size=size)]) for rank in ranks.RANKS)]
        for far in fars:
            star = "" if allowed_errors(far, counts["probes"] * counts[f"distractors_{size}"]) else "*"
            row.append(percent(result.metrics[TAR_AMONG.named(far=far, size=size)]) + star)
        rows.append(row)
    return Table(f"Identification of {2 * counts['genuine']:,} trials, %", rows)
