"""From an image file's bytes to its pixels, as OpenCV would read them."""

import io
import struct
from typing import Any

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from .. import _core
from ..arrays import NumpyArray
from ..errors import InputError
from ..io.images import FORMATS, open_image, orientation

MOST_PIXELS = 80_000_000
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(content: bytes | NumpyArray, name: str) -> NumpyArray:
    """Returns height x width of uint32, with red in the lowest byte. An array is taken as RGB or grey bytes."""
    try:
        return packed(
            Image.fromarray(content) if isinstance(content, np.ndarray) else _plain_jpeg(content) or _upright(content)
        )
    except UnidentifiedImageError:
        raise InputError(f"{name}: it is not an image in any of the formats {', '.join(FORMATS)}") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error, Image.DecompressionBombError) as error:
        raise InputError(f"{name}: cannot read this image: {error}") from None


def _plain_jpeg(content: bytes) -> Image.Image | None:
    """A colour JPEG without metadata goes straight to the decoder: Pillow's own look at a crop's header takes a
    third as long as decoding it, and holds the GIL. None leaves anything else, and any message, to that."""
    size = _core.plain_jpeg_size(content)
    if size is None or not 0 < size[0] * size[1] <= MOST_PIXELS:
        return None
    image = Image.new("RGB", size, None)
    try:
        image.frombytes(content, "jpeg", ("RGB", ""))
    except (ValueError, OSError):
        return None
    return image


def _upright(content: bytes) -> Image.Image:
    image = open_image(io.BytesIO(content))
    if image.width * image.height > MOST_PIXELS:
        raise ValueError(f"it has {image.width} x {image.height} pixels, and the limit is {MOST_PIXELS:,}")
    if ImageFile.LOAD_TRUNCATED_IMAGES and _is_cut_short(content, image.format):  # training code often sets this
        raise ValueError("image file is truncated")
    image.load()
    turn = _UPRIGHT.get(orientation(image))
    return image if turn is None else image.transpose(turn)


def _is_cut_short(content: bytes, file_format: str | None) -> bool:
    if file_format in ("JPEG", "MPO"):
        return content.find(b"\xff\xd9", content.rfind(b"\xff\xda")) < 0
    return file_format == "PNG" and content.rfind(b"IEND") < 0


def packed(image: Image.Image) -> NumpyArray:
    if image.mode.startswith("I"):  # 16 bits, which Pillow's own conversion would clip to white
        image = Image.fromarray((np.clip(np.asarray(image), 0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("its pixels are floats of unknown range")
    if image.mode != "RGB":
        image = (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
    try:
        return _core.borrow_pixels(image.__arrow_c_array__()[1], image.height, image.width)
    except (ValueError, AttributeError):  # a large image is kept in several blocks, and Pillow 10 lends none
        return np.frombuffer(image.tobytes("raw", "RGBX"), np.uint32).reshape(image.height, image.width)


def pixel_bytes(pixels: NumpyArray) -> NumpyArray:
    """Returns packed pixels with a last axis of red, green, blue and an unused byte."""
    return pixels.view(np.uint8).reshape(*pixels.shape, 4)


def as_rgb(pixels: NumpyArray) -> NumpyArray:
    return np.ascontiguousarray(pixel_bytes(pixels)[..., :3])


def resized(pixels: NumpyArray, size: tuple[int, int], box: Any = None) -> NumpyArray:
    """`size` is width and height. Shrinking averages, so nothing aliases."""
    return packed(Image.fromarray(as_rgb(pixels)).resize(size, Image.Resampling.BILINEAR, box))
