"""A face detector: an ONNX file of a known family, or any callable."""

import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from ..arrays import NumpyArray, numeric
from ..context import DeviceChoice
from ..errors import InputError, spell
from ..io.files import is_path
from ..io.stores.in_python import as_content
from ..result import Settings
from .decoding import as_rgb, decode
from .detectors.family import Limits
from .detectors.framing import Layout, Size
from .detectors.kinds import GraphDetector
from .precision import check_dtype
from .preprocessing import checked_size
from .runtimes import factories, hub, packs
from .runtimes.kinds import check_detector_file, model_files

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
        dtype: str | None = None,
    ) -> None:
        if not all(value is None or 0 <= value <= 1 for value in (score, nms)):
            raise InputError("a detector's score and nms must be from 0 to 1")
        check_dtype(dtype)
        if dtype == "float16":
            raise InputError(f"float16 cannot hold a photo's coordinates; use {spell('dtype', 'tf32', 'float32')}")
        self.notes: tuple[str, ...] = ()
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
            self._finder = self._load_graph(name, device, dtype)
            return
        self._finder = factories.build(name) if is_path(model) else model
        if not callable(self._finder):
            raise InputError(f"{name}: a detector is a file or a callable, not {type(self._finder).__name__}")
        if is_path(model):
            self.settings["code_sha256"] = factories.code_digest(name)
        if size is not None:
            raise InputError("size is for detectors in ONNX files; a callable is given the whole photo")

    def _load_graph(self, name: str, device: str, dtype: str | None) -> GraphDetector:
        path = name
        if hub.is_hub(name):
            path, self.settings["revision"] = hub.download(name)
        if os.path.isdir(path):
            path = packs.detector_in(path)
        check_detector_file(path)
        graph = GraphDetector(path, DeviceChoice.parse(device), dtype)
        if self._size and graph.network.size not in (None, self._size):
            raise InputError(f"{name}: it takes the size {graph.network.size}, not {self._size}")
        self.settings |= {"sha256": graph.digest, "family": graph.family.name, "device": graph.network.device}
        if graph.network.send:
            self.settings["precision"] = graph.network.precision
        self.notes = graph.network.notes
        return graph

    @property
    def is_callable(self) -> bool:
        """Whether it is the user's own code, of which nothing is known."""
        return not isinstance(self._finder, GraphDetector)

    @property
    def minds_shapes(self) -> bool:
        """Whether a change of its input's size is slow. On a GPU, every convolution is then planned anew."""
        return isinstance(self._finder, GraphDetector) and self._finder.network.send is not None

    def input_size(self, photo: Size) -> Size:
        """Returns the size of the network's input when `detect` is given a photo of this width and height."""
        graph = self._finder
        return self._benchmark_layout(graph, photo).outer if isinstance(graph, GraphDetector) else photo

    def detect(self, pixels: Any) -> NumpyArray:
        """Returns rows of x1, y1, x2, y2, score and perhaps five points, best first, at a benchmark's settings.

        `pixels` is an RGB or grey array of uint8, a Pillow image, or the bytes of an image file.
        """
        pixels = _packed(pixels)
        if not isinstance(graph := self._finder, GraphDetector):
            return self._call(graph, pixels)
        return self._infer(graph, pixels, self._benchmark_layout(graph, _size_of(pixels)), aligning=False)

    def _benchmark_layout(self, graph: GraphDetector, photo: Size) -> Layout:
        zoom = _zoom(photo, graph.network.size or self._size or graph.family.framing.usual_size)
        return self._layout(graph, photo, zoom, aligning=False)

    def _layout(self, graph: GraphDetector, photo: Size, zoom: float, aligning: bool) -> Layout:
        framing = graph.family.framing
        wanted = self._size or framing.usual_size
        return framing.layout(photo, zoom, wanted, graph.network.size, graph.decoder.unit, averaging=aligning)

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
        photo = _size_of(pixels)
        room = graph.network.size or self._size or (ALIGNMENT_SIDE, ALIGNMENT_SIDE)
        zoom = _zoom(photo, room) if self._size else min(_zoom(photo, room), 1)

        def faces_at(zoom: float) -> NumpyArray:
            layout = self._layout(graph, photo, zoom, aligning=True)
            if self.minds_shapes:  # these photos come in any order, so all get the largest input
                layout = layout._replace(outer=self._layout(graph, room, 1, aligning=True).outer)
            return self._infer(graph, pixels, layout, aligning=True)

        rows = faces_at(zoom)
        # Detectors miss a face that fills a large picture, and find it in a smaller one.
        if _best_score(rows) < SURE_SCORE and zoom * max(photo) > ALIGNMENT_SIDE / 2:
            return max(rows, faces_at(zoom / 3), key=_best_score)
        return rows

    def _call(self, finder: Callable[[NumpyArray], Any], pixels: NumpyArray) -> NumpyArray:
        with self._lock:
            found = finder(as_rgb(pixels))
        rows = numeric([] if found is None else found, "the detector's output").astype(np.float64)
        if rows.size and (rows.ndim != 2 or rows.shape[1] not in (5, FACE_COLUMNS)):
            raise InputError(f"a detector must give rows of 5 or 15 numbers, not the shape {rows.shape}")
        limits = self._overriding(_UNFILTERED)
        return self._distinct(rows if rows.size else np.zeros((0, 5)), limits._replace(score=limits.score or -np.inf))

    def _infer(self, graph: GraphDetector, pixels: NumpyArray, layout: Layout, aligning: bool) -> NumpyArray:
        family = graph.family
        usual = family.aligning if aligning else family.benchmarking
        limits = self._overriding(usual._replace(overlap=None) if graph.decoder.is_suppressed else usual)
        frame = family.framing.frame(pixels, layout, averaging=aligning)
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


def _size_of(pixels: NumpyArray) -> Size:
    return pixels.shape[1], pixels.shape[0]


def _zoom(photo: Size, frame: Size | None) -> float:
    return 1.0 if frame is None else min(frame[0] / photo[0], frame[1] / photo[1])


def _best_score(rows: NumpyArray) -> float:
    return float(rows[:, 4].max(initial=0))


def _packed(image: Any) -> NumpyArray:
    if isinstance(image, np.ndarray) and image.dtype == np.uint32 and image.ndim == 2:  # as `decode` gives it
        return image
    return decode(as_content(image), "the image")
