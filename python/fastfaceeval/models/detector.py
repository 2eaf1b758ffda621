"""A face detector: an ONNX file of a known family, or any callable."""

import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from ..arrays import NumpyArray, numeric
from ..context import DeviceChoice
from ..errors import InputError
from ..io.files import is_path
from ..io.stores.in_python import as_content
from ..result import Settings
from .decoding import as_rgb, decode
from .detectors.family import Limits
from .detectors.framing import Size
from .detectors.kinds import GraphDetector
from .preprocessing import checked_size
from .runtimes import factories, hub, packs
from .runtimes.kinds import model_files

FACES = ("central", "largest", "highest")
ALIGNMENT_SIDE = 640
SURE_SCORE = 0.6
DOUBTFUL_SCORE = 0.5
MOST_SIDE = 8192
FACE_COLUMNS = 15
_UNFILTERED = Limits(-np.inf, None)


class Detector:
    """`model` is an ONNX file, a model pack, `hf:owner/name/file`, `file.py:factory`, or a callable.

    A callable takes an RGB array, and gives rows of x1, y1, x2, y2, score and perhaps five points.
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
        self.source_files: list[Any] = list(model_files(model))
        self._lock = threading.Lock()
        self._finder: GraphDetector | Callable[[NumpyArray], Any]
        name = os.fspath(model) if is_path(model) else getattr(model, "__name__", type(model).__name__)
        self.settings |= {"name": name, "sha256": None}
        if is_path(model) and not factories.is_factory(name):
            self._finder = self._load_graph(name, device)
            return
        self._finder = factories.build(name) if is_path(model) else model
        if not callable(self._finder):
            raise InputError(f"{name}: a detector is a file or a callable, not {type(self._finder).__name__}")
        if size is not None:
            raise InputError("size is for detectors in ONNX files; a callable is given the whole photo")

    def _load_graph(self, name: str, device: str) -> GraphDetector:
        path = name
        if hub.is_hub(name):
            path, self.settings["revision"] = hub.download(name)
        if os.path.isdir(path):
            path = packs.detector_in(path)
        graph = GraphDetector(path, DeviceChoice.parse(device))
        if self._size and graph.network.size not in (None, self._size):
            raise InputError(f"{name}: it takes the size {graph.network.size}, not {self._size}")
        self.settings |= {"sha256": graph.digest, "family": graph.family.name, "device": graph.network.device}
        return graph

    def detect(self, pixels: Any) -> NumpyArray:
        """Returns rows of x1, y1, x2, y2, score and perhaps five points, best first, at a benchmark's settings.

        `pixels` is an RGB or grey array of uint8, a Pillow image, or the bytes of an image file.
        """
        pixels = _packed(pixels)
        if not isinstance(graph := self._finder, GraphDetector):
            return self._call(graph, pixels)
        frame = graph.network.size or self._size or graph.family.framing.usual_size
        return self._infer(graph, pixels, _zoom(pixels, frame), aligning=False)

    def landmarks(self, pixels: Any, face: str) -> NumpyArray | None:
        """Returns the five points of the chosen face; None if there is no face."""
        row = self.choose(_packed(pixels), face)
        return None if row is None else self.points_of(row)

    def choose(self, pixels: NumpyArray, face: str) -> NumpyArray | None:
        """Returns the chosen face's row, in which any points that the detector does not give are NaN."""
        graph = self._finder
        rows = self._faces_to_align(graph, pixels) if isinstance(graph, GraphDetector) else self._call(graph, pixels)
        if len(rows) == 0:
            return None
        offsets = (rows[:, :2] + rows[:, 2:4] - pixels.shape[::-1]) / 2
        costs = {
            "central": (offsets**2).sum(1),
            "largest": -(rows[:, 2:4] - rows[:, :2]).prod(1),
            "highest": -rows[:, 4],
        }
        return np.pad(rows[costs[face].argmin()], (0, FACE_COLUMNS - rows.shape[1]), constant_values=np.nan)

    def points_of(self, row: NumpyArray) -> NumpyArray:
        if np.isnan(row[5]):
            raise InputError(f"{self.settings['name']} gives no landmarks, so it cannot align faces")
        return row[5:].reshape(5, 2)

    def doubts(self, row: NumpyArray) -> bool:
        """Returns whether a face's score is so low that it may be no upright face at all."""
        return isinstance(self._finder, GraphDetector) and bool(row[4] < DOUBTFUL_SCORE)

    def _faces_to_align(self, graph: GraphDetector, pixels: NumpyArray) -> NumpyArray:
        zoom = _zoom(pixels, graph.network.size or self._size or (ALIGNMENT_SIDE, ALIGNMENT_SIDE))
        zoom = zoom if self._size else min(zoom, 1)
        rows = self._infer(graph, pixels, zoom, aligning=True)
        # Detectors miss a face that fills a large picture, and find it in a smaller one.
        if _best_score(rows) < SURE_SCORE and zoom * max(pixels.shape) > ALIGNMENT_SIDE / 2:
            return max(rows, self._infer(graph, pixels, zoom / 3, aligning=True), key=_best_score)
        return rows

    def _call(self, finder: Callable[[NumpyArray], Any], pixels: NumpyArray) -> NumpyArray:
        with self._lock:
            found = finder(as_rgb(pixels))
        rows = numeric([] if found is None else found, "the detector's output").astype(np.float64)
        if rows.size and (rows.ndim != 2 or rows.shape[1] not in (5, FACE_COLUMNS)):
            raise InputError(f"a detector must give rows of 5 or 15 numbers, not the shape {rows.shape}")
        limits = self._overriding(_UNFILTERED)
        return self._distinct(rows if rows.size else np.zeros((0, 5)), limits._replace(score=limits.score or -np.inf))

    def _infer(self, graph: GraphDetector, pixels: NumpyArray, zoom: float, aligning: bool) -> NumpyArray:
        family = graph.family
        usual = family.aligning if aligning else family.benchmarking
        limits = self._overriding(usual._replace(overlap=None) if graph.decoder.is_suppressed else usual)
        wanted = self._size or family.framing.usual_size
        frame = family.framing.frame(pixels, zoom, wanted, graph.network.size, graph.decoder.unit, averaging=aligning)
        candidates = frame.to_photo(graph.candidates(frame.pixels, frame.size, limits.score))
        rows = self._distinct(candidates, limits, family.plus_one)
        if family.framing.letterbox:
            rows[:, :4] = np.clip(rows[:, :4], 0, pixels.shape[::-1] * 2)
        return rows

    def _overriding(self, usual: Limits) -> Limits:
        return usual._replace(
            score=usual.score if self._score is None else self._score,
            overlap=usual.overlap if self._nms is None else self._nms,
        )

    def _distinct(self, rows: NumpyArray, limits: Limits, plus_one: bool = False) -> NumpyArray:
        """Returns the rows that are within the limits, best first."""
        if not np.isfinite(rows).all():
            raise InputError(f"{self.settings['name']} gives NaN or infinity")
        rows = rows[rows[:, 4] >= limits.score]
        rows = rows[np.argsort(-rows[:, 4], kind="stable")[: limits.candidates]]
        if limits.overlap is not None:
            rows = rows[_core.suppress_overlaps(rows[:, :4].astype(np.float32), limits.overlap, plus_one)]
        return rows[: limits.faces]


def _zoom(pixels: NumpyArray, frame: Size | None) -> float:
    return 1.0 if frame is None else min(frame[0] / pixels.shape[1], frame[1] / pixels.shape[0])


def _best_score(rows: NumpyArray) -> float:
    return float(rows[:, 4].max(initial=0))


def _packed(image: Any) -> NumpyArray:
    if isinstance(image, np.ndarray) and image.dtype == np.uint32 and image.ndim == 2:  # as `decode` gives it
        return image
    return decode(as_content(image), "the image")
