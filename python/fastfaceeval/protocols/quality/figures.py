"""The metrics, tables and plots of quality measures."""

from collections.abc import Sequence

import numpy as np

from ...engine.declaration import Declaration, dataset_of
from ...engine.metric import Metric
from ...engine.plots import Axis, Line, Panel, Plot
from ...engine.tables import Block, Table, percent, rate_heads
from ...engine.thresholds import score_name, threshold_text
from ...errors import printable
from ...metrics.rates import rate_name
from ...result import Result

SHARES = (0.05, 0.1, 0.2, 0.5)
PAUC = Metric("pauc", "Partial area under the error curve", "number", "lower", headline=True, digits=".6f")
ERROR_AT = Metric("error_discarding_{share:g}", "Error with {share} of the pairs discarded", better="lower")
PUBLISHED_AUC = Metric(
    "published_auc_at_far_{far:rate}", "Area at FAR {far}, by CR-FIQA's rule", "number", "lower", True, digits=".6f"
)
PUBLISHED_FRR = Metric(
    "published_frr_at_far_{far:rate}_discarding_{share:g}",
    "FRR at FAR {far}, with {share} of the pairs discarded",
    better="lower",
)
_DISCARDED = "Share of the pairs discarded"
_ERRORS = {"frr": "false rejects", "far": "false accepts"}


def _fixed_panels(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    first = results[0]
    limit = first.settings["limit"]
    lines = []
    for at, result in sorted(enumerate(results), key=lambda one: one[1].metrics["pauc"]):
        curve = result.curves["edc"]
        within = curve["discarded"] <= limit
        errors = curve["error"][within]
        shares = np.append(curve["discarded"][within], limit)
        name = labels[at] if len(results) > 1 else printable(result.settings["measure"])
        lines.append(Line(shares, np.append(errors, errors[-1]), name, at, "steps"))
    start = first.metrics["starting_error"]
    shares = np.array([0, min(start, limit), limit])
    lines.append(Line(shares, np.maximum(start - shares, 0), "the best possible", len(results), dashed=True))
    lines.append(Line(shares, np.full(3, start), "chance", len(results) + 1, dashed=True))
    y_title = f"{first.settings['errors'].upper()} of the pairs that are left"
    return [Panel(Axis(_DISCARDED, limits=(0, limit)), Axis(y_title), lines)]


def _published_panels(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    panels = []
    for rate in map(rate_name, results[0].settings["far"]):
        curves = [result.curves["published_edc"] for result in results]
        column = f"frr_at_far_{rate}"
        lines = [Line(one["discarded"], one[column], labels[at], at) for at, one in enumerate(curves) if column in one]
        panels.append(Panel(Axis(_DISCARDED), Axis("FRR"), lines, title=f"FAR {rate}"))
    return panels


class QualityFigures(Declaration):
    metrics = (
        PUBLISHED_AUC,
        PAUC,
        Metric("pauc_above_best", "Partial area, less that of the best possible", "number", "lower", digits=".6f"),
        Metric("best_pauc", "Partial area of the best possible measure", "number", digits=".6f"),
        Metric("chance_pauc", "Partial area of discarding by chance", "number", digits=".6f"),
        Metric("starting_error", "Error with nothing discarded", better="lower", trials=("comparisons",)),
        Metric("threshold", "Threshold", "score"),
        ERROR_AT,
        PUBLISHED_FRR,
    )
    plots = (
        Plot("edc", "The errors that are left as the pairs of lowest quality are discarded", panels=_fixed_panels),
        Plot("published_edc", "The same, with the threshold found again at each point", panels=_published_panels),
    )
    defining_settings = ("errors", "starting_error", "threshold", "limit", "rule", "missing")

    @classmethod
    def has_kernel_scores(cls, result: Result) -> bool:
        return "scores" not in result.inputs

    @classmethod
    def variant(cls, result: Result) -> str:
        return str(result.settings["measure"])

    @classmethod
    def variant_code(cls, result: Result) -> str:
        return cls.variant(result) if result.counts["measures"] > 1 else ""

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        return _ranked_tables([result])

    @classmethod
    def joint_tables(cls, results: Sequence[Result]) -> list[Block]:
        return [f"{len(results)} quality measures on {dataset_of(results[0])}, best first", *_ranked_tables(results)]

    @classmethod
    def joint_lead(cls, results: Sequence[Result]) -> list[Block]:
        is_one_run = len({(one.protocol, repr(one.data), one.metrics.get("threshold")) for one in results}) == 1
        return cls.joint_tables(results) if is_one_run and results[0].counts["measures"] == len(results) else []


def _ranked_tables(results: Sequence[Result]) -> list[Block]:
    ranked = sorted(results, key=lambda one: one.metrics["pauc"])
    published = [] if ranked[0].settings["rule"] == "fixed" else [_published_table(ranked)]
    return [*published, _fixed_table(ranked)]


def _fixed_table(ranked: Sequence[Result]) -> Table:
    first = ranked[0]
    metrics = first.metrics
    spread = ranked[-1].metrics["pauc"] - metrics["pauc"]
    rows = [["Discarded", *(f"{100 * share:g} %" for share in SHARES), "partial area", "95 % interval", "scaled"]]
    for one in ranked:
        errors = [percent(one.metrics[ERROR_AT.named(share=share)]) for share in SHARES]
        area = one.metrics["pauc"]
        scaled = f"{(area - metrics['pauc']) / spread:.2f}" if spread else ""
        interval = PAUC.show_interval(one.intervals.get("pauc"))
        rows.append([printable(one.settings["measure"]), *errors, PAUC.show(area), interval, scaled])
    filled = [column for column in zip(*rows, strict=True) if any(column[1:])]
    title = (
        f"{_ERRORS[first.settings['errors']].capitalize()} in % as the lowest qualities are discarded, from "
        f"{percent(metrics['starting_error'])} % of {first.counts['comparisons']:,} pairs at the "
        f"{score_name(first)} {threshold_text(first, metrics['threshold'])}"
    )
    footer = (
        f"The area is up to {100 * first.settings['limit']:g} % discarded, and lower is better. "
        f"Chance gives {PAUC.show(metrics['chance_pauc'])}, and no measure less than {PAUC.show(metrics['best_pauc'])}."
    )
    return Table(title, list(map(list, zip(*filled, strict=True))), footer)


def _published_table(ranked: Sequence[Result]) -> Table:
    first = ranked[0]
    fars = first.settings["far"]
    if first.settings["rule"] == "crfiqa":
        title = "Area under the FRR, by CR-FIQA's rule"
        heads = ["FAR", *rate_heads(first, "far", fars)]
        metric = PUBLISHED_AUC
        names = [metric.named(far=far) for far in fars]
    else:
        title = f"FRR in % at FAR {rate_heads(first, 'far', fars)[0]}, by MagFace's rule"
        heads = ["Discarded", *(f"{100 * share:g} %" for share in (0, *SHARES))]
        metric = PUBLISHED_FRR
        names = [metric.named(far=fars[0], share=share) for share in (0, *SHARES)]
    rows = [[printable(one.settings["measure"]), *(metric.show(one.metrics[name]) for name in names)] for one in ranked]
    return Table(title, [heads, *rows])
