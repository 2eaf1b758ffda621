"""Cross-validated accuracy and errors at a threshold, as text."""

from collections.abc import Sequence

from ..result import Result
from .tables import percent, printable, table, threshold_text

MOST_FOLDS_SHOWN = 20


def accuracy_block(result: Result) -> str:
    metrics = result.metrics
    folds = result.curves["folds"]["accuracy"]
    spread = "(hold-out)" if "train" in result.inputs else "(one fold)"
    if "accuracy_std" in metrics:
        # Each tool's own figure comes first: FaceX-Zoo prints the standard error.
        kinds = [("standard deviation", metrics["accuracy_std"]), ("standard error", metrics["accuracy_sem"])]
        (name, value), (other_name, other) = kinds[:: -1 if result.settings["rule"] == "facexzoo" else 1]
        spread = f"± {value:.6f}   ({name} over {len(folds)} folds; {other_name} {other:.6f})"
    lines = {"Accuracy": f"{metrics['accuracy']:.6f} {spread}"}
    if 1 < len(folds) <= MOST_FOLDS_SHOWN:
        lines["Folds"] = " ".join(f"{value:.4f}" for value in folds)
    if "threshold_cosine" in metrics:
        cosine = threshold_text(result, metrics["threshold_cosine"])
        threshold = f"cosine {cosine}, or squared distance {metrics['threshold_squared_distance']:.4f}"
    elif "threshold_distance" in metrics:
        threshold = f"distance {threshold_text(result, metrics['threshold_distance'])}"
    else:
        threshold = threshold_text(result, metrics["threshold_at_best_accuracy"])
    lines["Threshold"] = f"{threshold} (mean over folds; {result.settings['rule']} rule)"
    if "val_at_far_1e-3" in metrics:
        val, spread_of_val, far = (metrics[f"{name}_at_far_1e-3"] for name in ("val", "val_std", "val_achieved_far"))
        lines["VAL"] = f"{val:.6f} ± {spread_of_val:.6f} at FAR {far:.6f}"
    lines |= {
        title: f"{metrics[key]:.6f}" for title, key in (("Mean AUC", "mean_auc"), ("XNorm", "xnorm")) if key in metrics
    }
    return "\n".join(f"{title:11}{text}" for title, text in lines.items())


def protocols_table(results: Sequence[Result]) -> str:
    """One line for each protocol, and their mean."""
    keys = ["accuracy", "accuracy_std", "accuracy_sem", "val_at_far_1e-3", "auc", "eer"]
    unit = "distance" if results[0].settings.get("distance") else "cosine"
    failures = any("failures_to_acquire" in result.counts for result in results)
    rows = [["%", "accuracy", "std", "sem", "VAL at 1e-3", "AUC", "EER", f"threshold ({unit})", "pairs"]]
    rows[0] += ["failures to acquire"] if failures else []
    for result in results:
        metrics = result.metrics
        counts = result.counts
        row = [printable(result.settings["dataset"])]
        row += [f"{100 * metrics[key]:.3f}" if key in metrics else "" for key in keys]
        row += [threshold_text(result, metrics[f"threshold_{unit}"]), f"{counts['genuine'] + counts['impostor']:,}"]
        rows.append(row + ([f"{counts.get('failures_to_acquire', 0):,}"] if failures else []))
    mean = sum(result.metrics["accuracy"] for result in results) / len(results)
    rows.append(["mean", f"{100 * mean:.3f}", *[""] * (len(rows[0]) - 2)])
    rules = " and ".join(dict.fromkeys(result.settings["rule"] for result in results))
    return table(f"Cross-validated accuracy, {rules} rule", rows)


def threshold_blocks(result: Result, name: str = "") -> list[str]:
    metrics = result.metrics
    if "threshold" not in metrics:
        return []
    basis = "the development file" if "dev" in result.inputs else "these scores"
    origin = f", by {result.settings['criterion']} on {basis}" if "criterion" in result.settings else ""
    matrix = [["", "accepted", "rejected"]]
    matrix.append(["genuine", f"{metrics['true_accepts']:,}", f"{metrics['false_rejects']:,}"])
    matrix.append(["impostor", f"{metrics['false_accepts']:,}", f"{metrics['true_rejects']:,}"])
    names = {"accuracy": "accuracy_at_threshold"} | {key: key for key in ("precision", "recall", "specificity")}
    names |= {key.upper(): key for key in ("f1", "far", "frr", "hter")}
    rates = [["%", *names], ["", *(f"{100 * metrics[key]:.5g}" for key in names.values())]]
    if "fta" in metrics:
        rates.append(
            ["with failures", *[""] * 5, *(f"{100 * metrics[f'{key}_with_fta']:.5g}" for key in ("far", "frr", "hter"))]
        )
    title = f"At the threshold {threshold_text(result, metrics['threshold'])}{origin}"
    return [table(f"{title}: {name}" if name else title, matrix), table("", rates)]


def score_blocks(result: Result) -> list[str]:
    metrics = result.metrics
    counts = result.counts
    blocks = [f"d' {metrics['d_prime']:.4f}"]
    if "fta" in metrics:
        blocks[0] += (
            f"   Failures to acquire, left out: {counts['failures_to_acquire']:,} ({percent(metrics['fta'])} %)"
        )
    blocks += threshold_blocks(result)
    if "cmc" in result.curves:
        ranks = [key for key in metrics if key.startswith("rank_")]
        title = f"1:N over {counts['mated_probes']:,} mated probes; {counts['non_mated_probes']:,} have no mate"
        blocks.append(
            table(
                title,
                [
                    ["", *(key.replace("_", " ") for key in ranks)],
                    ["Found %", *(percent(metrics[key]) for key in ranks)],
                ],
            )
        )
    return blocks
