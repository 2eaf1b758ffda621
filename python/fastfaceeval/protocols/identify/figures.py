"""The metrics and tables of 1:N search."""

from collections.abc import Sequence

from ...engine.declaration import Declaration
from ...engine.families import ranks, verdict
from ...engine.fingerprints import OWN
from ...engine.metric import Metric
from ...engine.tables import Block, Table, at_rates, percent, rate_heads
from ...engine.thresholds import score_name, threshold_text
from ...metrics.rates import allowed_errors, rate_name
from ...result import Result

RANKS = (1, 5, 10, 20, 50)
_MAP = Metric("map", "mAP", better="higher", headline=True)
_PUBLISHED_MAP = Metric("published_map", "mAP, published rule", better="higher", headline=True)


class SearchFigures(Declaration):
    metrics = (ranks.RANK, _MAP, _PUBLISHED_MAP, ranks.TPIR, ranks.TPIR_THRESHOLD)
    plots = (ranks.CMC_PLOT, ranks.TPIR_PLOT)
    terms = ranks.TERMS
    defining_settings = ("missing", "rank_by")
    scores_from_kernels = True

    @classmethod
    def opening(cls, result: Result) -> list[str]:
        strangers = result.counts["probes"] - result.counts["mated_probes"]
        if "tpir" not in result.curves or (target := verdict.leading_far(result.settings["fpir"], strangers)) is None:
            return []
        threshold = result.metrics[ranks.TPIR_THRESHOLD.named(fpir=target)]
        missed = 1 - result.metrics[ranks.TPIR.named(fpir=target)]
        return [
            f"For FPIR {rate_name(target)}, return the best match if its {verdict.acceptance(result, threshold)}. "
            f"That matches at most {allowed_errors(target, strangers):,} of {strangers:,} strangers to someone, and "
            f"misses {percent(missed)} % of the {result.counts['mated_probes']:,} searches for known people."
        ]

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        return [_ranks(result), _open_set(result)] if "tpir" in result.curves else [_ranks(result)]

    @classmethod
    def differing_data(cls, first: Result, second: Result) -> list[str]:
        """Equal probes show one model, and then unnamed distractors can be told apart by their vectors."""
        differing = super().differing_data(first, second)
        if not differing and _all_share([first, second], f"{OWN}probes"):
            return [] if _all_share([first, second], f"{OWN}distractors") else ["distractors"]
        return differing

    @classmethod
    def comparison_notes(cls, results: Sequence[Result]) -> list[str]:
        notes = super().comparison_notes(results)
        are_checked = _all_share(results, "distractor_images") or _all_share(results, f"{OWN}probes")
        if results[0].counts.get("distractors") and not are_checked:
            notes.append("Not every result names its distractors, so only their number is known to be the same.")
        return notes


def _all_share(results: Sequence[Result], part: str) -> bool:
    fingerprints = {one.data.get(part) for one in results}
    return len(fingerprints) == 1 and None not in fingerprints


def _ranks(result: Result) -> Table:
    counts = result.counts
    heads = {f"rank_{rank}": f"rank {rank}" for rank in RANKS}
    heads |= {metric.name: metric.title for metric in (_PUBLISHED_MAP, _MAP) if metric.name in result.metrics}
    title = (
        f"{counts['probes']:,} probes ({counts['mated_probes']:,} with a mate) against {counts['gallery']:,} images of "
        f"{counts['identities']:,} people and {counts.get('distractors', 0):,} distractors; "
        f"ranked by {result.settings['rank_by']}"
    )
    return Table(title, [["", *heads.values()], ["%", *(percent(result.metrics[name]) for name in heads)]])


def _open_set(result: Result) -> Table:
    fpirs = result.settings["fpir"]
    thresholds = [threshold_text(result, one) for one in at_rates(result, "threshold_at_fpir", fpirs)]
    rows = [
        ["FPIR", *rate_heads(result, "fpir", fpirs)],
        ["TPIR %", *map(percent, at_rates(result, "tpir_at_fpir", fpirs))],
        [f"threshold ({score_name(result)})", *thresholds],
    ]
    return Table("", rows)
