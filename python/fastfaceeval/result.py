"""The outcome of one evaluation."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .arrays import NumpyArray
from .version import __version__

if TYPE_CHECKING:
    from .protocols.wider_details import Matches

SCHEMA = 1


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

    def to_dict(self) -> dict[str, Any]:
        """Everything but the scores, matches and embeddings, in JSON's types. What is not finite becomes None."""
        return {
            "schema": SCHEMA,
            "version": __version__,
            "protocol": self.protocol,
            "metrics": {name: _finite(value) for name, value in self.metrics.items()},
            "settings": self.settings,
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
        }

    def to_json(self) -> str:
        import json

        return json.dumps(self.to_dict(), allow_nan=False)


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def timed(timings: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[stage] = timings.get(stage, 0.0) + time.perf_counter() - start
