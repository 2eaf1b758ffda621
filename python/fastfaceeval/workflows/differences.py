"""The differences between results on the same data, with paired intervals and a verdict for each."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .. import registry
from ..arrays import NumpyArray
from ..engine.declaration import Declaration, declaration_named, declaration_of, label, metric_of, starred_title
from ..engine.fingerprints import OWN, UNITS
from ..engine.intervals import BY_LINKED_IMAGES, BY_PAIR, OLD_DRAWS
from ..engine.metric import Catalogue, Metric
from ..engine.tables import Block, Table, records_of
from ..errors import printable
from ..metrics.bootstrap import TAIL, Draws, margins
from ..result import Result

SEVERAL_SETS = "Comparison"  # the title where the results name their data differently
_DRAW_ROUNDING = 2e-8
_LEAST_TRIALS = 3  # that a margin spans, as in the rule of three
_PARTS = {"difference": "", "low": "_low", "high": "_high"}


class Difference(NamedTuple):
    """One row of the `differences` curve."""

    result: str
    metric: str
    baseline: float
    value: float
    difference: float
    low: float
    high: float
    verdict: str

    def figures(self, ending: str) -> dict[str, float]:
        return {f"{self.metric}_difference{part}{ending}": getattr(self, key) for key, part in _PARTS.items()}


class Pairing(NamedTuple):
    """Each result's draws, under a `method` that they share. Without one, there is no verdict."""

    method: str | None
    draws: list[Draws]
    notes: list[str]


def pair_draws(results: Sequence[Result]) -> Pairing:
    methods = {one.interval_method for one in results}
    method = results[0].interval_method if len(methods) == 1 else None
    draws = [one.draws for one in results]
    ignored: tuple[str, ...] = (OWN,)
    notes = []
    if methods == {BY_PAIR, BY_LINKED_IMAGES}:
        method = BY_PAIR
        ignored = (OWN, UNITS)
        draws = [one | {name.removeprefix(OLD_DRAWS): one[name] for name in one if OLD_DRAWS in name} for one in draws]
        notes.append(
            "One result was drawn pair by pair, so all were, and the intervals may be too narrow. Run it again."
        )
    parts = {part: own for part, own in results[0].data.items() if not part.startswith(ignored)}
    if method is None:
        notes.append(
            "There is no verdict: not all the results have intervals of one kind. "
            "Save each with --out, or in Python make it with analyse=True."
        )
    elif any(one.data.get(part, own) != own for one in results for part, own in parts.items()):
        method = None
        notes.append("There is no verdict: the results name their subjects differently, so their draws do not pair.")
    return Pairing(method, draws, notes)


def difference_of(results: Sequence[Result], at: int, name: str, pairing: Pairing) -> Difference:
    """Compares one figure of the result at this place with the first result's."""
    baseline = results[0]
    other = results[at]
    metric = metric_of(baseline, name)
    difference = other.metrics[name] - baseline.metrics[name]
    own = pairing.draws[0].get(name)
    theirs = pairing.draws[at].get(name)
    low = high = math.nan
    if pairing.method and own is not None and theirs is not None and own.shape == theirs.shape:
        low, high = _interval(difference, own, theirs, declaration_of(baseline).count_trials(baseline, metric))
    values = baseline.metrics[name], other.metrics[name], difference, low, high
    return Difference(other.settings.get("name", ""), name, *values, _verdict(metric, low, high))


def _interval(difference: float, own: NumpyArray, theirs: NumpyArray, trials: int | None) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):  # in a tiny set, some draws are infinite in both
        changes = theirs - own
    below, above = margins(changes)
    # A few trials that change sides give a bootstrap too little to resample.
    least = _LEAST_TRIALS / trials if trials else 0.0
    below = min(below, -least)
    above = max(above, least)
    if np.mean(np.abs(difference + changes[0]) < _DRAW_ROUNDING) >= TAIL:
        # So many draws show no difference at all that no correction of the margins may exclude zero.
        below = min(below, -difference)
        above = max(above, -difference)
    return _without_rounding_error(difference + below), _without_rounding_error(difference + above)


def _without_rounding_error(bound: float) -> float:
    """Draws are float32, so a bound that is exactly zero comes out a little to either side."""
    return 0.0 if abs(bound) < _DRAW_ROUNDING else round(bound, 12)


def _verdict(metric: Metric, low: float, high: float) -> str:
    if math.isnan(low):
        return "unknown"
    if low <= 0 <= high:
        return "unclear"
    direction = "higher" if low > 0 else "lower"
    return "better" if direction == metric.better else "worse"


def _with_differences(metrics: Iterable[Metric]) -> Iterator[Metric]:
    for metric in metrics:
        if not metric.headline:
            continue
        yield Metric(metric.name, metric.title, metric.unit, digits=metric.digits)
        for part in _PARTS.values():
            for ending in ("", "_{place:d}"):
                yield Metric(f"{metric.name}_difference{part}{ending}", f"Difference in {metric.title}", metric.unit)


@functools.cache
def _catalogue(*compared: Catalogue) -> Catalogue:
    """Every row of a table asks for it, and a Catalogue remembers the names that it has found."""
    return Catalogue(_with_differences(metric for catalogue in compared for metric in catalogue.metrics))


class Differences(Declaration, name="compare"):
    @classmethod
    def catalogue_of(cls, result: Result) -> Catalogue:
        """A comparison that was saved no longer holds its results, so any protocol may explain its figures."""
        names = [result.compared[0].protocol] if result.compared else registry.names()
        return _catalogue(*(declaration_named(name).catalogue for name in names))

    @classmethod
    def heading(cls, result: Result) -> list[str]:
        return []

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        return [_table(result), "\n".join(_verdicts(result))]

    @classmethod
    def lead(cls, result: Result) -> list[Block]:
        return [*_verdicts(result), _table(result)]


def _rows(result: Result) -> list[Difference]:
    return [Difference(**row) for row in records_of(result.curves["differences"])]


def _table(result: Result) -> Table:
    baseline, *others = map(printable, result.settings["results"])
    catalogue = Differences.catalogue_of(result)
    differences = _rows(result)
    in_percent = all(catalogue[one.metric].unit == "fraction" for one in differences)
    heads = ["%" if in_percent else "", baseline]
    for name in others:
        heads += [name, "difference", "95 % interval", "verdict"]
    rows: dict[str, list[str]] = {}
    for one in differences:
        metric = catalogue[one.metric]
        if one.metric not in rows:
            rows[one.metric] = [starred_title(result, one.metric, not in_percent), metric.show(one.baseline)]
        interval = metric.show_interval((one.low, one.high), "+")
        rows[one.metric] += [metric.show(one.value), metric.show(one.difference, "+"), interval, one.verdict]
    method = f"; intervals: {result.interval_method}" if result.interval_method else ""
    return Table(f"{label(result)}{method}", [heads, *rows.values()])


def _verdicts(result: Result) -> list[str]:
    baseline, *others = result.settings["results"]
    differences = _rows(result)
    place = "" if result.settings["dataset"] == SEVERAL_SETS else f"{result.settings['dataset']}: "
    sentences = []
    for name in others:
        found = [one.verdict for one in differences if one.result == name and one.verdict != "unknown"]
        sentences.append(printable(place + _sentence(name, baseline, found)))
    return sentences


def _sentence(name: str, baseline: str, verdicts: list[str]) -> str:
    better = verdicts.count("better")
    worse = verdicts.count("worse")
    count = len(verdicts)
    if not verdicts:
        return f"Whether {name} beats {baseline} is unknown, since there are no paired intervals."
    if better and worse:
        return f"Mixed: {name} is better than {baseline} on {better} of {count} figures, and worse on {worse}."
    if better or worse:
        winner, loser = (name, baseline) if better else (baseline, name)
        return f"{winner} beats {loser}: it is better on {better + worse} of {count} figures, and worse on none."
    return f"No clear difference between {name} and {baseline}: each of the {count} intervals includes zero."
