"""The ways in which an aligned crop is made worse. docs/conditions.md defines each."""

import io
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from ...arrays import NumpyArray

USUAL_WIDTH = 112
_GREY = 128


class Crop(NamedTuple):
    """`eye_line` is a share of the height. `seed` is the same at every step, so that a step only scales the chance."""

    pixels: NumpyArray
    eye_line: float
    seed: list[int]

    @property
    def image(self) -> Image.Image:
        return Image.fromarray(self.pixels)


def resolution(crop: Crop, width: float) -> NumpyArray:
    image = crop.image
    size = round(width), max(round(width * image.height / image.width), 1)
    if size[0] >= image.width:
        return crop.pixels
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR).resize(image.size, Image.Resampling.BILINEAR))


def blur(crop: Crop, sigma: float) -> NumpyArray:
    image = crop.image
    return np.asarray(image.filter(ImageFilter.GaussianBlur(sigma * image.width / USUAL_WIDTH)))


def jpeg(crop: Crop, quality: float) -> NumpyArray:
    file = io.BytesIO()
    crop.image.save(file, "JPEG", quality=round(quality))
    return np.asarray(Image.open(file))


def noise(crop: Crop, sigma: float) -> NumpyArray:
    grains = np.random.default_rng(crop.seed).standard_normal(crop.pixels.shape, np.float32)
    return _as_bytes(crop.pixels + grains * np.float32(sigma))


def brightness(crop: Crop, percent: float) -> NumpyArray:
    levels = _as_bytes(np.arange(256) * (percent / 100))
    return np.asarray(levels[crop.pixels])


def mask(crop: Crop, percent: float) -> NumpyArray:
    return _covered(crop, 1 - percent / 100, 1)


def eyes(crop: Crop, percent: float) -> NumpyArray:
    return _covered(crop, crop.eye_line - percent / 200, crop.eye_line + percent / 200)


def misalignment(crop: Crop, amount: float) -> NumpyArray:
    """The edges are repeated, since black corners would be a second change."""
    height, width = crop.pixels.shape[:2]
    chance = np.random.default_rng(crop.seed)
    shift = amount / 100 * width * np.exp(2j * math.pi * chance.random())
    turn = np.exp(1j * math.radians(amount) * chance.choice((-1, 1)))
    margin = math.ceil(abs(shift) + abs(turn - 1) * math.hypot(width, height) / 2) + 1
    centre = complex(width, height) / 2
    corner = centre - turn * centre + shift + complex(margin, margin)
    affine = turn.real, -turn.imag, corner.real, turn.imag, turn.real, corner.imag
    padded = Image.fromarray(np.pad(crop.pixels, ((margin, margin), (margin, margin), (0, 0)), "edge"))
    return np.asarray(padded.transform((width, height), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR))


def _as_bytes(values: NumpyArray) -> NumpyArray:
    return np.asarray(np.rint(values).clip(0, 255).astype(np.uint8))


def _covered(crop: Crop, top: float, bottom: float) -> NumpyArray:
    pixels = crop.pixels.copy()
    pixels[max(round(top * len(pixels)), 0) : round(bottom * len(pixels))] = _GREY
    return pixels


DEGRADATIONS: dict[str, Callable[[Crop, float], NumpyArray]] = {
    one.__name__: one for one in (resolution, blur, jpeg, noise, brightness, mask, eyes, misalignment)
}
