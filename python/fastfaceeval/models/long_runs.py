"""Embeds many images through a rewritten graph, which is set up on first use and checked against the usual one."""

import copy
import threading
from dataclasses import replace

import numpy as np

from ..arrays import NumpyArray, quotient
from ..errors import InputError
from .answers import Answer
from .recogniser import Recogniser

TOLERANCE = 1e-4
BATCH = 8  # each batch transforms all the weights anew
_INPUTS_FOR_EACH_THREAD = 48  # fewer would not repay the set-up
_CHECKED_INPUTS = 4


def is_long(model: Recogniser, inputs: int, threads: int) -> bool:
    return bool(model.winograd and model.network.rewritten) and inputs >= _INPUTS_FOR_EACH_THREAD * threads


class LongRun:
    """Stands for the model, from any thread. `error` is the share by which the first batch differed, if it passed."""

    def __init__(self, model: Recogniser) -> None:
        self.batch = model.chosen_batch or BATCH
        self.error: float | None = None
        self.notes: list[str] = []
        self._usual = model
        self._lock = threading.Lock()
        self._chosen: Recogniser | None = None

    def embed_in_parts(self, images: NumpyArray, points: NumpyArray | None = None) -> list[Answer]:
        with self._lock:
            if self._chosen is None:
                self._chosen = self._usual
                if answer := self._try_rewritten(images):
                    return [answer]
        return self._chosen.embed_in_parts(images, points)

    def _try_rewritten(self, images: NumpyArray) -> Answer | None:
        usual = self._usual
        assert usual.network.rewritten
        try:
            run = usual.network.rewritten((self.batch, *images.shape[1:]))
            faster = copy.copy(usual)
            faster.network = replace(usual.network, run=run)
            faster.batch = self.batch
            answer = faster.embed(images)
        except InputError as fault:
            self.notes.append(f"{usual.network.name} ran without Winograd's faster convolutions: {fault}")
            return None
        error = _difference(answer.take(slice(_CHECKED_INPUTS)), usual.embed(images[:_CHECKED_INPUTS]))
        if not error <= TOLERANCE:
            self.notes.append(
                f"{usual.network.name} ran without Winograd's faster convolutions, which changed its output by "
                f"{error:.1e} where {TOLERANCE:.0e} is allowed."
            )
            return None
        self.error = error
        self._chosen = faster
        return answer


def _difference(found: Answer, expected: Answer) -> float:
    """Returns the largest change to a value, as a share of the largest in that output for that image."""
    if found.widths != expected.widths or found.vectors.shape != expected.vectors.shape:
        return np.inf
    pairs = zip((found.vectors, *found.extras.values()), (expected.vectors, *expected.extras.values()), strict=True)
    with np.errstate(all="ignore"):
        shares = [quotient(np.abs(one - other).max(axis=1), np.abs(other).max(axis=1), 1e-30) for one, other in pairs]
    return float(np.max(shares))
