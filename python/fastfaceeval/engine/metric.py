"""What each figure of a result means."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ..errors import DeclarationError
from ..metrics.rates import rate_name

Unit = Literal["fraction", "count", "score", "number"]
UNSIGNED_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

_PLACEHOLDER = re.compile(r"\{(\w+):?(\w*)\}")
_PATTERNS = {"": ".+", "word": "[a-z]+", "d": r"\d+", "g": UNSIGNED_NUMBER, "rate": UNSIGNED_NUMBER}
_NEGLIGIBLE = 1e-3  # of an interval's upper end
_DIGITS = {"fraction": ".2f", "count": ",.0f", "score": ".6g", "number": ".6g"}


@dataclass(frozen=True, eq=False)
class Metric:
    """One figure, or a template for several, such as `tar_at_far_{far:rate}` with the title `TAR at FAR {far}`.

    A placeholder takes any text, or with a form a `word`, a whole number (`d`), a number (`g`) or a `rate` such
    as 1e-4. If an option of rates has the placeholder's name, a gate on the figure adds its rate to that option.

    Parameters:
        unit: A fraction is shown in percent. A score is a threshold, and is turned round for distances.
        better: The direction in which `compare` finds a result better.
        headline: Reports lead with the figure, and `compare` judges it.
        trials: The counts whose sum the figure is a share of. They may hold its placeholders.
        digits: The format of the shown value.
        analysed: The figure comes only with `analyse`, which a gate on it therefore turns on.
    """

    name: str
    title: str
    unit: Unit = "fraction"
    better: Literal["higher", "lower"] | None = None
    headline: bool = False
    trials: tuple[str, ...] = ()
    digits: str = ""
    analysed: bool = False
    # A figure that was matched by a template has its placeholders' values, and the names of those that are rates.
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    rates: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.unit not in _DIGITS or self.better not in ("higher", "lower", None):
            raise DeclarationError(
                f"{self.name}: the unit is one of {', '.join(_DIGITS)}, and better is higher or lower"
            )
        if self.headline and not self.better:
            raise DeclarationError(f"{self.name}: a headline metric must say whether higher or lower is better")
        if isinstance(self.trials, str) or not isinstance(self.digits, str):
            raise DeclarationError(f"{self.name}: trials is a tuple of the names of counts, and digits is like '.2f'")
        forms = dict(_PLACEHOLDER.findall(self.name))
        used = {key for text in (self.title, *self.trials) for key, _ in _PLACEHOLDER.findall(text)}
        if not self.values and not (used <= forms.keys() and set(forms.values()) <= _PATTERNS.keys()):
            raise DeclarationError(f"{self.name}: a placeholder has an unknown form, or is not in the name")

    @property
    def plain_name(self) -> str:
        """The name without its placeholders' forms."""
        return _PLACEHOLDER.sub(r"{\1}", self.name)

    def named(self, **values: object) -> str:
        """Returns the name of the figure that has these values in its placeholders."""
        return _PLACEHOLDER.sub(lambda place: _written(values[place[1]], place[2]), self.name)

    def matching(self, name: str) -> "Metric | None":
        """Returns the one figure of this template that has the name, however its numbers are written."""
        found = name.startswith(self.name.partition("{")[0]) and _pattern(self.name).fullmatch(name)
        if not found:
            return None
        forms = dict(_PLACEHOLDER.findall(self.name))
        values = {key: _written(found[key], form) for key, form in forms.items()}
        title, *trials = (_PLACEHOLDER.sub(lambda place: values[place[1]], text) for text in (self.title, *self.trials))
        rates = tuple(key for key, form in forms.items() if form == "rate")
        return replace(self, name=self.named(**values), title=title, trials=tuple(trials), values=values, rates=rates)

    def count_trials(self, counts: Mapping[str, int]) -> int:
        return sum(counts.get(name, 0) for name in self.trials)

    def show(self, value: float, sign: str = "") -> str:
        """Returns a value as tables show it. A fraction is in percent, without the % sign."""
        if not math.isfinite(value):
            return "undefined"
        return format(100 * value if self.unit == "fraction" else value, sign + (self.digits or _DIGITS[self.unit]))

    def show_interval(self, bounds: tuple[float, float] | None, sign: str = "") -> str:
        if bounds is None or math.isnan(bounds[0]):
            return ""
        low, high = bounds
        low = 0 if self.unit == "fraction" and 0 < low < high * _NEGLIGIBLE else low
        return f"{self.show(low, sign)} to {self.show(high, sign)}"


def _written(value: object, form: str) -> str:
    writers: dict[str, Callable[[float], str]] = {"rate": rate_name, "g": "{:g}".format}
    return writers[form](float(str(value))) if form in writers else str(value)


@functools.cache
def _pattern(template: str) -> re.Pattern[str]:
    text, *rest = _PLACEHOLDER.split(template)
    pattern = re.escape(text)
    for key, form, text in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        pattern += f"(?P<{key}>{_PATTERNS[form]}){re.escape(text)}"
    return re.compile(pattern, re.DOTALL)


class Catalogue:
    """A protocol's metrics, by the names of their figures. Of two templates, that with more plain text wins."""

    def __init__(self, metrics: Iterable[Metric]) -> None:
        self.metrics = tuple(metrics)
        self._locate = functools.lru_cache(4096)(self._search)

    def _search(self, name: str) -> tuple[int, Metric] | None:
        for place, metric in enumerate(self.metrics):
            if metric.name == name:
                return place, metric
        templates = ((place, metric) for place, metric in enumerate(self.metrics) if "{" in metric.name)
        found = [(place, figure) for place, metric in templates if (figure := metric.matching(name))]
        return max(found, key=lambda one: len(_PLACEHOLDER.sub("", self.metrics[one[0]].name)), default=None)

    def find(self, name: str) -> Metric | None:
        found = self._locate(name)
        return None if found is None else found[1]

    def __getitem__(self, name: str) -> Metric:
        """A figure that is not declared, as in a file from a later version, is a plain number."""
        return self.find(name) or Metric(name, name, "number")

    def headline(self, names: Iterable[str]) -> list[str]:
        """Returns the headline figures among these, in the order of their declarations."""
        places = {name: found[0] for name in names if (found := self._locate(name)) and found[1].headline}
        return sorted(places, key=places.__getitem__)

    def first_headline(self, names: Iterable[str]) -> list[str]:
        """Returns the figures of the first headline metric that has any among these."""
        leading = self.headline(names)
        places = [found[0] for name in leading if (found := self._locate(name))]
        return leading[: places.count(places[0])] if places else []
