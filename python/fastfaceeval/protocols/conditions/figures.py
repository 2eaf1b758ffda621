"""The metrics, table and plot of error rates under degraded images."""

from collections.abc import Sequence

import numpy as np

from ...engine.declaration import Declaration
from ...engine.families import verdict, verification
from ...engine.metric import Metric
from ...engine.plots import Axis, Line, Panel, Plot
from ...engine.tables import Block, Table, percent, records_of
from ...metrics.rates import rate_name
from ...result import Result
from .steps import CONDITIONS, Step

FRR = Metric("frr_with_{condition:word}_{step:g}", "FRR with {condition} {step}", better="lower", trials=("genuine",))
FAR = Metric("far_with_{condition:word}_{step:g}", "FAR with {condition} {step}", better="lower", trials=("impostor",))
MEAN_FRR = Metric("frr_across_{condition:word}", "Mean FRR with {condition}", better="lower", headline=True)
CLEAN_CROP = "clean"
_CLEAN_FRR = Metric("frr", "FRR of clean pairs", better="lower", headline=True, trials=("genuine",))
_CLEAN_FAR = Metric("far", "FAR of clean pairs", better="lower", trials=("impostor",))
_MOST_PICTURES = 7


def crop_key(step: Step) -> str:
    return f"{step.condition}_{step.amount:g}"


def _steps_of(result: Result) -> dict[str, list[float]]:
    steps: dict[str, list[float]] = {}
    for row in records_of(result.curves["conditions"]):
        steps.setdefault(row["condition"], []).append(row["step"])
    return steps


def _panels(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    """Each result's curve has gaps at the steps that only others took."""
    steps: dict[str, set[float]] = {}
    for result in results:
        for name, amounts in _steps_of(result).items():
            steps.setdefault(name, set()).update(amounts)
    highest = max(float(one.curves["conditions"][rate].max()) for one in results for rate in ("frr", "far"))
    top = max(105 * highest, 1)
    y = Axis("Error rate %", limits=(-top / 50, top))
    return [_panel(name, amounts, y, results, labels) for name, amounts in steps.items()]


def _panel(name: str, amounts: set[float], y: Axis, results: Sequence[Result], labels: Sequence[str]) -> Panel:
    condition = CONDITIONS[name]
    steps: list[Step | None] = [Step(name, amount) for amount in sorted(amounts, reverse=condition.falls)]
    steps.insert(sum(amount < (condition.clean or 0) for amount in amounts), None)
    lines = []
    for at, result in enumerate(results):
        for metric, clean in ((FRR, "frr"), (FAR, "far")):
            names = [metric.named(condition=name, step=step.amount) if step else clean for step in steps]
            rates = 100 * np.array([result.metrics.get(figure, np.nan) for figure in names])
            text = clean.upper() if len(results) == 1 else f"{labels[at]}: {clean.upper()}"
            colour = at if len(results) > 1 else int(metric is FAR)
            lines.append(Line(np.arange(len(steps)), rates, text, colour, "points", dashed=metric is FAR))
    ticks = [f"{step.amount:g}" if step else "clean" for step in steps]
    keys = [crop_key(step) if step else CLEAN_CROP for step in steps]
    crops = results[0].arrays
    pictures = [(tick, crops[key]) for tick, key in zip(ticks, keys, strict=True) if key in crops]
    x = Axis(condition.unit[0].upper() + condition.unit[1:], names=ticks)
    return Panel(x, y, lines, "best", condition.title, pictures=pictures[:: len(pictures) // _MOST_PICTURES + 1])


class ConditionFigures(Declaration):
    metrics = (_CLEAN_FRR, _CLEAN_FAR, Metric("threshold", "Threshold", "score"), MEAN_FRR, FRR, FAR)
    plots = (
        Plot("conditions", "Errors at the clean threshold, as one image of each pair is degraded", panels=_panels),
    )
    terms = verification.TERMS
    defining_settings = ("conditions", "far", "threshold", "missing")
    scores_from_kernels = True

    @classmethod
    def opening(cls, result: Result) -> list[str]:
        counts = result.counts
        far = result.settings["far"]
        basis = "" if far is None else f", as set for FAR {rate_name(far)} on the {counts['clean_pairs']:,} clean pairs"
        return [
            f"A pair is accepted if its {verdict.acceptance(result, result.metrics['threshold'])}{basis}. "
            f"Of {counts['genuine']:,} true matches, that rejects {_clean_and_worst(result, 'frr')}. "
            f"Of {counts['impostor']:,} pairs of strangers, it accepts {_clean_and_worst(result, 'far')}."
        ]

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        def row(title: str, step: str, names: Sequence[str]) -> list[str]:
            figures = [(result.metrics[name], result.intervals.get(name)) for name in names]
            return [
                title,
                step,
                *(text for rate, ends in figures for text in (FRR.show(rate), FRR.show_interval(ends))),
            ]

        rows = [["", "step", "FRR %", "95 % interval", "FAR %", "95 % interval"], row("clean", "", ["frr", "far"])]
        for name, amounts in _steps_of(result).items():
            for amount in amounts:
                title = _title(name) if amount == amounts[0] else ""
                rows.append(row(title, f"{amount:g}", [one.named(condition=name, step=amount) for one in (FRR, FAR)]))
        return [Table(_sample(result), rows)]

    @classmethod
    def brief(cls, result: Result) -> list[Block]:
        def spaced(cells: Sequence[str], width: int) -> str:
            return " ".join(cell.rjust(width) for cell in cells)

        metrics = result.metrics
        rows = [
            ["", "steps", "FRR %", "FAR %"],
            ["clean", "", f"{100 * metrics['frr']:.1f}", f"{100 * metrics['far']:.1f}"],
        ]
        for name, amounts in _steps_of(result).items():
            rates = (
                [f"{100 * metrics[one.named(condition=name, step=step)]:.1f}" for step in amounts] for one in (FRR, FAR)
            )
            rows.append(
                [_title(name), spaced([f"{step:g}" for step in amounts], 3), *(spaced(one, 5) for one in rates)]
            )
        return [Table(_sample(result), rows)]

    @classmethod
    def listed_curves(cls, result: Result) -> dict[str, str]:
        return {"conditions": "The errors at each step, with the rates as fractions"}


def _clean_and_worst(result: Result, rate: str) -> str:
    clean = f"{percent(result.metrics[rate])} % when they are clean"
    worst = max(records_of(result.curves["conditions"]), key=lambda row: row[rate])
    if not worst[rate] > result.metrics[rate]:
        return f"{clean}, and no more at any step"
    step = f"{worst['condition']} {worst['step']:g} ({CONDITIONS[worst['condition']].unit})"
    return f"{clean}, and at worst {percent(worst[rate])} %, with {step}"


def _title(name: str) -> str:
    return f"{name} ({CONDITIONS[name].unit})"


def _sample(result: Result) -> str:
    counts = result.counts
    return f"{counts['genuine']:,} genuine and {counts['impostor']:,} impostor pairs, with their second image degraded"
