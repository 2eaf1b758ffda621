"""Tells whether a factory has built a network without loading its weights."""

import inspect
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ...arrays import NumpyArray
from . import live


def is_untrained(built: Any, build_again: Callable[[], Any]) -> bool:
    """Training moves the running statistics from their zeros and ones. If none shows that, a second build does."""
    if (model := _network_in(built)) is None:
        return False
    normalising = _normalising(model)
    moved = [name for name, tensor in normalising if not ((tensor == 0).all() or (tensor == 1).all())]
    if any(name.startswith("running_") for name in moved):
        return False
    torch = sys.modules.get("torch")
    before = torch.get_rng_state() if torch else None
    pairs = list(zip(_weights(model), _weights(_network_in(build_again())), strict=False))
    if normalising and not moved and torch and torch.equal(before, torch.get_rng_state()):
        return True  # it seeds the generator, so two builds agree in any case
    differing = sum(first.size for first, second in pairs if not np.array_equal(first, second, equal_nan=True))
    return 2 * differing > sum(first.size for first, _ in pairs)


def _network_in(built: Any) -> Any:
    """Returns the model itself, or the largest that a callable plainly holds, or None."""
    held = [built]
    if inspect.isfunction(built):
        with suppress(ValueError):  # a variable of the closure has no value yet
            variables = inspect.getclosurevars(built)
            held = [*variables.nonlocals.values(), *variables.globals.values()]
    elif isinstance(built, partial):
        held = [built.func, *built.args, *built.keywords.values()]
    elif not live.is_torch(built) and not live.is_keras(built):
        held = list(getattr(getattr(built, "__self__", built), "__dict__", {}).values())
    networks = [one for one in held if live.is_torch(one) or live.is_keras(one)]
    return max(networks, key=_size, default=None)


def _size(model: Any) -> int:
    return sum(math.prod(one.shape) for one in (model.weights if live.is_keras(model) else model.parameters()))


def _normalising(model: Any) -> list[tuple[str, Any]]:
    if live.is_keras(model):
        return []
    layers = (layer for layer in model.modules() if type(layer).__name__.rstrip("123d").endswith("Norm"))
    return [item for layer in layers for item in layer.state_dict().items() if item[1].is_floating_point()]


def _weights(model: Any) -> list[NumpyArray]:
    if live.is_keras(model):
        return list(model.get_weights())
    return [tensor.detach().cpu().float().numpy() for tensor in model.parameters()]
