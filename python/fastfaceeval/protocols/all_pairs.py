"""Verification over every pair of one labelled set."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from ..arrays import Array, NumpyArray, as_vectors, shape_of, to_numpy
from ..context import Progress
from ..errors import InputError
from ..metrics.devices import choose
from ..metrics.impostors import impostors_at_ranks
from ..metrics.rates import OperatingPoint, allowed_errors, checked_rates, just_above, unresolved
from ..metrics.search import Comparison
from ..metrics.similarity import score_pairs
from ..result import Result, timed
from .common import machine_settings

FARS = (1e-6, 1e-5, 1e-4)
GENUINE_BATCH = 1 << 23


def evaluate_all_pairs(
    embeddings: Array,
    labels: Array,
    far: Any = FARS,
    *,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """The exact TAR, threshold and error counts at each FAR. Rows with equal labels show one person."""
    values = math.prod(shape_of(embeddings))
    products = values * math.prod(shape_of(embeddings)[:1]) / 2
    context = choose(device, threads, progress, (embeddings,), products=products, values=values)
    vectors, fars = as_vectors(embeddings, "embeddings", context), checked_rates(far, "far")
    if not fars or max(fars) == 1:
        raise InputError("far must list at least one rate, each below 1")
    _, offsets, order = _core.group_rows(context, _as_ids(labels, vectors.rows))
    sizes = np.diff(offsets)
    genuine = int((sizes * (sizes - 1) // 2).sum())
    impostor = vectors.rows * (vectors.rows - 1) // 2 - genuine
    if genuine == 0 or impostor == 0:
        raise InputError(
            f"both classes are needed, but the labels give {genuine} genuine and {impostor} impostor pairs"
        )
    people = np.empty(vectors.rows, np.int32)
    people[order] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    timings: dict[str, float] = {}
    with timed(timings, "impostor"):
        comparison = Comparison(vectors, vectors, True, people, people)
        ranks = np.array([allowed_errors(rate, impostor) for rate in fars], np.int64)
        rejected, false_accepts = impostors_at_ranks(context.during("Comparing all pairs"), comparison, impostor, ranks)
    with timed(timings, "genuine"):
        false_rejects = np.zeros(len(fars), np.int64)
        for left, right in _genuine_pairs(offsets, order):
            scores = score_pairs(context, vectors, left, right)
            false_rejects += [int((scores <= score).sum()) for score in rejected.tolist()]

    metrics: dict[str, float] = {}
    for rate, threshold, *errors in zip(fars, just_above(rejected), false_accepts, false_rejects, strict=True):
        metrics |= OperatingPoint(float(threshold), int(errors[0]), int(errors[1]), genuine, impostor).metrics(rate)
    return Result(
        protocol="all_pairs",
        metrics=metrics,
        settings={"far": fars} | machine_settings(context),
        inputs={"embeddings": {"path": None}},
        timings=timings,
        counts={"genuine": genuine, "impostor": impostor, "images": vectors.rows, "subjects": len(sizes)},
        unresolved=unresolved("far", fars, impostor),
    )


def _as_ids(labels: Array, rows: int) -> NumpyArray:
    labels = to_numpy(labels, "labels")
    if labels.shape != (rows,):
        raise InputError(f"there are {rows} embeddings but labels has the shape {labels.shape}")
    if labels.dtype.kind not in "iu":
        if (labels != labels).any() or (labels.dtype == object and any(label is None for label in labels)):
            raise InputError("labels has missing values")
        labels = np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)[1]
    return np.array(labels, np.int64)


def _genuine_pairs(offsets: NumpyArray, order: NumpyArray) -> Iterator[tuple[NumpyArray, NumpyArray]]:
    """In batches: each row with the later rows of its group."""
    later = np.repeat(offsets[1:] - 1, np.diff(offsets)) - np.arange(len(order))
    before = np.concatenate([[0], np.cumsum(later)])
    first = 0
    while before[first] < before[-1]:
        last = min(int(np.searchsorted(before, before[first] + GENUINE_BATCH)), len(order))
        counts = later[first:last]
        partners = np.repeat(np.arange(first + 1, last + 1) - (before[first:last] - before[first]), counts)
        partners += np.arange(len(partners))
        yield np.repeat(order[first:last], counts), order[partners]
        first = last
