"""Collects embeddings batch by batch, from every rank of a training run."""

import itertools
import sys
from collections.abc import Sized
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, integers, numeric, to_numpy
from ..errors import InputError

_Batch = dict[str, NumpyArray]
_INDICES = "indices"


class Accumulator:
    """Gives a data set's embeddings in its own order, each once, however a sampler has shared and padded it.

    `source` is the number of images, or the DataLoader or sampler. With a number, several ranks must give each
    batch's `indices`. A loader or sampler supplies them itself, if it gives the same order whenever it is asked.
    """

    def __init__(self, source: Any) -> None:
        self._sampler = None
        self._keeps_order = getattr(source, "in_order", True)
        self._drawn: NumpyArray | str | None = None
        if not isinstance(source, Integral):
            self._sampler = _sampler_of(source)
            images = getattr(source, "dataset", getattr(source, "data_source", None))
            if not isinstance(images, Sized):
                raise InputError(f"give the number of images, a DataLoader or a sampler, not {type(source).__name__}")
            source = len(images)
        if source < 1:
            raise InputError("there must be at least one image")
        self.size = int(source)
        self._batches: list[_Batch] = []

    def add(self, embeddings: Array, indices: Array = None, *, mirrored: Array = None, labels: Array = None) -> None:
        """Copies one batch, from any device. `indices` are its images' places in the data set."""
        batch = {"embs": _rows(embeddings, "embeddings")}
        if mirrored is not None:
            batch["embs_f"] = _rows(mirrored, "mirrored")
        if labels is not None:
            batch["labels"] = np.array(to_numpy(labels, "labels"))
        if indices is not None:
            batch[_INDICES] = np.array(integers(to_numpy(indices, "indices"), "indices"), np.int64)
        if len({values.shape[:1] for values in batch.values()}) > 1:
            shapes = ", ".join(f"{key} {values.shape}" for key, values in batch.items())
            raise InputError(f"a batch needs one entry for each image, but its shapes are {shapes}")
        if not self._batches:  # the sampler may be set to another epoch before `gather`
            self._drawn = self._own_indices() if indices is None else None
        self._batches.append(batch)

    def gather(self) -> dict[str, NumpyArray]:
        """Returns the arrays that any `evaluate_*` function takes as embeddings, and starts afresh.

        Under torch.distributed every rank must call it, and each gets the whole set.
        """
        batches, self._batches = self._batches, []
        own = batches, self._drawn
        distributed = sys.modules.get("torch.distributed")
        everyone: list[Any] = [own]
        if distributed and distributed.is_available() and distributed.is_initialized():
            everyone = [None] * distributed.get_world_size()
            distributed.all_gather_object(everyone, own)
        # Faults are raised only now, on every rank alike, so that none waits for another.
        indexed = (_indexed(batches, indices, len(everyone)) for batches, indices in everyone)
        return self._in_order([batch for batches in indexed for batch in batches])

    def _own_indices(self) -> NumpyArray | str | None:
        """Returns the places that the sampler gives this rank, or why they are unknown; or None without a sampler."""
        if self._sampler is None:
            return None
        if not self._keeps_order:
            return "the loader has in_order=False, so give each batch's indices"
        first, second = (_draw(self._sampler, 2 * self.size) for _ in range(2))
        is_repeatable = np.array_equal(first, second)
        return first if is_repeatable else "the sampler gives another order each time, so give each batch's indices"

    def _in_order(self, batches: list[_Batch]) -> dict[str, NumpyArray]:
        if len({repr({key: values.shape[1:] for key, values in sorted(one.items())}) for one in batches}) != 1:
            raise InputError(
                "no batch was added" if not batches else "the batches differ in their arrays or dimensions"
            )
        indices = np.concatenate([batch[_INDICES] for batch in batches])
        places, firsts = np.unique(indices, return_index=True)
        if not np.array_equal(places, np.arange(self.size)):
            if len(outside := places[(places < 0) | (places >= self.size)]):
                raise InputError(f"the index {outside[0]} is not that of one of the {self.size:,} images")
            raise InputError(
                f"{self.size - len(places):,} of the {self.size:,} images have no embedding. "
                "Was the loop cut short, or is drop_last set?"
            )
        keys = [key for key in batches[0] if key != _INDICES]
        return {key: np.concatenate([batch[key] for batch in batches])[firsts] for key in keys}


def _sampler_of(source: Any) -> Any:
    """A loader that has a batch sampler ignores its own sampler."""
    batches = getattr(source, "batch_sampler", None)
    return getattr(source, "sampler", source) if batches is None else batches


def _draw(sampler: Any, most: int) -> NumpyArray:
    """A batch sampler gives several places at a time, and some samplers never end."""
    places = itertools.chain.from_iterable(map(np.ravel, sampler))
    return np.fromiter(itertools.islice(places, most), np.int64)


def _rows(values: Array, name: str) -> NumpyArray:
    rows = np.array(numeric(values, name), np.float32)
    if rows.ndim != 2:
        raise InputError(f"{name} must have a row for each image, not the shape {rows.shape}")
    return rows


def _indexed(batches: list[_Batch], indices: NumpyArray | str | None, ranks: int) -> list[_Batch]:
    """Gives one rank's batches their indices, where the caller did not."""
    given = [_INDICES in batch for batch in batches]
    if all(given):
        return batches
    sizes = [len(batch["embs"]) for batch in batches]
    if any(given) or isinstance(indices, str):
        raise InputError(indices if isinstance(indices, str) else "give indices with every batch, or with none")
    if indices is None and ranks > 1:
        raise InputError("with several ranks, give each batch's indices, or make the Accumulator from the loader")
    if indices is None:
        indices = np.arange(sum(sizes))
    if sum(sizes) > len(indices):
        raise InputError(f"{sum(sizes):,} embeddings were added, but the sampler gives only {len(indices):,} images")
    parts = np.split(indices, np.cumsum(sizes))
    return [batch | {_INDICES: part} for batch, part in zip(batches, parts, strict=False)]
