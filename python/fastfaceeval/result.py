"""The outcome of one evaluation."""

import math
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .arrays import NumpyArray
from .version import __version__

if TYPE_CHECKING:
    from .protocols.wider.details import Matches

SCHEMA = 1
LOWER_IS_BETTER = ("eer", "far", "frr")
_RATE = r"\d[\d.]*(?:e-\d+)?"
# The figures that a report leads with, in its order.
_HEADLINE = (
    "accuracy",
    f"published_tar_at_far_{_RATE}",
    f"tar_at_far_{_RATE}",
    "auc|eer|far|frr|accuracy_at_threshold",
    r"rank_\d+|closed_set_rank_1",
    "(published_)?map",
    f"published_tpir_at_fpir_{_RATE}",
    f"tpir_at_fpir_{_RATE}",
    "ap(_easy|_medium|_hard)?",
)


@dataclass(frozen=True, eq=False)
class Result:
    """docs/results.md describes each field and metric."""

    protocol: str
    metrics: dict[str, float]
    settings: dict[str, Any]
    inputs: dict[str, Any]
    timings: dict[str, float]
    counts: dict[str, int] = field(default_factory=dict)
    curves: dict[str, dict[str, NumpyArray]] = field(default_factory=dict, repr=False)
    worst: dict[str, list[dict[str, Any]]] = field(default_factory=dict, repr=False)
    unresolved: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    scores: NumpyArray | None = field(default=None, repr=False)
    matches: "Matches | None" = field(default=None, repr=False)
    embeddings: dict[str, NumpyArray] | None = field(default=None, repr=False)
    data: dict[str, str] = field(default_factory=dict, repr=False)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict, repr=False)
    interval_method: str | None = None
    draws: dict[str, NumpyArray] = field(default_factory=dict, repr=False)
    compared: tuple["Result", ...] = field(default=(), repr=False)
    # For printing: a number of fewer digits that accepts the same scores as each threshold.
    short_thresholds: dict[float, float] = field(default_factory=dict, repr=False)

    @property
    def headline(self) -> list[str]:
        return [name for pattern in _HEADLINE for name in self.metrics if re.fullmatch(pattern, name)]

    def resolves(self, metric: str) -> bool:
        """False for a figure at a rate that allows less than one error in this data."""
        return not any(re.search(rf"_at_{re.escape(rate)}(_|$)", metric) for rate in self.unresolved)

    def to_dict(self) -> dict[str, Any]:
        """The figures and their record, for JSON, with None where a value is not finite."""
        from base64 import b64encode

        document = {
            "schema": SCHEMA,
            "version": __version__,
            "protocol": self.protocol,
            "metrics": self.metrics,
            "intervals": {name: list(bounds) for name, bounds in self.intervals.items()},
            "interval_method": self.interval_method,
            "settings": self.settings,
            "data": self.data,
            "inputs": self.inputs,
            "timings": self.timings,
            "counts": self.counts,
            "unresolved": list(self.unresolved),
            "notes": list(self.notes),
            "worst": self.worst,
            "curves": {
                name: {column: list(map(_finite, values.tolist())) for column, values in curve.items()}
                for name, curve in self.curves.items()
            },
            "draws": {
                name: [b64encode(row.astype("<f4").data).decode() for row in rows] for name, rows in self.draws.items()
            },
        }
        return document | {key: as_json(document[key]) for key in ("metrics", "settings", "inputs", "counts", "worst")}

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "Result":
        """The inverse of `to_dict`, with NaN for what was not finite."""
        from base64 import b64decode

        def number(value: Any) -> Any:
            return math.nan if value is None else value if type(value) is int else float(value)

        return cls(
            protocol=str(document["protocol"]),
            metrics={name: number(value) for name, value in document["metrics"].items()},
            settings=dict(document["settings"]),
            inputs=dict(document["inputs"]),
            timings={name: float(value) for name, value in document["timings"].items()},
            counts={name: int(value) for name, value in document["counts"].items()},
            curves={
                name: {
                    column: np.array([one if isinstance(one, str | bool) else number(one) for one in values])
                    for column, values in curve.items()
                }
                for name, curve in document["curves"].items()
            },
            worst=dict(document["worst"]),
            unresolved=tuple(map(str, document["unresolved"])),
            notes=tuple(map(str, document["notes"])),
            data=dict(document["data"]),
            intervals={name: (float(low), float(high)) for name, (low, high) in document["intervals"].items()},
            interval_method=document["interval_method"],
            draws={
                name: np.stack([np.frombuffer(b64decode(row), "<f4") for row in rows])
                for name, rows in document["draws"].items()
            },
        )

    def to_json(self) -> str:
        import json

        return json.dumps(self.to_dict(), allow_nan=False)


def as_json(value: Any) -> Any:
    """Returns a copy in JSON's own types, whatever NumPy numbers, tuples or paths the caller's options held."""
    if isinstance(value, dict):
        return {str(key): as_json(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, np.generic | np.ndarray):
        return as_json(value.tolist())
    return os.fspath(value) if isinstance(value, os.PathLike) else _finite(value)


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def timed(timings: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[stage] = timings.get(stage, 0.0) + time.perf_counter() - start
