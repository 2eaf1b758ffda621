"""Keras models, on the back end that Keras is set to."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import NumpyArray
from ...context import DeviceChoice
from ...errors import DeviceError, InputError
from ...metrics.devices import cpu_note, has_card
from ..network import (
    Network,
    Outputs,
    Request,
    as_outputs,
    blaming,
    digest_of,
    is_channels_last,
    optional,
    range_that_suits,
)
from .torch_modules import Place, place_for


def live_network(model: Any, choice: DeviceChoice) -> Network:
    keras = sys.modules["keras"]
    device, notes = _place(keras, model.name, choice)
    declared = getattr(model, "input_shape", (None, None, None, 3))
    shape, *others = declared if isinstance(declared, list) else [declared]

    def run(batch: NumpyArray, *points: NumpyArray) -> Outputs:
        with blaming(model.name, f"run it on input of the shape {batch.shape}"):
            return as_outputs(model.predict_on_batch([batch, *points] if points else batch), model.name)

    return Network(
        model.name,
        f"keras {keras.__version__} on {keras.backend.backend()}",
        run,
        device,
        model.compute_dtype,
        shape,
        is_channels_last(model.name, shape, usually=True),
        _input_range(keras, model),
        takes_points=bool(others),
        parameters=model.count_params() if model.built else None,
        notes=notes,
        in_use=lambda: keras.device(_keras_name(device)),
    )


def load(path: str, request: Request) -> Network:
    choice = request.choice
    keras = _import_keras()
    with blaming(path, "load it"), keras.device(_keras_name(_place(keras, path, choice).device)):
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    return replace(live_network(model, choice), name=path, digest=digest_of(Path(path).read_bytes()))


def _import_keras() -> Any:
    try:
        return optional("keras", "keras")
    except InputError as error:
        # Keras fails to import if the back end that it is set to is absent.
        raise InputError(f"{error}. If Keras is installed, choose its back end, as in KERAS_BACKEND=torch") from None


def _keras_name(device: str) -> str:
    # torch's tensors call the CPU "cpu", and Keras copies any whose device is spelled otherwise.
    if sys.modules["keras"].backend.backend() == "torch" and device == "cpu":
        return device
    return "cpu:0" if device == "cpu" else device.replace("cuda", "gpu")


def _place(keras: Any, name: str, choice: DeviceChoice) -> Place:
    if keras.backend.backend() == "torch":
        return place_for(name, choice)
    try:
        count = 0 if choice.kind == "cpu" else len(keras.distribution.list_devices("gpu"))
    except RuntimeError:
        count = 0
    if choice.gpu < count:
        return Place(f"cuda:{choice.gpu}")
    failure = DeviceError(f"cannot use cuda:{choice.gpu}: {keras.backend.backend()} sees {count} GPUs")
    if choice.kind == "cuda":
        raise failure
    return Place("cpu", (cpu_note(name, failure),) if choice.kind == "auto" and has_card() else ())


def _input_range(keras: Any, model: Any) -> int | None:
    values = np.array([0.0, 1.0, 255.0])
    layers = list(model.layers)
    while layers:
        layer = layers.pop(0)
        if isinstance(layer, keras.Model):
            layers[:0] = layer.layers
        elif isinstance(layer, keras.layers.Rescaling):
            values = values * np.mean(layer.scale) + np.mean(layer.offset)
        elif isinstance(layer, keras.layers.Normalization):
            mean, variance = (keras.ops.convert_to_numpy(one).mean() for one in (layer.mean, layer.variance))
            values = (values - mean) / np.sqrt(variance + 1e-7)
        elif not isinstance(layer, keras.layers.InputLayer):
            break
    return range_that_suits(values)
