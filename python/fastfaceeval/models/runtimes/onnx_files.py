"""ONNX models, through onnxruntime."""

import functools
import math
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ...arrays import NumpyArray
from ...context import DeviceChoice
from ...errors import DeviceError, InputError
from ...io.files import open_input
from ...metrics.devices import cpu_note, has_card
from ..network import Network, Outputs, Request, Rewriter, blaming, digest_of, is_channels_last, optional
from ..precision import precision_for
from .onnx_sessions import CPU, CUDA, new_session

_Feeder: TypeAlias = Callable[..., dict[str, Any]]
_INPUT_TYPES = {1: "float32", 10: "float16", 11: "float64", 2: "uint8"}
_SHAPE_TYPES = (7, 9)  # int64 and bool hold shapes and switches, not weights


def read_onnx(path: str, with_weights: bool = True) -> Any:
    """Without `with_weights`, those in other files are left there."""
    onnx = optional("onnx", "onnx")
    with open_input(path) as file, blaming(path, "read it as ONNX"):
        model = onnx.load(file, format="protobuf", load_external_data=False)
        if with_weights:
            _load_external(onnx, model, os.path.dirname(os.path.abspath(path)))
    return model


def _load_external(onnx: Any, model: Any, folder: str) -> None:
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    locations = {entry.value for entry in entries if entry.key == "location"}
    onnx.load_external_data_for_model(model, folder)
    for location in locations:
        open_input(os.path.join(folder, location)).close()  # so that it is known as an input


def load(path: str, request: Request) -> Network:
    absolute = os.path.abspath(path)  # the working folder may change before a long run

    def read() -> Any:
        return read_onnx(path if os.path.abspath(path) == absolute else absolute)

    return onnx_network(read, path, request.choice, request.dtype)


def onnx_network(read: Callable[[], Any], name: str, choice: DeviceChoice, dtype: str | None) -> Network:
    """`read` gives the model. A long run calls it again, so that no other has to keep a copy of the weights."""
    # Its wheels otherwise store a device id and report each session to their maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = optional("onnxruntime", "onnx-gpu" if choice.kind == "cuda" else "onnx")
    file = _File(runtime, read, name)
    notes: tuple[str, ...] = ()
    if choice.kind == "cuda" or (choice.kind == "auto" and (has_card() or CUDA in runtime.get_available_providers())):
        try:
            return file.on_card(choice.gpu, dtype)
        except DeviceError as error:
            failure = type(error)(f"cannot use cuda:{choice.gpu}: {error}")
        if choice.kind == "cuda" or dtype not in (None, file.stored):
            raise failure
        notes = (cpu_note(name, failure),) if has_card() else ()
    return replace(file.on_cpu(dtype), notes=notes)


class _File:
    """A graph whose inputs are understood, ready to be put on a device."""

    def __init__(self, runtime: Any, read: Callable[[], Any], name: str) -> None:
        from .onnx_graphs import Graph, declared_shape

        self._runtime = runtime
        self._read = read
        self._name = name
        model = read()
        with blaming(name, "read it as ONNX"):
            graph = self._graph = Graph(model)
            self._original = model.SerializeToString()
        self._types = [one.type.tensor_type.elem_type for one in graph.inputs]
        self._points_shapes = [declared_shape(one)[1:] for one in graph.inputs[1:]]
        if not self._types or set(self._types) - set(_INPUT_TYPES) or self._points_shapes not in ([], [[5, 2]], [[10]]):
            raise InputError(
                f"{name}: expected an input of images, and perhaps one of N x 5 x 2 key points, "
                f"but it has {[one.name for one in graph.inputs]}"
            )
        self._input_names = [one.name for one in graph.inputs]
        weights = [one for one in model.graph.initializer if one.data_type not in _SHAPE_TYPES]
        self.stored = "float16" if any(_INPUT_TYPES.get(one.data_type) == "float16" for one in weights) else "float32"
        shape = declared_shape(graph.inputs[0]) or [None] * 4
        self._facts = Network(
            name,
            f"onnxruntime {runtime.__version__}",
            dict,
            shape=shape,
            channels_last=is_channels_last(name, shape),
            input_range=255 if _INPUT_TYPES[self._types[0]] == "uint8" else graph.input_range(),
            batch_hints=graph.reshape_batches(),
            mixes_batch=any(node.op_type.startswith("DynamicQuantize") for node in model.graph.node),
            takes_points=bool(self._points_shapes),
            digest=digest_of(self._original),
            parameters=sum(math.prod(one.dims) for one in weights) or None,
        )

    def on_cpu(self, dtype: str | None) -> Network:
        from .onnx_prelu import without_prelu
        from .onnx_winograd import would_gain

        precision = precision_for(self._name, dtype, self.stored, "cpu")
        with blaming(self._name, "load it"):
            # Such a graph is large, so a short run would not repay even the lesser rewrite.
            is_left_for_long_runs = would_gain(self._graph) and not self._facts.mixes_batch
            rewritten = None if is_left_for_long_runs else without_prelu(self._graph)
            session = rewritten and self._if_equivalent(rewritten)
            session = session or new_session(self._runtime, self._original, [CPU])
        return replace(
            self._facts,
            run=_runner(self._name, session, self._feeder()),
            precision=precision,
            streams=True,
            rewritten=_rewriter(self._runtime, self._name, self._read) if is_left_for_long_runs else None,
        )

    def on_card(self, gpu: int, dtype: str | None) -> Network:
        from . import onnx_card

        runtime = self._runtime
        device = f"cuda:{gpu}"
        precision = precision_for(self._name, dtype, self.stored, device)
        is_lowered = precision != self.stored
        onnx_card.check_card(runtime, gpu)
        model = self._graph.model
        with blaming(self._name, "load it"):
            is_halved = is_lowered and precision == "float16"
            content = onnx_card.in_float16(model).SerializeToString() if is_halved else self._original
            session = onnx_card.card_session(runtime, content, gpu, precision)
        left_behind = onnx_card.products_on_cpu(session, model)
        return replace(
            self._facts,
            run=_runner(self._name, session, self._feeder()),
            device=device,
            precision=precision,
            send=onnx_card.sender(runtime, gpu, self._types[0]),
            in_float32=functools.cache(lambda: self.on_card(gpu, "float32")) if is_lowered else None,
            notes=(f"Part of {self._name} runs on one CPU thread: {left_behind}.",) if left_behind else (),
        )

    def _feeder(self) -> _Feeder:
        """What is returned does not keep the graph in memory."""
        forms = list(zip(self._input_names, self._types, [None, *self._points_shapes], strict=True))

        def feed_of(*inputs: Any) -> dict[str, Any]:
            feed = {}
            for (key, kind, sides), values in zip(forms, inputs, strict=False):
                if isinstance(values, np.ndarray):  # anything else is on the GPU already
                    values = (values.reshape(-1, *sides) if sides else values).astype(_INPUT_TYPES[kind], copy=False)
                feed[key] = values
            return feed

        return feed_of

    def _if_equivalent(self, rewritten: bytes) -> Any:
        """Returns a session of the rewritten graph, if it agrees with the original on noise."""
        facts = self._facts
        usual = (1, 112, 112, 3) if facts.channels_last else (1, 3, 112, 112)
        shape = [side or default for side, default in zip(facts.shape, usual, strict=True)]
        rng = np.random.default_rng(0)
        feed = self._feeder()(rng.uniform(0, facts.input_range or 1, shape), rng.random((shape[0], 5, 2)))
        try:
            expected = new_session(self._runtime, self._original, [CPU], optimise=False).run(None, feed)
            session = new_session(self._runtime, rewritten, [CPU])
            pairs = zip(session.run(None, feed), expected, strict=True)
            return session if all(np.abs(a - b).max() <= 1e-4 * np.abs(b).max() for a, b in pairs) else None
        except Exception:
            return None  # the original graph is used, and reports its own faults


def _rewriter(runtime: Any, name: str, read: Callable[[], Any]) -> Rewriter:
    """The last rewrite is kept, for the next set that the model meets."""

    @functools.lru_cache(maxsize=1)
    def rewritten(shape: tuple[int, ...]) -> Callable[..., Outputs]:
        from .onnx_graphs import Graph
        from .onnx_long_runs import rewritten_runner

        with blaming(name, "rewrite it"):
            run = rewritten_runner(runtime, Graph(read()), shape)
        return blaming(name, f"run it on input of the shape {shape}")(run)

    return rewritten


def _runner(name: str, session: Any, feed_of: _Feeder) -> Callable[..., Outputs]:
    output_names = [one.name for one in session.get_outputs()]

    def run(images: Any, *points: NumpyArray) -> Outputs:
        shape = images.shape if isinstance(images, np.ndarray) else tuple(images.shape())
        with blaming(name, f"run it on input of the shape {shape}"):
            return dict(zip(output_names, session.run(None, feed_of(images, *points)), strict=True))

    return run
