"""Tells whether a factory has built a network without loading its weights."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import NumpyArray
from . import live


def is_untrained(model: Any, build_again: Callable[[], Any]) -> bool:
    """Training moves the normalising layers from their zeros and ones. If none shows that, a second build does."""
    if not live.is_torch(model) and not live.is_keras(model):
        return False
    normalising = _normalising(model)
    if not all((tensor == 0).all() or (tensor == 1).all() for tensor in normalising):
        return False
    torch = sys.modules.get("torch")
    before = torch.get_rng_state() if torch else None
    pairs = list(zip(_weights(model), _weights(build_again()), strict=False))
    if normalising and torch and torch.equal(before, torch.get_rng_state()):
        return True  # it seeds the generator, so two builds agree in any case
    differing = sum(first.size for first, second in pairs if not np.array_equal(first, second, equal_nan=True))
    return 2 * differing > sum(first.size for first, _ in pairs)


def _normalising(model: Any) -> list[Any]:
    if live.is_keras(model):
        return []
    layers = (layer for layer in model.modules() if type(layer).__name__.rstrip("123d").endswith("Norm"))
    return [tensor for layer in layers for tensor in layer.state_dict().values() if tensor.is_floating_point()]


def _weights(model: Any) -> list[NumpyArray]:
    if live.is_keras(model):
        return list(model.get_weights())
    return [tensor.detach().cpu().float().numpy() for tensor in model.parameters()]
