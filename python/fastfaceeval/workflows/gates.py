"""Conditions on metrics, which a run must meet."""

import math
import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..engine.declaration import declaration_of, label
from ..engine.metric import UNSIGNED_NUMBER, Catalogue, Metric
from ..engine.protocol import CommandValues, Protocol
from ..errors import InputError, RequirementFailed
from ..metrics.rates import allowed_errors
from ..result import Result

_TESTS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
_MEAN = "mean_"  # before a metric's name, its mean over the results
_MOST_CHARACTERS = 500


class Requirement(NamedTuple):
    name: str
    test: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        pattern = rf"\s*(\S.*?)\s*({'|'.join(_TESTS)})\s*([-+]?{UNSIGNED_NUMBER})\s*(%?)\s*"
        if not (match := len(text) < _MOST_CHARACTERS and re.fullmatch(pattern, text)):
            raise InputError(
                f"--require takes a metric, one of {' '.join(_TESTS)} and a number, in quotes, not {text!r}"
            )
        bound = float(f"{float(match[3]) / 100:.15g}") if match[4] else float(match[3])
        return cls(match[1], match[2], bound)

    def metric_in(self, catalogue: Catalogue) -> Metric | None:
        """Returns the metric that it names, or whose mean it names. A fraction cannot have a bound above 1."""
        metric = catalogue.find(self.name) or catalogue.find(self.name.removeprefix(_MEAN))
        if metric and metric.unit == "fraction" and abs(self.bound) > 1:
            raise InputError(f"--require: {self.name} is a fraction; for a percentage write {self.bound:.15g}%")
        return metric

    def has_figure(self, result: Result) -> bool:
        metric = self.metric_in(declaration_of(result).catalogue_of(result))
        return metric is not None and metric.name in result.metrics

    def failures(self, results: Sequence[Result], name_each: bool = False) -> list[str]:
        """Returns a line for each result that fails. A figure that is undefined or unresolved does."""
        catalogue = declaration_of(results[0]).catalogue_of(results[0])
        metric = self.metric_in(catalogue)
        is_mean = metric is not None and catalogue.find(self.name) is None
        places = [f" in {label(result)}" if name_each or len(results) > 1 else "" for result in results]
        for result, place in zip(results, places, strict=True):
            if metric is None or metric.name not in result.metrics:
                raise _unknown(self.name, place, list(result.metrics))
        assert metric
        values = [result.metrics[metric.name] for result in results]
        resolved = [self._is_resolved(metric, result) for result in results]
        if is_mean:
            outcomes = [("", sum(values) / len(values), all(resolved))]
        else:
            outcomes = list(zip(places, values, resolved, strict=True))
        condition = f"{_MEAN if is_mean else ''}{metric.name}{self.test}{self.bound:.15g}"
        return [f"not met: {condition}{place}: {fault}" for place, *found in outcomes if (fault := self._fault(*found))]

    def _fault(self, value: float, is_resolved: object) -> str | None:
        if not is_resolved:
            return "the data has too few trials to resolve this rate"
        if _TESTS[self.test](value, self.bound):
            return None
        return f"it is {'undefined' if math.isnan(value) else value}"

    def _is_resolved(self, metric: Metric, result: Result) -> bool:
        """A limit on an error rate must allow at least one error in the data, unless it asks for none at all."""
        trials = declaration_of(result).count_trials(result, metric)
        if trials is not None and metric.better == "lower" and self.test.startswith("<") and self.bound > 0:
            return trials > 0 and allowed_errors(self.bound, trials) > 0 and result.resolves(metric.name)
        return result.resolves(metric.name)


def _unknown(name: str, place: str, known: list[str]) -> InputError:
    from difflib import get_close_matches

    nearest = get_close_matches(name, known, 5, 0.4) or known[:5]
    return InputError(f"--require: there is no metric {name!r}{place}; the nearest are {', '.join(nearest)}")


def add_targets(protocol: type[Protocol], given: CommandValues, requirements: Sequence[Requirement]) -> None:
    """A gate on a figure at some rate asks for that rate."""
    for requirement in requirements:
        metric = requirement.metric_in(protocol.catalogue)
        for name, rate in metric.values.items() if metric else ():
            if name in given and protocol.options[name].is_rates:
                given[name] = list(dict.fromkeys([*protocol.options[name].checked(given[name]), float(rate)]))


def enforce(requirements: Sequence[Requirement], results: Sequence[Result]) -> None:
    if failures := [line for requirement in requirements for line in requirement.failures(results)]:
        raise RequirementFailed(*failures)
