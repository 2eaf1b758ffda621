"""TAR at each target FAR, AUC and EER."""

from collections.abc import Sequence

from ...errors import InputError, spell
from ...metrics.roc import Roc
from ...result import Result
from ..metric import Metric
from ..run import Run
from ..tables import Rows, Table, at_rates, percent, rate_heads
from ..thresholds import score_name, threshold_text

FAR_HELP = "The target FARs, as fractions."
THRESHOLD_HELP = "Also report the errors at this threshold."
CURVE_POINTS = 400
REPORT_POINTS = 2000
CHANCE_NOTE = "The result is no better than chance. Check the order of the rows and the model's preprocessing."

TAR = Metric("tar_at_far_{far:rate}", "TAR at FAR {far}", better="higher", headline=True, trials=("genuine",))
THRESHOLD = Metric("threshold_at_far_{far:rate}", "Threshold at FAR {far}", "score")
AT_EACH_FAR = (
    TAR,
    THRESHOLD,
    Metric("achieved_far_at_far_{far:rate}", "Achieved FAR at FAR {far}"),
    Metric("false_accepts_at_far_{far:rate}", "False accepts at FAR {far}", "count"),
    Metric("false_rejects_at_far_{far:rate}", "False rejects at FAR {far}", "count", "lower"),
)
METRICS = (
    *AT_EACH_FAR,
    Metric("auc", "AUC", better="higher", headline=True, digits=".4f"),
    Metric("eer", "EER", better="lower", headline=True),
)


def measure(run: Run, curve: Roc, published: bool = False) -> None:
    """Takes the figures at the FARs in the run's settings. `published` adds those by InsightFace's rule."""
    fars = run.settings["far"]
    run.metrics |= curve.metrics(fars, published=published)
    run.counts |= {"genuine": curve.genuine, "impostor": curve.impostor}
    run.check_resolution("far", curve.impostor)
    record_curve(run, curve)


def record_curve(run: Run, curve: Roc) -> None:
    run.curves["roc"] = curve.points(REPORT_POINTS if run.analyse else CURVE_POINTS)
    note_chance(run, curve.auc)


def note_chance(run: Run, auc: float) -> None:
    if auc < 0.6:
        run.note(CHANCE_NOTE)


def check_direction(name: str, auc: float, distance: bool) -> None:
    """Refuses ready-made scores that plainly run the other way."""
    if auc < 0.3:
        switch = spell("distance", True)
        advice = f"they are similarities, so drop {switch}" if distance else f"if they are distances, use {switch}"
        raise InputError(f"{name}: impostor pairs rank above genuine ones (AUC {auc:.3f}); {advice}")


def table(result: Result, first_rows: Sequence[list[str]] = ()) -> Table:
    fars = result.settings["far"]
    thresholds = [threshold_text(result, one) for one in at_rates(result, "threshold_at_far", fars)]
    rows: Rows = [
        ["FAR", *rate_heads(result, "far", fars)],
        *first_rows,
        ["TAR %, FAR not exceeded", *map(percent, at_rates(result, "tar_at_far", fars))],
        [f"  threshold ({score_name(result)})", *thresholds],
        ["  achieved FAR", *(f"{rate:.2e}" for rate in at_rates(result, "achieved_far_at_far", fars))],
        ["  false accepts", *(f"{count:,}" for count in at_rates(result, "false_accepts_at_far", fars))],
        ["  false rejects", *(f"{count:,}" for count in at_rates(result, "false_rejects_at_far", fars))],
    ]
    title = f"1:1 verification of {result.counts['genuine']:,} genuine and {result.counts['impostor']:,} impostor pairs"
    if "auc" not in result.metrics:
        return Table(title, rows)
    return Table(title, rows, f"AUC {result.metrics['auc']:.6f}   EER {100 * result.metrics['eer']:.3f} %")
