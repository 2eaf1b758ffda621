"""Models that are objects in memory: of Keras, of torch, or any callable."""

import sys
from typing import Any

from ...arrays import NumpyArray
from ...errors import InputError
from ..network import Network, Outputs, Request, as_outputs, needs_points
from . import keras_models, torch_modules


def _is_a(value: Any, module: str, kind: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def is_keras(model: Any) -> bool:
    return _is_a(model, "keras", "Model")


def is_torch(model: Any) -> bool:
    """On the torch back end, a Keras model is a torch module too."""
    return _is_a(model, "torch.nn", "Module") and not is_keras(model)


def network_of(model: Any, request: Request, name: str = "") -> Network:
    if not callable(model):
        raise InputError(f"{name or 'the model'} must be a callable or a file, not {type(model).__name__}")
    name = name or getattr(model, "__name__", type(model).__name__)
    if request.takes_photos:
        return _calling(model, name, takes_photos=True)
    if is_keras(model):
        return keras_models.live_network(model, request.choice)
    if is_torch(model):
        return torch_modules.live_network(model, request.choice, request.dtype)
    return _calling(model, name, takes_photos=False)


def _calling(model: Any, name: str, takes_photos: bool) -> Network:
    def run(*inputs: NumpyArray) -> Outputs:
        returned = model(*inputs)
        return {} if returned is None else as_outputs(returned, name)

    return Network(
        name,
        "Python",
        run,
        "its own device",
        "its own precision",
        takes_points=not takes_photos and needs_points(model),
        takes_photos=takes_photos,
    )
