"""Face detectors: YuNet and SCRFD in ONNX files, or any callable."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from ..arrays import NumpyArray, numeric
from ..context import DeviceChoice
from ..errors import InputError
from ..io.stores.in_python import as_content
from ..result import Settings
from .alignment import UNMOVED
from .decoding import as_rgb, decode, resized
from .onnx_runtime import onnx_network, read_onnx
from .preprocessing import checked_size

FACES = ("central", "largest", "highest")
ALIGNMENT_SIDE = 640
SURE_SCORE = 0.6
DOUBTFUL_SCORE = 0.5
MOST_SIDE = 8192
MOST_CANDIDATES = 100_000
# SCRFD's number of outputs: its strides, and the anchors in each cell.
_SCRFD = dict.fromkeys((6, 9), ((8, 16, 32), 2)) | dict.fromkeys((10, 15), ((8, 16, 32, 64, 128), 1))


@dataclass(frozen=True)
class _Family:
    name: str
    bgr: bool
    mean: float
    std: float
    plus_one: bool
    # The least score and the most overlap for each use.
    aligning: tuple[float, float]
    benchmarking: tuple[float, float] = (0.02, 0.45)


_YUNET = _Family("YuNet", True, 0, 1, False, (0.09, 0.3))
_SCRFD_FAMILY = _Family("SCRFD", False, 127.5, 128, True, (0.3, 0.4))


class Detector:
    """`model` is an ONNX file, or a callable from an RGB array to rows of x1, y1, x2, y2, score and five points.

    `score` and `nms` are the least score and the most overlap. Photos are scaled to fit `size`.
    """

    def __init__(
        self,
        model: Any,
        *,
        score: float | None = None,
        nms: float | None = None,
        size: Any = None,
        device: str = "auto",
    ) -> None:
        if not all(value is None or 0 <= value <= 1 for value in (score, nms)):
            raise InputError("a detector's score and nms must be from 0 to 1")
        self._score = score
        self._nms = nms
        self._size = None if size is None else checked_size("the detector's size", size, MOST_SIDE)
        self.settings: Settings = {"score": score, "nms": nms, "size": self._size and list(self._size)}
        self._callable = model if callable(model) else None
        self.source_files: list[Any] = [] if callable(model) else [model]
        self._lock = threading.Lock()
        if callable(model):
            if size is not None:
                raise InputError("size is for detectors in ONNX files; a callable is given the whole photo")
            self.settings |= {"name": getattr(model, "__name__", type(model).__name__), "sha256": None}
            return
        network = self._network = onnx_network(read_onnx(str(model)), str(model), DeviceChoice.parse(device))
        if "cls_8" not in network.output_names and len(network.output_names) not in _SCRFD:
            raise InputError(
                f"{model}: its outputs are neither YuNet's nor SCRFD's: {', '.join(network.output_names[:16])}"
            )
        if self._size and network.size not in (None, self._size):
            raise InputError(f"{model}: it takes the size {network.size}, not {self._size}")
        self._family = _YUNET if "cls_8" in network.output_names else _SCRFD_FAMILY
        self._size = network.size or self._size
        self.settings |= {
            "name": str(model),
            "sha256": network.digest,
            "family": self._family.name,
            "device": network.device,
        }

    def detect(self, pixels: Any) -> NumpyArray:
        """Returns rows of x1, y1, x2, y2, score and perhaps five points, best first, at a benchmark's settings.

        `pixels` is an RGB or grey array of uint8, a Pillow image, or the bytes of an image file.
        """
        pixels = _packed(pixels)
        return self._detect(pixels, False, self._zoom(pixels, self._size))

    @staticmethod
    def _zoom(pixels: NumpyArray, frame: tuple[int, int] | None) -> float:
        return 1.0 if frame is None else min(frame[0] / pixels.shape[1], frame[1] / pixels.shape[0])

    def _detect(self, pixels: NumpyArray, aligning: bool, zoom: float) -> NumpyArray:
        if self._callable:
            rows = self._call(pixels)
            least = self._score or -np.inf
            overlap = self._nms
            plus_one = False
        else:
            least, overlap = self._family.aligning if aligning else self._family.benchmarking
            least = least if self._score is None else self._score
            overlap = overlap if self._nms is None else self._nms
            rows = self._infer(pixels, least, zoom)
            plus_one = self._family.plus_one
        if not np.isfinite(rows).all():
            raise InputError(f"{self.settings['name']} gives NaN or infinity")
        rows = rows[rows[:, 4] >= least]
        rows = rows[np.argsort(-rows[:, 4], kind="stable")[:MOST_CANDIDATES]]
        return (
            rows
            if overlap is None
            else rows[_core.suppress_overlaps(rows[:, :4].astype(np.float32), overlap, plus_one)]
        )

    def landmarks(self, pixels: Any, face: str) -> NumpyArray | None:
        """Returns the five points of the chosen face; None if there is no face."""
        return self.choose(_packed(pixels), face)[0]

    def choose(self, pixels: NumpyArray, face: str) -> tuple[NumpyArray | None, bool]:
        """Returns the chosen face's five points, and whether its score is so low that it may be no upright face
        at all.
        """
        zoom = self._zoom(pixels, self._size or (ALIGNMENT_SIDE, ALIGNMENT_SIDE))
        zoom = zoom if self.settings["size"] else min(zoom, 1)
        rows = self._detect(pixels, True, zoom)
        # Detectors miss a face that fills a large picture, and find it in a smaller one.
        if (
            not self._callable
            and rows[:, 4].max(initial=0) < SURE_SCORE
            and zoom * max(pixels.shape) > ALIGNMENT_SIDE / 2
        ):
            rows = max(rows, self._detect(pixels, True, zoom / 3), key=lambda found: found[:, 4].max(initial=0))
        if len(rows) == 0:
            return None, False
        if rows.shape[1] != 15:
            raise InputError(f"{self.settings['name']} gives no landmarks, so it cannot align faces")
        offsets = (rows[:, :2] + rows[:, 2:4] - pixels.shape[::-1]) / 2
        costs = {
            "central": (offsets**2).sum(1),
            "largest": -(rows[:, 2:4] - rows[:, :2]).prod(1),
            "highest": -rows[:, 4],
        }
        chosen = rows[costs[face].argmin()]
        return chosen[5:].reshape(5, 2), not self._callable and bool(chosen[4] < DOUBTFUL_SCORE)

    def _call(self, pixels: NumpyArray) -> NumpyArray:
        assert self._callable
        with self._lock:
            found = self._callable(as_rgb(pixels))
        rows = numeric([] if found is None else found, "the detector's output").astype(np.float64)
        if rows.size and (rows.ndim != 2 or rows.shape[1] not in (5, 15)):
            raise InputError(f"a detector must give rows of 5 or 15 numbers, not the shape {rows.shape}")
        return np.asarray(rows if rows.size else np.zeros((0, 5)))

    def _infer(self, pixels: NumpyArray, least: float, zoom: float) -> NumpyArray:
        network = self._network
        family = self._family
        sides = np.array(pixels.shape[::-1])
        if zoom != 1:
            width, height = np.maximum(1, np.rint(sides * zoom)).astype(int).tolist()
            pixels = resized(pixels, (width, height))
        unit = 128 if len(network.output_names) in (10, 15) else 32
        width, height = network.size or (-(-np.array(self._size or pixels.shape[::-1]) // unit) * unit).tolist()
        batch = np.empty((1, height, width, 3) if network.channels_last else (1, 3, height, width), np.float32)
        mean, std = (family.mean, family.std) if network.input_range is None else (0, 255 / network.input_range)
        _core.prepare_input(pixels, UNMOVED, family.bgr, network.channels_last, [mean] * 3, [std] * 3, batch)
        count = network.shape[0] or 1
        outputs = network.run(batch if count == 1 else batch.repeat(count, axis=0))
        named = dict(zip(network.output_names, (one[0] if one.ndim == 3 else one for one in outputs), strict=True))
        try:
            with np.errstate(over="ignore"):
                rows = np.concatenate(list((_yunet if family is _YUNET else _scrfd)(named, width, height, least)))
        except (LookupError, ValueError):
            shapes = ", ".join(str(one.shape) for one in outputs)
            raise InputError(f"{network.name}: its outputs do not have {family.name}'s shapes: {shapes}") from None
        rows *= np.insert(np.tile(sides / pixels.shape[::-1], rows.shape[1] // 2), 4, 1)
        return rows


def _packed(image: Any) -> NumpyArray:
    if isinstance(image, np.ndarray) and image.dtype == np.uint32 and image.ndim == 2:  # as `decode` gives it
        return image
    return decode(as_content(image), "the image")


def _passing(
    scores: NumpyArray, least: float, width: int, height: int, stride: int, anchors: int
) -> tuple[NumpyArray, NumpyArray]:
    """Returns the places that reach the score, and the column and row of their cells. NaN passes, to be reported."""
    across = -(-width // stride)
    down = -(-height // stride)
    places = np.flatnonzero(~(scores.reshape(down * across * anchors) < least))
    return places, np.stack(np.divmod(places // anchors, across)[::-1], axis=1).astype(np.float32)


def _yunet(outputs: dict[str, NumpyArray], width: int, height: int, least: float) -> Iterator[NumpyArray]:
    for stride in (8, 16, 32):
        scores = outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]
        places, cells = _passing(scores, least, width, height, stride, 1)
        box = outputs[f"bbox_{stride}"][places]
        centre = (cells + box[:, :2]) * stride
        half = np.exp(box[:, 2:]) * stride / 2
        points = (np.tile(cells, 5) + outputs[f"kps_{stride}"][places]) * stride
        yield np.hstack([centre - half, centre + half, scores[places], points])


def _scrfd(named: dict[str, NumpyArray], width: int, height: int, least: float) -> Iterator[NumpyArray]:
    strides, anchors = _SCRFD[len(named)]
    # Exporters order the outputs differently, but their shapes tell them apart.
    scores, boxes, points = (
        sorted((one for one in named.values() if one.shape[-1] == columns), key=len, reverse=True)
        for columns in (1, 4, 10)
    )
    for level, stride in enumerate(strides):
        places, cells = _passing(scores[level], least, width, height, stride, anchors)
        box = (np.tile(cells, 2) + boxes[level][places] * np.array([-1, -1, 1, 1], np.float32)) * stride
        landmarks = [(np.tile(cells, 5) + points[level][places]) * stride] if points else []
        yield np.hstack([box, scores[level][places], *landmarks])
