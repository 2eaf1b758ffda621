"""Conditions on metrics, for --require."""

import operator
import re
from argparse import ArgumentTypeError
from collections.abc import Sequence
from typing import NamedTuple

from ..engine.declaration import label
from ..errors import InputError
from ..metrics.rates import allowed_errors, rate_name
from ..result import Result

_TESTS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FRACTIONS = r"(published_|closed_set_|mean_|max_|gallery_\d_)*"
_FRACTIONS += r"(accuracy|tar|tpir|val|far|frr|hter|eer|auc|rank|map|ap|recall|precision)(_|$)"


class RequirementFailed(Exception):
    """Its arguments say which."""


class Requirement(NamedTuple):
    metric: str
    test: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        match = len(text) < 500 and re.fullmatch(
            rf"\s*(\S.*?)\s*({'|'.join(_TESTS)})\s*([-+]?{_NUMBER})\s*(%?)\s*", text
        )
        if not match:
            raise ArgumentTypeError(
                f"expected a metric, one of {' '.join(_TESTS)} and a number, in quotes, not {text!r}"
            )
        metric = re.sub(rf"(_at_(?:far|fpir)_)({_NUMBER})", lambda rate: rate[1] + rate_name(float(rate[2])), match[1])
        bound = float(f"{float(match[3]) / 100:.15g}") if match[4] else float(match[3])
        if abs(bound) > 1 and re.match(_FRACTIONS, metric):
            raise ArgumentTypeError(f"{metric} is a fraction; for a percentage write {match[3]}%")
        return cls(metric, match[2], bound)

    def rate(self, kind: str) -> float | None:
        """The FAR, FPIR or precision that the metric is taken at."""
        match = re.search(rf"_at_{kind}_({_NUMBER})", self.metric)
        return float(match[1]) if match and not self.metric.startswith("val") else None

    def is_resolved_by(self, result: Result) -> bool:
        """A limit on an error rate must allow at least one error in the data, unless it asks for none at all."""
        kind, _, group = self.metric.partition("_group_")
        if kind in ("far", "frr") and self.test[0] == "<" and self.bound > 0:
            counted = "impostor" if kind == "far" else "genuine"
            table = result.curves.get("groups", {})
            trials = int(table[counted][table["group"] == group][0]) if group else result.counts[counted]
            return trials > 0 and allowed_errors(self.bound, trials) > 0
        return result.resolves(self.metric)

    def __str__(self) -> str:
        return f"{self.metric}{self.test}{self.bound:.15g}"


def enforce(requirements: Sequence[Requirement], results: Sequence[Result]) -> None:
    """Each must hold in every result. A figure that is undefined, or that the data cannot resolve, does not."""
    failures = []
    for requirement in requirements:
        overall = requirement.metric == "mean_accuracy" and all("accuracy" in one.metrics for one in results)
        mean = sum(one.metrics.get("accuracy", 0) for one in results) / len(results)
        checked = [Result("pairs", {"mean_accuracy": mean}, {}, {}, {})] if overall else results
        for result in checked:
            name = requirement.metric
            place = f" in {label(result)}" * (len(checked) > 1)
            if name not in result.metrics:
                from difflib import get_close_matches

                known = get_close_matches(name, result.metrics, 5, 0.4) or list(result.metrics)[:5]
                raise InputError(f"--require: there is no metric {name!r}{place}; the nearest are {', '.join(known)}")
            if not requirement.is_resolved_by(result):
                failures.append(f"not met: {requirement}{place}: the data has too few trials to resolve this rate")
            elif not _TESTS[requirement.test](value := result.metrics[name], requirement.bound):
                failures.append(f"not met: {requirement}{place}: it is {value if value == value else 'undefined'}")
    if failures:
        raise RequirementFailed(*failures)
