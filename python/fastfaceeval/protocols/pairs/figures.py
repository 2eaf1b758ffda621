"""The metrics and tables of pair protocols."""

from collections.abc import Sequence

from ...catalogue import BY_NAME
from ...engine.declaration import dataset_of, label
from ...engine.families import accuracy, decisions, scored_pairs, verification
from ...engine.metric import Metric
from ...engine.tables import Block, Table
from ...engine.thresholds import score_name, threshold_text
from ...result import Result

_JOINT_COLUMNS = {
    "accuracy": "accuracy",
    "std": "accuracy_std",
    "sem": "accuracy_sem",
    "VAL at 1e-3": "val_at_far_1e-3",
    "AUC": "auc",
    "EER": "eer",
}


class PairListFigures(scored_pairs.PairFigures):
    metrics = (
        *accuracy.METRICS,
        Metric("threshold_cosine", "Mean of the folds' thresholds as a cosine", "score"),
        Metric("threshold_distance", "Mean of the folds' thresholds as a Euclidean distance", "score"),
        Metric("threshold_squared_distance", "Mean of the folds' thresholds as a squared distance", "number"),
        Metric("threshold_angle", "Mean of the folds' thresholds as an angle over π", "number"),
        Metric("xnorm", "Mean length of the embeddings", "number"),
        *scored_pairs.METRICS,
    )
    scores_from_kernels = True

    @classmethod
    def variant(cls, result: Result) -> str:
        if result.settings.get("flip") and result.settings.get("fusion") == "concat":
            return "flip concatenated"
        return super().variant(result)

    @classmethod
    def comparison_notes(cls, results: Sequence[Result]) -> list[str]:
        """A suite titles a set by where it was found, so a part of a benchmark may bear its name."""
        notes = super().comparison_notes(results)
        for one in results:
            if known := BY_NAME.get(one.settings.get("benchmark", "")):
                notes += known.size_notes(one.counts["genuine"] + one.counts["impostor"])
        return list(dict.fromkeys(notes))

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        metrics = result.metrics
        threshold = f"{score_name(result)} {_mean_threshold(result)}"
        if "threshold_squared_distance" in metrics:
            threshold += f", or squared distance {metrics['threshold_squared_distance']:.4f}"
        lengths = {"XNorm": f"{metrics['xnorm']:.6f}"} if "xnorm" in metrics else {}
        return [accuracy.summary(result, threshold, **lengths), verification.table(result), *decisions.tables(result)]

    @classmethod
    def brief(cls, result: Result) -> list[Block]:
        return [accuracy.brief(result, result.metrics[f"threshold_{score_name(result)}"]), *super().brief(result)]

    @classmethod
    def joint_tables(cls, results: Sequence[Result]) -> list[Block]:
        at_threshold = [table for one in results for table in decisions.tables(one, f": {label(one)}")]
        return [_accuracies(results), *at_threshold]


def _mean_threshold(result: Result) -> str:
    return threshold_text(result, result.metrics[f"threshold_{score_name(result)}"])


def _accuracies(results: Sequence[Result]) -> Table:
    """Returns a line for each protocol, and their mean."""
    has_failures = any("failures_to_acquire" in result.counts for result in results)
    heads = ["%", *_JOINT_COLUMNS, f"threshold ({score_name(results[0])})", "pairs"]
    if has_failures:
        heads.append("failures to acquire")
    rows = [heads]
    for result in results:
        metrics = result.metrics
        counts = result.counts
        rates = [f"{100 * metrics[name]:.3f}" if name in metrics else "" for name in _JOINT_COLUMNS.values()]
        row = [dataset_of(result), *rates, _mean_threshold(result), f"{counts['genuine'] + counts['impostor']:,}"]
        if has_failures:
            row.append(f"{counts.get('failures_to_acquire', 0):,}")
        rows.append(row)
    mean = sum(result.metrics["accuracy"] for result in results) / len(results)
    rows.append(["mean", f"{100 * mean:.3f}", *("" for _ in heads[2:])])
    rules = " and ".join(dict.fromkeys(result.settings["rule"] for result in results))
    return Table(f"Cross-validated accuracy, {rules} rule", rows)
