"""Embeds a set of images: reading, decoding and inference overlap, and equal inputs are embedded once."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from ..stored import StoredMatrix
from . import sample
from .cache import Cache
from .crops import NO_FACE, Photo, prepare
from .recogniser import Recogniser
from .streams import batches, in_order

READ_TOGETHER = 32
MOST_READERS = 4


class UnusableEmbedding(InputError):
    """The model gave NaN, infinity or zeros."""


@dataclass(frozen=True, eq=False)
class Embedded:
    """The views are in a nameless temporary file, so memory does not grow with the images."""

    views: list[StoredMatrix]
    faces: NumpyArray
    counts: dict[str, int]
    notes: tuple[str, ...]


class _Input(NamedTuple):
    row: int
    key: bytes
    photo: Photo


def embed_photos(
    context: Context, model: Recogniser, count: int, fetch: Callable[[int], Photo], flip: bool
) -> Embedded:
    identity = model.identity if model.cache else None
    with ExitStack() as stack:
        cache = None if identity is None else stack.enter_context(closing(Cache(f"{int(flip)}{identity}")))
        run = _Run(
            context.during("Embedding"),
            model,
            fetch,
            cache,
            _Rows(stack.enter_context(tempfile.TemporaryFile()), count, 1 + flip),
        )
        stack.enter_context(model.network.in_use())
        tried = np.unique(np.linspace(0, count - 1, sample.SAMPLE).astype(int)).tolist() if model.sample_check else []
        if tried:
            sample.check_landmarks([fetch(row) for row in tried])
            run.cover(tried)
            distinct = list(run.first_rows.values())
            sample.check_embeddings(
                model, np.array([run.rows.read(row) for row in distinct]), run.rows.faces[distinct].tolist()
            )
        run.cover(np.delete(np.arange(count), tried))
        views = run.rows.matrices()
    counts = {"distinct_images": len(run.first_rows), "cached_images": run.cached}
    return Embedded(views, run.rows.faces, counts, (cache.problem,) if cache and cache.problem else ())


class _Rows:
    """Each view's matrix, one after the other in a file. A record is a row's views and its kind of face."""

    def __init__(self, file: BinaryIO, count: int, views: int) -> None:
        self._descriptor = file.fileno()
        self.count = count
        self.views = views
        self._width = 0
        self.faces = np.zeros(count, np.uint8)

    def _place(self, view: int, row: int) -> int:
        return (view * self.count + row) * self._width

    def write(self, row: int, record: bytes) -> None:
        width = (len(record) - 1) // self.views
        if self._width not in (0, width):
            raise InputError(f"the model gave embeddings of {self._width // 4} dimensions, and then of {width // 4}")
        self._width = width
        self.faces[row] = record[-1]
        try:
            for view in range(self.views):
                if (
                    os.pwrite(self._descriptor, record[view * width : (view + 1) * width], self._place(view, row))
                    < width
                ):
                    raise OSError("the disk is full")
        except OSError as error:
            raise OSError(f"cannot keep the embeddings in {tempfile.gettempdir()} ({error}); set TMPDIR") from None

    def record(self, row: int) -> bytes:
        views = (os.pread(self._descriptor, self._width, self._place(view, row)) for view in range(self.views))
        return b"".join(views) + bytes([int(self.faces[row])])

    def read(self, row: int) -> NumpyArray:
        return np.frombuffer(self.record(row), np.float32, self._width // 4)

    def matrices(self) -> list[StoredMatrix]:
        shape = self.count, self._width // 4
        return [
            StoredMatrix(self._descriptor, self._place(view, 0), shape, np.dtype(np.float32))
            for view in range(self.views)
        ]


class _Run:
    def __init__(
        self, context: Context, model: Recogniser, fetch: Callable[[int], Photo], cache: Cache | None, rows: _Rows
    ) -> None:
        self._context = context
        self._model = model
        self._fetch = fetch
        self._cache = cache
        self.rows = rows
        self.first_rows: dict[bytes, int] = {}
        self.cached = 0

    def cover(self, rows: Sequence[int] | NumpyArray) -> None:
        model = self._model
        threads = self._context.threads
        views = self.rows.views
        repeats: list[tuple[int, int]] = []
        # Whole batches, and enough images that handing them to a thread costs little.
        together = -(-model.batch * -(-32 // model.batch) // views)
        with (
            closing(in_order(self._read, batches(map(int, rows), READ_TOGETHER), min(threads, MOST_READERS))) as read,
            closing(in_order(self._work, batches(self._unknown(read, repeats), together), threads)) as finished,
        ):
            for inputs, values, faces in finished:
                # Other runtimes stay on the caller's thread, which has their settings.
                embeddings = (values if model.network.streams else model.embed(values)).reshape(len(inputs), views, -1)
                usable = np.asarray(np.isfinite(embeddings).all(axis=(1, 2)) & np.all(embeddings.any(axis=2), axis=1))
                for one, vectors, face, is_usable in zip(inputs, embeddings, faces, usable, strict=True):
                    if face == NO_FACE and model.no_face == "reject":
                        vectors = np.zeros_like(vectors)
                    elif not is_usable:
                        raise UnusableEmbedding(
                            f"{model.network.name} gives NaN, infinity or all zeros for {one.photo.name}, "
                            f"with {model.preprocessing}"
                        )
                    self.rows.write(one.row, record := vectors.tobytes() + bytes([face]))
                    if self._cache:
                        self._cache.keep(one.key, record)
        for row, first in repeats:
            self.rows.write(row, self.rows.record(first))

    def _read(self, rows: list[int]) -> list[_Input]:
        inputs = []
        for row in rows:
            photo = self._fetch(row)
            digest = hashlib.sha256(photo.content if isinstance(photo.content, bytes) else photo.content.data)
            digest.update(b"" if isinstance(photo.content, bytes) else repr(photo.content.shape).encode())
            digest.update(b"\0" if photo.landmarks is None else photo.landmarks.tobytes() + b"\1")
            inputs.append(_Input(row, digest.digest()[:16], photo))
        return inputs

    def _unknown(self, read: Iterator[list[_Input]], repeats: list[tuple[int, int]]) -> Iterator[_Input]:
        """Returns the inputs that are neither repeats nor in the cache."""
        for inputs in read:
            known = self._cache.find([one.key for one in inputs]) if self._cache else {}
            for one in inputs:
                if (first := self.first_rows.setdefault(one.key, one.row)) != one.row:
                    repeats.append((one.row, first))
                elif one.key in known:
                    self.rows.write(one.row, known[one.key])
                    self.cached += 1
                else:
                    yield one
            self._context.tick((len(self.first_rows) + len(repeats)) / self.rows.count)

    def _work(self, inputs: list[_Input]) -> tuple[list[_Input], NumpyArray, list[int]]:
        values, faces = prepare(self._model, [one.photo for one in inputs], self.rows.views)
        return inputs, self._model.embed(values) if self._model.network.streams else values, faces
