"""What one model's pass over some photos can spare the next: their decoding, detection and alignment."""

import os
import shutil
import tempfile
import threading
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from ..arrays import NumpyArray

MOST_MEGABYTES = 8000
_SHARE_OF_FREE_DISK = 0.25


class SharedCrops:
    """Keeps crops in a nameless file while there is room, and each detector's choice of face in memory."""

    def __init__(self) -> None:
        self.is_wanted = True  # whether a later model may ask for what this one makes
        self.faces: dict[Hashable, NumpyArray] = {}
        self._crops: dict[Hashable, tuple[int, Any]] = {}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (`close` does)
        self._room = min(MOST_MEGABYTES * 10**6, _SHARE_OF_FREE_DISK * shutil.disk_usage(tempfile.gettempdir()).free)
        self._used = 0
        self._lock = threading.Lock()

    @property
    def takes_more(self) -> bool:
        return self.is_wanted and self._used < self._room

    def find(self, key: Hashable, size: tuple[int, int]) -> tuple[NumpyArray, Any] | None:
        """Returns a crop as `decode` would, and what was kept of its face."""
        if key not in self._crops:
            return None
        offset, face = self._crops[key]
        width, height = size
        content = os.pread(self._file.fileno(), 4 * width * height, offset)
        return np.frombuffer(content, np.uint32).reshape(height, width), face

    def keep(self, key: Hashable, crop: NumpyArray, face: Any) -> None:
        with self._lock:
            offset = self._used
            self._used += crop.nbytes
        with suppress(OSError):  # on a full disk the next model makes the crop again
            if os.pwrite(self._file.fileno(), crop.tobytes(), offset) == crop.nbytes:
                self._crops[key] = offset, face

    def close(self) -> None:
        self._file.close()
