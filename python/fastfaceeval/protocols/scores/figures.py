"""The metrics and tables of ready-made scores."""

from ...engine.families import accuracy, decisions, ranks, scored_pairs, verification
from ...engine.metric import Metric
from ...engine.tables import Block, Table, percent
from ...engine.thresholds import threshold_text
from ...result import Result


class ScoreFigures(scored_pairs.PairFigures):
    metrics = (
        *accuracy.METRICS,
        Metric("threshold_at_best_accuracy", "Mean of the folds' thresholds", "score"),
        *scored_pairs.METRICS,
        Metric("d_prime", "d'", "number", "higher"),
        Metric("fta", "Failures to acquire", better="lower"),
        Metric("far_with_fta", "FAR with failures to acquire", better="lower"),
        Metric("frr_with_fta", "FRR with failures to acquire", better="lower"),
        Metric("hter_with_fta", "HTER with failures to acquire", better="lower"),
        ranks.RANK,
    )
    plots = (*scored_pairs.PLOTS, ranks.CMC_PLOT)

    @classmethod
    def heading(cls, result: Result) -> list[str]:
        """Failures are of comparisons here, not of images, so they stand beside d'."""
        return super().heading(result)[:1]

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        metrics = result.metrics
        blocks: list[Block] = []
        if "accuracy" in metrics:
            blocks.append(accuracy.summary(result, threshold_text(result, metrics["threshold_at_best_accuracy"])))
        blocks += [verification.table(result), _separation(result), *decisions.tables(result, decisions.origin(result))]
        if "cmc" in result.curves:
            blocks.append(_ranks(result))
        return blocks

    @classmethod
    def brief(cls, result: Result) -> list[Block]:
        blocks = super().brief(result)
        if "accuracy" in result.metrics:
            blocks.insert(0, accuracy.brief(result, result.metrics["threshold_at_best_accuracy"]))
        if "fta" in result.metrics:
            blocks.append(_failures(result))
        if "cmc" in result.curves:
            blocks.append(_ranks(result))
        return blocks


def _separation(result: Result) -> str:
    line = f"d' {result.metrics['d_prime']:.4f}"
    return f"{line}   {_failures(result)}" if "fta" in result.metrics else line


def _failures(result: Result) -> str:
    failures = result.counts["failures_to_acquire"]
    return f"Failures to acquire, left out: {failures:,} ({percent(result.metrics['fta'])} %)"


def _ranks(result: Result) -> Table:
    counts = result.counts
    heads = [f"rank {rank}" for rank in ranks.RANKS]
    found = [percent(result.metrics[f"rank_{rank}"]) for rank in ranks.RANKS]
    title = f"1:N over {counts['mated_probes']:,} mated probes; {counts['non_mated_probes']:,} have no mate"
    return Table(title, [["", *heads], ["Found %", *found]])
