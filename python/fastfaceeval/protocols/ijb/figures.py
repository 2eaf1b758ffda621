"""The metrics and tables of IJB-B and IJB-C."""

from collections.abc import Sequence
from dataclasses import replace

from ...engine.declaration import Declaration
from ...engine.families import breakdown_figures, ranks, score_plots, verdict, verification
from ...engine.metric import Metric
from ...engine.tables import Block, Table, at_rates, percent, rate_heads
from ...metrics.rates import rate_name
from ...result import Result
from .search import CLOSED_SET_FARS, GALLERIES

_MATED = tuple(f"{gallery}_mated_probes" for gallery in GALLERIES)
_TPIR = replace(ranks.TPIR, trials=_MATED)
_RANK_HEADS = [f"rank {rank}" for rank in ranks.RANKS]


def _published(metric: Metric) -> Metric:
    return replace(metric, name=f"published_{metric.name}", title=f"{metric.title}, published rule")


def _of_one_gallery(metric: Metric) -> Metric:
    name = "gallery_{gallery:d}_" + metric.name
    return Metric(name, metric.title + ", in gallery {gallery}", metric.unit, metric.better)


_OPEN_SET = (ranks.TPIR, _published(ranks.TPIR), ranks.TPIR_THRESHOLD, _published(ranks.TPIR_THRESHOLD))


class IjbFigures(Declaration):
    metrics = (
        _published(verification.TAR),
        *verification.METRICS,
        replace(ranks.RANK, trials=_MATED),
        Metric("closed_set_rank_1", "Closed set rank 1", better="higher", headline=True, trials=_MATED),
        _published(_TPIR),
        _TPIR,
        Metric("closed_set_rank_{rank:d}", "Closed set rank {rank}", better="higher"),
        Metric("closed_set_pr_at_far_{level:rate}", "Closed set's pr at FAR {level}", better="higher"),
        Metric("closed_set_highest_rejected_at_far_{level:rate}", "Closed set's th at FAR {level}", "number"),
        *breakdown_figures.METRICS,
        *map(_of_one_gallery, (ranks.RANK, *_OPEN_SET)),
    )
    plots = (*score_plots.PLOTS, breakdown_figures.PLOT, ranks.CMC_PLOT, ranks.TPIR_PLOT)
    terms = verification.TERMS | ranks.TERMS
    defining_settings = ("missing",)

    @classmethod
    def has_kernel_scores(cls, result: Result) -> bool:
        return "scores" not in result.inputs

    @classmethod
    def count_trials(cls, result: Result, metric: Metric) -> int | None:
        return breakdown_figures.count_trials(result, metric)

    @classmethod
    def sections(cls, result: Result) -> dict[str, list[Table]]:
        return {"Breakdown": breakdown_figures.tables(result)}

    @classmethod
    def variant(cls, result: Result) -> str:
        if not _was_pooled(result):
            return ""
        length = "normalized" if result.settings["normalize"] else "length kept"
        weights = "detector score" if result.settings["detector_score"] else "no detector score"
        return f"{super().variant(result)}, {length}, {weights}"

    @classmethod
    def variant_code(cls, result: Result) -> str:
        """Returns the pooling as `ijb_evals` names it."""
        return "N{normalize:d}D{detector_score:d}F{flip:d}".format(**result.settings) if _was_pooled(result) else ""

    @classmethod
    def opening(cls, result: Result) -> list[str]:
        return verdict.sentences(result)

    @classmethod
    def brief(cls, result: Result) -> list[Block]:
        blocks: list[Block] = [verification.brief_table(result)] if "auc" in result.metrics else []
        return [*blocks, _brief_searches(result)] if "rank_1" in result.metrics else blocks

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        blocks: list[Block] = []
        if "auc" in result.metrics:
            blocks.append(verification.table(result, [["TAR %, published rule", *_published_tars(result)]]))
        if "rank_1" in result.metrics:
            blocks += [*_open_set(result), _closed_set(result)]
        return blocks

    @classmethod
    def joint_tables(cls, results: Sequence[Result]) -> list[Block]:
        """Returns a row for each pooling of an ablation."""
        first = results[0]
        dataset = first.settings["dataset"]
        blocks: list[Block] = []
        if "auc" in first.metrics:
            rows = [["FAR", *rate_heads(first, "far", first.settings["far"]), "AUC"]]
            rows += [[cls.variant(one), *_published_tars(one), f"{one.metrics['auc']:.6f}"] for one in results]
            blocks.append(Table(f"{dataset} 1:1 verification: TAR %, published rule", rows))
        if "rank_1" in first.metrics:
            rows = [
                _search_heads(first),
                *([cls.variant(one), *_ranks(one), *_tpirs(one, "published_")] for one in results),
            ]
            blocks.append(Table(f"{dataset} 1:N open set: found % and TPIR %, published rule", rows))
        return blocks


def _was_pooled(result: Result) -> bool:
    return result.settings.get("normalize") is not None


def _fpirs(result: Result) -> Sequence[float]:
    return result.settings.get("fpir") or ranks.FPIRS  # 0.1.0 did not record them


def _published_tars(result: Result) -> list[str]:
    return list(map(percent, at_rates(result, "published_tar_at_far", result.settings["far"])))


def _ranks(result: Result, prefix: str = "") -> list[str]:
    return [percent(result.metrics[f"{prefix}rank_{rank}"]) for rank in ranks.RANKS]


def _tpirs(result: Result, prefix: str) -> list[str]:
    return list(map(percent, at_rates(result, f"{prefix}tpir_at_fpir", _fpirs(result))))


def _search_heads(result: Result) -> list[str]:
    return ["", *_RANK_HEADS, *(f"FPIR {head}" for head in rate_heads(result, "fpir", _fpirs(result)))]


def _brief_searches(result: Result) -> Table:
    rows = [
        _search_heads(result),
        ["published", *_ranks(result), *_tpirs(result, "published_")],
        ["FPIR not exceeded", *_ranks(result), *_tpirs(result, "")],
        ["galleries merged", *_ranks(result, "closed_set_"), *("" for _ in _fpirs(result))],
    ]
    return Table(f"1:N search of {result.counts['probes']:,} probes: found % and TPIR %", rows)


def _open_set(result: Result) -> list[Table]:
    counts = result.counts
    galleries = {f"  {name.replace('_', ' ')}": f"{name}_" for name in GALLERIES}
    found = [["Found %", *_RANK_HEADS], ["both galleries", *_ranks(result)]]
    found += [[title, *_ranks(result, prefix)] for title, prefix in galleries.items()]
    rates = [["FPIR", *rate_heads(result, "fpir", _fpirs(result))]]
    for rule_title, rule in (("published rule", "published_"), ("FPIR not exceeded", "")):
        rates.append([f"TPIR %, {rule_title}", *_tpirs(result, rule)])
        rates += [[title, *_tpirs(result, prefix + rule)] for title, prefix in galleries.items()]
    sizes = " and ".join(f"{counts[name]:,}" for name in GALLERIES)
    return [Table(f"1:N open set: {counts['probes']:,} probes against galleries of {sizes}", found), Table("", rates)]


def _closed_set(result: Result) -> Table:
    heads = ["Found %", *_RANK_HEADS, *(f"pr at {rate_name(far)}" for far in CLOSED_SET_FARS)]
    passed = map(percent, at_rates(result, "closed_set_pr_at_far", CLOSED_SET_FARS))
    return Table("1:N closed set: the galleries merged", [heads, ["merged", *_ranks(result, "closed_set_"), *passed]])
