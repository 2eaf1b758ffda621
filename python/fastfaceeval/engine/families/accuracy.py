"""Cross-validated accuracy."""

from collections.abc import Sequence

from ...metrics.folds import Folds
from ...result import Curve, Result
from ..cross_validation import Figures, Rule
from ..metric import Metric
from ..options import option
from ..protocol import Protocol
from ..run import Run
from ..tables import percent
from ..thresholds import score_name
from .verification import in_percent

MOST_FOLDS_SHOWN = 20
TERMS = {"Accuracy": "the share of all pairs that are decided rightly"}
METRICS = (
    Metric("accuracy", "Accuracy", better="higher", headline=True, trials=("genuine", "impostor")),
    Metric("accuracy_std", "Standard deviation of the folds' accuracies"),
    Metric("accuracy_sem", "Standard error of the accuracy"),
    Metric("val_at_far_{level:rate}", "VAL at FAR {level}", better="higher"),
    Metric("val_std_at_far_{level:rate}", "Standard deviation of VAL at FAR {level}"),
    Metric("val_achieved_far_at_far_{level:rate}", "Achieved FAR of VAL at FAR {level}"),
    Metric("mean_auc", "Mean of the folds' AUCs", better="higher", digits=".4f"),
)


class WithFolds(Protocol):
    """For a protocol that cross-validates."""

    folds: int | str | None = option(
        "The number of folds, or loo for leave-one-out; by default the file's own, or 10.", default=None, metavar="K"
    )


def record(run: Run, rule: Rule, folds: Folds, figures: Figures, thresholds: Curve) -> None:
    """`thresholds` has the folds' thresholds in each unit that is to be recorded."""
    run.settings["rule"] = rule.name
    run.metrics |= figures.metrics
    run.counts["folds"] = len(folds.tests)
    run.curves["mean_roc"] = figures.mean_roc
    run.curves["folds"] = {"accuracy": figures.accuracies} | thresholds
    if rule.replaces_grid:
        run.note("The scores lie too close together for InsightFace's steps of 0.01, so the exact rule was used.")
    if folds.overlap:
        run.note("With one fold, the threshold is chosen on the pairs that it is tested on.")


def brief(result: Result, threshold: float) -> str:
    """`threshold` is the mean of the folds'."""
    folds = result.counts["folds"]
    if "accuracy_std" in result.metrics:
        kind, key = ("error", "sem") if result.settings["rule"] == "facexzoo" else ("deviation", "std")
        basis = f"over {folds} folds, with a standard {kind} of {percent(result.metrics[f'accuracy_{key}'])}"
    else:
        basis = _spread(result, folds).strip("()")
    rule = f"The {result.settings['rule']} rule chose the {score_name(result)} {threshold:.4g} for it"
    return f"{in_percent(result, METRICS[0])}, {basis}.\n{rule}{', on average' if folds > 1 else ''}."


def summary(result: Result, threshold: str, **more: str) -> str:
    """Returns the accuracy and what goes with it, a line for each. `more` holds further lines by their titles."""
    metrics = result.metrics
    folds = result.curves["folds"]["accuracy"]
    lines = {"Accuracy": f"{metrics['accuracy']:.6f} {_spread(result, len(folds))}"}
    if 1 < len(folds) <= MOST_FOLDS_SHOWN:
        lines["Folds"] = " ".join(f"{value:.4f}" for value in folds)
    lines["Threshold"] = f"{threshold} (mean over folds; {result.settings['rule']} rule)"
    if "val_at_far_1e-3" in metrics:
        val, spread, far = (metrics[f"{name}_at_far_1e-3"] for name in ("val", "val_std", "val_achieved_far"))
        lines["VAL"] = f"{val:.6f} ± {spread:.6f} at FAR {far:.6f}"
    if "mean_auc" in metrics:
        lines["Mean AUC"] = f"{metrics['mean_auc']:.6f}"
    return "\n".join(f"{title:11}{text}" for title, text in (lines | more).items())


def _spread(result: Result, folds: int) -> str:
    metrics = result.metrics
    if "accuracy_std" not in metrics:
        return "(hold-out)" if "train" in result.inputs else "(one fold)"
    kinds = [("standard deviation", metrics["accuracy_std"]), ("standard error", metrics["accuracy_sem"])]
    if result.settings["rule"] == "facexzoo":
        kinds.reverse()  # each tool's own figure comes first
    (name, value), (other_name, other) = kinds
    return f"± {value:.6f}   ({name} over {folds} folds; {other_name} {other:.6f})"


def comparison_notes(results: Sequence[Result]) -> list[str]:
    if len({one.counts.get("folds") for one in results} - {None}) < 2:
        return []
    return ["The results differ in their number of folds, which changes the accuracy too."]
