"""How a picture becomes a recogniser's input."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, check_choice

COLOURS = ("rgb", "bgr")
RESIZES = ("stretch", "crop")
MOST_SIDE = 2048
Triple = tuple[float, ...]

# Colour order, mean, standard deviation and side.
PRESETS = {
    "insightface": ("rgb", 127.5, 127.5, 112),
    "adaface": ("bgr", 127.5, 127.5, 112),
    "facexzoo": ("bgr", 127.5, 128.0, 112),
    "facenet": ("rgb", 127.5, 128.0, 160),
}


@dataclass(frozen=True)
class Preprocessing:
    """The model is given (value - mean) / std, of values from 0 to 255, with both in its own order of channels."""

    preset: str
    colour: str
    mean: Triple
    std: Triple
    size: tuple[int, int]  # width, height
    channels_last: bool
    scaled_in_model: bool
    resize: str | None

    @property
    def shape(self) -> tuple[int, int, int]:
        width, height = self.size
        return (height, width, 3) if self.channels_last else (3, height, width)

    @property
    def scaling(self) -> str:
        mean, std = (
            f"{one[0]:g}" if len(set(one)) == 1 else f"[{' '.join(f'{value:g}' for value in one)}]"
            for one in (self.mean, self.std)
        )
        return "0..255" if (mean, std) == ("0", "1") else f"x / {std}" if mean == "0" else f"(x - {mean}) / {std}"

    def __str__(self) -> str:
        origin = "the model scales for itself" if self.scaled_in_model else f"{self.preset} preset"
        return f"{self.size[0]} x {self.size[1]} {self.colour.upper()}, {self.scaling} ({origin})"


def resolve(
    preset: str | None,
    colour: str | None,
    mean: Any,
    std: Any,
    size: Any,
    resize: str | None,
    *,
    declared_size: tuple[int, int] | None,
    channels_last: bool,
    input_range: int | None,
) -> Preprocessing:
    """The user's explicit options win over what the model declares, and that over the preset."""
    check_choice("preset", name := preset or "insightface", tuple(PRESETS))
    usual_colour, usual_mean, usual_std, side = PRESETS[name]
    check_choice("colour", colour := (colour or usual_colour).lower(), COLOURS)
    if resize is not None:
        check_choice("resize", resize, RESIZES)
    if (mean is None) != (std is None):
        raise InputError("give both mean and std, for values from 0 to 255")
    in_model = mean is None and input_range is not None
    if mean is None:
        mean, std = (usual_mean, usual_std) if input_range is None else (0, 255 / input_range)
    elif preset is None:
        name = "no"
    means = _per_channel("mean", mean)
    deviations = _per_channel("std", std)
    if min(deviations) <= 0:
        raise InputError(f"std must be above 0, not {std!r}")
    if max(deviations) < 1:
        raise InputError("mean and std are for values from 0 to 255; multiply those for 0 to 1 by 255")
    sides = (declared_size or (side, side)) if size is None else checked_size("size", size, MOST_SIDE)
    if declared_size not in (None, sides):
        raise InputError(f"the model takes the size {declared_size}, not {sides}")
    return Preprocessing(
        name, colour, means, deviations, checked_size("size", sides, MOST_SIDE), channels_last, in_model, resize
    )


def check_one_alignment(*ways: Any) -> None:
    if sum(way is not None for way in ways) > 1:
        raise InputError("give only one of landmarks, a detector and resize")


def checked_size(name: str, size: Any, most: int) -> tuple[int, int]:
    sides = np.ravel(size)
    if sides.dtype.kind not in "iu" or len(sides) not in (1, 2) or not 1 <= sides.min() <= sides.max() <= most:
        raise InputError(f"{name} must be one side, or width and height, from 1 to {most}, not {size!r}")
    return int(sides[0]), int(sides[-1])


def _per_channel(name: str, given: Any) -> Triple:
    values = np.ravel(given)
    if values.dtype.kind not in "iuf" or len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise InputError(f"{name} must be one number or three, not {given!r}")
    return tuple(np.broadcast_to(values, 3).astype(float).tolist())
