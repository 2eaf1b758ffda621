"""A digest of everything between an image file and a model's input, so that a fix there outdates stored work."""

import functools
from pathlib import Path

import numpy as np
import PIL

from .. import _core
from ..version import __version__
from .network import digest_of

_PACKAGE = Path(__file__).parents[1]
_SOURCES = ("models/**/*.py", "io/images.py", "io/face_shape.py")


@functools.cache
def preparation_digest() -> str:
    """Covers the Python code, the decoders' version, and what the native warp makes of a fixed picture."""
    code = [path.read_bytes() for pattern in _SOURCES for path in sorted(_PACKAGE.glob(pattern))]
    picture = (np.arange(40 * 48, dtype=np.uint32) * np.uint32(2654435761)).reshape(40, 48)
    warped = np.empty((1, 2, 3, 32, 32), np.float32)
    _core.prepare_inputs([picture], [(1.3, -0.4, 3.7, 0.4, 1.3, -6.1)], True, False, (1, 2, 3), (4, 5, 6), warped)
    return digest_of(f"{__version__} {PIL.__version__}".encode(), *code, warped)
