"""Conditions on metrics, for --require."""

import operator
import re
from argparse import ArgumentTypeError
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError
from ..metrics.rates import rate_name
from ..report.names import label
from ..result import Result

_TESTS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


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
        return cls(metric, match[2], float(f"{float(match[3]) / 100:.15g}") if match[4] else float(match[3]))

    def rate(self, kind: str) -> float | None:
        """The FAR or FPIR that the metric is taken at."""
        match = re.search(rf"_at_{kind}_({_NUMBER})", self.metric)
        return float(match[1]) if match and not self.metric.startswith("val") else None

    def __str__(self) -> str:
        return f"{self.metric}{self.test}{self.bound:.15g}"


def enforce(requirements: Sequence[Requirement], results: Sequence[Result]) -> None:
    """Each must hold in every result. A figure that is undefined, or that the data cannot resolve, does not."""
    failures = []
    for requirement in requirements:
        for result in results:
            name, place = requirement.metric, f" in {label(result)}" * (len(results) > 1)
            if name not in result.metrics:
                from difflib import get_close_matches

                known = get_close_matches(name, result.metrics, 5, 0.4) or list(result.metrics)[:5]
                raise InputError(f"--require: there is no metric {name!r}{place}; the nearest are {', '.join(known)}")
            if not result.resolves(name):
                failures.append(f"not met: {requirement}{place}: the data has too few impostors to resolve this rate")
            elif not _TESTS[requirement.test](value := result.metrics[name], requirement.bound):
                failures.append(f"not met: {requirement}{place}: it is {value if value == value else 'undefined'}")
    if failures:
        raise RequirementFailed(*failures)
