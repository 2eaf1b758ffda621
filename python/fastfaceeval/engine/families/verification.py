"""TAR at each target FAR, AUC and EER."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...errors import InputError, spell
from ...metrics.rates import rate_name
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
TERMS = {
    "FAR": "the share of the impostor pairs, of two people, that are accepted; 1e-3 is 1 in 1,000",
    "TAR": "the share of the genuine pairs, of one person, that are accepted",
    "FRR": "the share of the genuine pairs, of one person, that are rejected",
    "EER": "the error rate at the threshold where both kinds of error are equally common",
    "AUC": "the chance that a genuine pair scores better than an impostor pair",
    "published": "by the benchmark's own script, as papers quote it; its rate may exceed the target",
}

TAR = Metric("tar_at_far_{far:rate}", "TAR at FAR {far}", better="higher", headline=True, trials=("genuine",))
THRESHOLD = Metric("threshold_at_far_{far:rate}", "Threshold at FAR {far}", "score")
AT_EACH_FAR = (
    TAR,
    THRESHOLD,
    Metric("achieved_far_at_far_{far:rate}", "Achieved FAR at FAR {far}"),
    Metric("false_accepts_at_far_{far:rate}", "False accepts at FAR {far}", "count"),
    Metric("false_rejects_at_far_{far:rate}", "False rejects at FAR {far}", "count", "lower"),
)
TAR_OVER_PEOPLE = Metric(
    "tar_over_people_at_far_{far:rate}",
    "TAR at FAR {far}, averaged over people",
    better="higher",
    trials=("people_with_genuine_pairs",),
    analysed=True,
)
HELD_OUT_FAR = Metric(
    "held_out_far_at_far_{far:rate}",
    "Mean FAR of held-out people, at the others' threshold for FAR {far}",
    better="lower",
    digits="#.3g",
    analysed=True,
)
HIGH_HELD_OUT_FAR = replace(
    HELD_OUT_FAR,
    name="high_held_out_far_at_far_{far:rate}",
    title="95th percentile of the FAR of held-out people, at the others' threshold for FAR {far}",
)
_SUMMARIES = (
    Metric("auc", "AUC", better="higher", headline=True, digits=".4f"),
    Metric("eer", "EER", better="lower", headline=True),
)
METRICS = (
    *AT_EACH_FAR,
    TAR_OVER_PEOPLE,
    HELD_OUT_FAR,
    HIGH_HELD_OUT_FAR,
    *_SUMMARIES,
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
    if "auc" not in result.metrics:
        return Table(_title(result), rows)
    return Table(_title(result), rows, f"AUC {result.metrics['auc']:.6f}   EER {100 * result.metrics['eer']:.3f} %")


def _title(result: Result) -> str:
    return f"1:1 verification of {result.counts['genuine']:,} genuine and {result.counts['impostor']:,} impostor pairs"


def brief_table(result: Result) -> Table:
    """Returns a row for each FAR, with the columns that the result has."""
    fars = result.settings["far"]

    def cells(prefix: str, show: Callable[[Any], str], figures: Mapping[str, Any] = result.metrics) -> list[str]:
        names = [f"{prefix}_at_far_{rate_name(rate)}" for rate in fars]
        return [show(figures[name]) if name in figures else "" for name in names]

    columns = {
        "FAR": rate_heads(result, "far", fars),
        "published TAR %": cells("published_tar", percent),
        "TAR %": cells("tar", percent),
        "95 % interval": cells("tar", TAR.show_interval, result.intervals),
        "over people": cells("tar_over_people", percent),
        f"threshold ({score_name(result)})": cells("threshold", partial(threshold_text, result)),
        "false accepts": cells("false_accepts", "{:,}".format),
        "false rejects": cells("false_rejects", "{:,}".format),
    }
    rows = list(map(list, zip(*([head, *column] for head, column in columns.items() if any(column)), strict=True)))
    summaries = [in_percent(result, metric) for metric in _SUMMARIES if metric.name in result.metrics]
    return Table(_title(result), rows, "   ".join(summaries))


def in_percent(result: Result, metric: Metric) -> str:
    """Returns a figure with its title and any interval."""
    interval = metric.show_interval(result.intervals.get(metric.name))
    return f"{metric.title} {metric.show(result.metrics[metric.name])} %" + (f" ({interval})" if interval else "")
