"""The families of detectors, and an ONNX file as one of them."""

import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ... import _core
from ...arrays import NumpyArray
from ...context import DeviceChoice
from ...errors import InputError
from ..alignment import UNMOVED
from ..network import Network
from ..preprocessing import Scaling
from ..runtimes.onnx_files import onnx_network, read_onnx
from .family import Decoder, Family, Outputs
from .framing import Size
from .retinaface import RETINAFACE
from .scrfd import SCRFD
from .ultralight import ULTRALIGHT
from .ultralytics import ULTRALYTICS
from .yolov5 import YOLOV5
from .yunet import YUNET

FAMILIES = (YUNET, SCRFD, RETINAFACE, ULTRALIGHT, ULTRALYTICS, YOLOV5)
_TRIAL_SIZE = 384, 256
_BLANK = np.zeros((1, 1), np.uint32)


class GraphDetector:
    """An ONNX file, whose family is told from its outputs."""

    def __init__(self, path: str, choice: DeviceChoice, dtype: str | None) -> None:
        model = read_onnx(path)
        self._metadata = {entry.key: entry.value for entry in model.metadata_props}
        self._open = partial(onnx_network, name=path, choice=choice, dtype=dtype)
        self._turn = threading.Lock()
        self.network = self._load(model)
        self.digest = self.network.digest
        self.family, self.decoder = self._recognise()
        if self.family.ignores_declared_size and self.network.size:
            self._free_size(read_onnx(path))

    def _load(self, model: Any) -> Network:
        """A detector's input changes its size, so it is never rewritten, and need not keep its graph."""
        return replace(self._open(lambda: model), rewritten=None)

    def _blank_outputs(self, network: Network) -> Outputs:
        size = network.size or _TRIAL_SIZE
        return self._outputs(network, _BLANK, size, "rgb", (0, 0, 0), 1)

    def _recognise(self) -> tuple[Family, Decoder]:
        name = self.network.name
        outputs = self._blank_outputs(self.network)
        for family in FAMILIES:
            try:
                decoder = family.decoder_for(outputs)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
            if decoder:
                return family, decoder
        shapes = ", ".join(map(str, outputs.shapes[:16]))
        raise InputError(
            f"{name}: its outputs have the shapes {shapes}, which are those of none of "
            f"{', '.join(family.name for family in FAMILIES)}. Give any other detector as file.py:factory"
        )

    def _free_size(self, model: Any) -> None:
        """A graph that has its size built into its layers keeps that size."""
        from ..runtimes.onnx_graphs import Graph

        Graph(model).free_image_size(self.network.channels_last)
        with suppress(InputError):
            network = self._load(model)
            # Odd numbers of cells, and for some families odd sides, show whether each layer follows the input.
            size = 288 + self.decoder.unit % 32, 160 + self.decoder.unit % 32
            self._decode(self._outputs(network, _BLANK, size, "rgb", (0, 0, 0), 1), 1)
            self.network = network

    def _outputs(self, network: Network, pixels: NumpyArray, size: Size, colour: str, mean: Any, std: float) -> Outputs:
        width, height = size
        if network.input_range is not None:
            mean = (0, 0, 0)
            std = 255 / network.input_range
        scaling = Scaling(colour == "bgr", network.channels_last, tuple(mean), (std,) * 3)
        if network.send:
            frame = np.empty((1, height, width), np.uint32)
            _core.warp_picture(pixels, UNMOVED, frame[0])
            sent = network.send(_filling(network, frame), scaling, 1)
            with self._turn:
                arrays = network.run(sent)
        else:
            batch = np.empty((1, height, width, 3) if network.channels_last else (1, 3, height, width), np.float32)
            _core.prepare_inputs([pixels], [UNMOVED], *scaling, batch[None])
            arrays = network.run(_filling(network, batch))
        named = {name: (one[0] if one.ndim > 2 else one).astype(np.float32, copy=False) for name, one in arrays.items()}
        return Outputs(named, width, height, self._metadata)

    def _decode(self, outputs: Outputs, least: float) -> NumpyArray:
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                return np.concatenate(list(self.decoder.rows(outputs, least)), dtype=np.float32)
        except InputError as error:
            raise InputError(f"{self.network.name}: {error}") from None
        except (LookupError, ValueError):
            shapes = ", ".join(map(str, outputs.shapes))
            raise InputError(
                f"{self.network.name}: its outputs do not have {self.family.name}'s shapes: {shapes}"
            ) from None

    def candidates(self, pixels: NumpyArray, size: Size, least: float) -> NumpyArray:
        """Returns the rows of a frame, before overlaps are removed."""
        family = self.family
        return self._decode(self._outputs(self.network, pixels, size, family.colour, family.mean, family.std), least)


def _filling(network: Network, batch: NumpyArray) -> NumpyArray:
    """Repeats a batch of one image for a graph that declares more."""
    count = network.shape[0] or 1
    return batch if count == 1 else batch.repeat(count, axis=0)
