"""Keeps a network busy: photos become its input on several threads while it runs."""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ..io.stores.store import bytes_in
from .answers import Answer
from .buffers import Buffers
from .crops import Batch, Face, prepare, prepare_crops
from .long_runs import LongRun
from .photos import Photo, without_contents
from .recogniser import Recogniser
from .streams import batches, in_order

_TOGETHER = 32  # enough images that handing them to a thread costs little
_MOST_SMALL_BYTES = 1 << 16


class Finished(NamedTuple):
    """Together the `answers` have a row for each view of each photo, and took the network this many `seconds`."""

    photos: list[Photo]
    faces: list[Face]
    answers: list[Answer]
    seconds: float


class _Prepared(NamedTuple):
    photos: list[Photo]
    batch: Batch


def embed_in_batches(
    model: Recogniser, photos: Iterable[Photo], views: int, threads: int, long_run: LongRun | None = None
) -> Generator[Finished, None, None]:
    """Close it to stop the threads."""
    if model.network.send is not None and model.batch % views == 0:
        return _on_card(model, photos, views, threads)
    return _from_host(model, long_run or model, photos, views, threads)


def _from_host(
    model: Recogniser, runner: Recogniser | LongRun, photos: Iterable[Photo], views: int, threads: int
) -> Generator[Finished, None, None]:
    buffers = Buffers()

    def made_ready(some: list[Photo]) -> _Prepared:
        return _Prepared(without_contents(some), prepare(model, some, views, buffers=buffers))

    def finished(ready: _Prepared) -> Finished:
        start = time.perf_counter()
        answers = runner.embed_in_parts(ready.batch.images, ready.batch.points)
        return Finished(ready.photos, ready.batch.faces, answers, time.perf_counter() - start)

    size = math.ceil(runner.batch * math.ceil(_TOGETHER / runner.batch) / views)
    weigh = _weigher(4 * views * math.prod(model.preprocessing.shape))
    if model.network.streams:
        yield from in_order(lambda some: finished(made_ready(some)), batches(photos, size), threads, weigh)
        return
    groups = _doubled_if_small(photos, size) if runner.batch <= _TOGETHER else batches(photos, size)
    with closing(in_order(made_ready, groups, threads, weigh)) as prepared:
        # This is the caller's thread, which has the runtime's settings. `map` would hide a model's StopIteration.
        for ready in prepared:
            yield finished(ready)


def _doubled_if_small(photos: Iterable[Photo], size: int) -> Iterator[list[Photo]]:
    """Each group that the model's own thread takes holds it up, so small photos come in fewer groups."""
    groups = batches(photos, size)
    for group in groups:
        yield group + next(groups, []) if bytes_in(group[0].content) <= _MOST_SMALL_BYTES else group


def _on_card(model: Recogniser, photos: Iterable[Photo], views: int, threads: int) -> Generator[Finished, None, None]:
    """Each crop goes up once, as bytes. Two threads take turns, so one batch is sent while the other runs."""
    turn = threading.Lock()

    def made_ready(some: list[Photo]) -> _Prepared:
        batch = prepare_crops(model, some, views)
        return _Prepared(without_contents(some), batch)

    def finished(parts: list[_Prepared]) -> Finished:
        some = [one for part in parts for one in part.photos]
        images = model.send(np.concatenate([part.batch.images for part in parts]), views)
        listed = [part.batch.points for part in parts if part.batch.points is not None]
        points = np.concatenate(listed) if listed else None
        with turn:
            start = time.perf_counter()
            answer = model.embed_batch(images, points, len(some) * views)
            seconds = time.perf_counter() - start
        return Finished(some, [face for part in parts for face in part.batch.faces], [answer], seconds)

    photos_in_batch = model.batch // views
    together = math.gcd(photos_in_batch, _TOGETHER)
    weigh = _weigher(4 * math.prod(model.preprocessing.size))
    with closing(in_order(made_ready, batches(photos, together), threads, weigh)) as prepared:
        yield from in_order(finished, batches(prepared, photos_in_batch // together), 2)


def _weigher(prepared_bytes: int) -> Callable[[list[Photo]], int]:
    return lambda some: sum([bytes_in(one.content) for one in some]) + len(some) * prepared_bytes
