"""The outcome of one evaluation."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypedDict

import numpy as np

from .arrays import NumpyArray
from .version import __version__

SCHEMA = 1
WORST_LISTED = 20  # of each kind of error, in a report
IMAGE_KEYS = ("first", "second", "image")  # those of a ListedError that name an image

Settings: TypeAlias = dict[str, Any]  # each protocol has its own keys, with values that JSON can hold
Curve: TypeAlias = dict[str, NumpyArray]


class InputRecord(TypedDict, total=False):
    path: str | None  # None for an input in memory
    bytes: int
    columns: dict[str, str]
    sha256: str
    sha256_of_sample: str


class ListedError(TypedDict, total=False):
    """A pair or a detection among the worst. An image without a name is given by its row."""

    first: str | int
    second: str | int
    image: str
    row: int
    line: int
    score: float
    iou: float
    suspect_label: bool
    identity: str
    other: str


class Matches(Protocol):
    """Each detection's fate, by image in the ground truth's order and then in the order given."""

    @property
    def names(self) -> list[str]: ...
    @property
    def subsets(self) -> tuple[str, ...]: ...
    @property
    def image(self) -> NumpyArray: ...
    @property
    def row(self) -> NumpyArray: ...
    @property
    def score(self) -> NumpyArray: ...
    @property
    def iou(self) -> NumpyArray: ...
    @property
    def face(self) -> NumpyArray: ...
    def outcome(self, subset: str | None = None) -> NumpyArray: ...


@dataclass(frozen=True, eq=False)
class Result:
    """docs/results.md describes each field and metric."""

    protocol: str
    metrics: dict[str, float]
    settings: Settings
    inputs: dict[str, InputRecord]
    timings: dict[str, float]
    counts: dict[str, int] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict, repr=False)
    worst: dict[str, list[ListedError]] = field(default_factory=dict, repr=False)
    unresolved: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    scores: NumpyArray | None = field(default=None, repr=False)
    matches: Matches | None = field(default=None, repr=False)
    embeddings: dict[str, NumpyArray] | None = field(default=None, repr=False)
    data: dict[str, str] = field(default_factory=dict, repr=False)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict, repr=False)
    interval_method: str | None = None
    draws: dict[str, NumpyArray] = field(default_factory=dict, repr=False)
    compared: tuple["Result", ...] = field(default=(), repr=False)
    # For printing: a number of fewer digits that accepts the same scores as each threshold.
    short_thresholds: dict[float, float] = field(default_factory=dict, repr=False)
    # Other methods' results, which a report ranks and plots beside this one.
    baselines: tuple["Result", ...] = field(default=(), repr=False)
    arrays: dict[str, NumpyArray] = field(default_factory=dict, repr=False)  # any more, for Python callers alone
    # The parameters, dimensions and images_per_second of the model, as far as they are known.
    model_facts: dict[str, float] = field(default_factory=dict, repr=False)

    def resolves(self, metric: str) -> bool:
        """Returns False for a figure at a rate that allows less than one error in this data."""
        return is_resolved(metric, self.unresolved)

    def to_dict(self) -> dict[str, Any]:
        """Returns the figures and their record, for JSON, with None where a value is not finite."""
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
            "model_facts": self.model_facts,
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
        """Reverses `to_dict`, with NaN for what was not finite."""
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
            model_facts={name: number(value) for name, value in document.get("model_facts", {}).items()},
            draws={
                name: np.stack([np.frombuffer(b64decode(row), "<f4") for row in rows])
                for name, rows in document["draws"].items()
            },
        )

    def to_json(self) -> str:
        import json

        return json.dumps(self.to_dict(), allow_nan=False)


def is_resolved(metric: str, unresolved: Iterable[str]) -> bool:
    return not any(f"_at_{rate}_" in f"{metric}_" for rate in unresolved)


def as_json(value: Any) -> Any:
    """Returns a copy in JSON's own types, whatever NumPy numbers, tuples or paths the caller's options held."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Mapping):
        return {str(key): as_json(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, np.generic | np.ndarray):
        return as_json(value.tolist())
    return os.fspath(value) if isinstance(value, os.PathLike) else _finite(value)


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
