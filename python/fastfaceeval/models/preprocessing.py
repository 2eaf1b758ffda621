"""How a picture becomes a recogniser's input."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, check_choice
from .alignment import Template, checked_template

COLOURS = ("rgb", "bgr")
RESIZES = ("stretch", "crop")
MOST_SIDE = 2048
Triple = tuple[float, ...]


class Preset(NamedTuple):
    colour: str
    mean: Any
    std: Any
    size: tuple[int, int] = (112, 112)
    template: str = "insightface"


PRESETS = {
    "insightface": Preset("rgb", 127.5, 127.5),
    "adaface": Preset("bgr", 127.5, 127.5),
    "cvlface": Preset("rgb", 127.5, 127.5),
    "facexzoo": Preset("bgr", 127.5, 128),
    "sface": Preset("rgb", 0, 1),
    "facenet": Preset("rgb", 127.5, 128, (160, 160)),
    "facenet-pytorch": Preset("rgb", 127.5, 128, (160, 160), "box"),
}
PUBLISHED = "published"  # in place of a preset's name, for what came with the model

# The usual means and standard deviations, in RGB order. The last are ImageNet's.
_SCALINGS = (
    ((0.0,) * 3, (1.0,) * 3),
    ((0.0,) * 3, (255.0,) * 3),
    ((127.5,) * 3, (127.5,) * 3),
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
)


class Scaling(NamedTuple):
    """How pixels become a network's input. `mean` and `std` are in its own order of channels."""

    bgr: bool
    channels_last: bool
    mean: tuple[float, ...]
    std: tuple[float, ...]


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
    template: Template

    @property
    def shape(self) -> tuple[int, int, int]:
        width, height = self.size
        return (height, width, 3) if self.channels_last else (3, height, width)

    @property
    def as_scaling(self) -> Scaling:
        return Scaling(self.colour == "bgr", self.channels_last, self.mean, self.std)

    @property
    def scaling(self) -> str:
        mean, std = (
            f"{one[0]:g}" if len(set(one)) == 1 else f"[{' '.join(f'{value:g}' for value in one)}]"
            for one in (self.mean, self.std)
        )
        return "0..255" if (mean, std) == ("0", "1") else f"x / {std}" if mean == "0" else f"(x - {mean}) / {std}"

    @property
    def options(self) -> dict[str, Any]:
        """Those that ask for its colour order and scaling."""
        mean, std = (one[0] if len(set(one)) == 1 else one for one in (self.mean, self.std))
        return {"colour": self.colour, "mean": mean, "std": std}

    def __str__(self) -> str:
        origin = "the model scales for itself" if self.scaled_in_model else f"{self.preset} preset"
        origin = "as published" if self.preset == PUBLISHED else origin
        return f"{self.size[0]} x {self.size[1]} {self.colour.upper()}, {self.scaling} ({origin})"


def other_forms(current: Preprocessing) -> list[Preprocessing]:
    """Returns each usual colour order and scaling but the current one."""
    forms = []
    for colour, (mean, std) in itertools.product(COLOURS, _SCALINGS):
        order = -1 if colour == "bgr" else 1
        forms.append(replace(current, colour=colour, mean=mean[::order], std=std[::order]))
    return [form for form in forms if form != current]


def resolve(
    preset: str | None,
    colour: str | None,
    mean: Any,
    std: Any,
    size: Any,
    resize: str | None,
    template: Any,
    *,
    published: Preset | None,
    declared_size: tuple[int, int] | None,
    channels_last: bool,
    input_range: int | None,
) -> Preprocessing:
    """The user's explicit options win over what the model declares, and that over the preset."""
    check_choice("preset", name := preset or "insightface", tuple(PRESETS))
    usual = PRESETS[name]
    if published and preset is None:
        name = PUBLISHED
        usual = published
    check_choice("colour", colour := (colour or usual.colour).lower(), COLOURS)
    if resize is not None:
        check_choice("resize", resize, RESIZES)
    if (mean is None) != (std is None):
        raise InputError("give both mean and std, for values from 0 to 255")
    in_model = mean is None and input_range is not None
    if mean is None:
        mean, std = (usual.mean, usual.std) if input_range is None else (0, 255 / input_range)
    elif preset is None:
        name = "no"
    means = _per_channel("mean", mean)
    deviations = _per_channel("std", std)
    if min(deviations) <= 0:
        raise InputError(f"std must be above 0, not {std!r}")
    if max(deviations) < 1:
        raise InputError("mean and std are for values from 0 to 255; multiply those for 0 to 1 by 255")
    sides = (declared_size or (published or usual).size) if size is None else checked_size("size", size, MOST_SIDE)
    if declared_size not in (None, sides):
        raise InputError(f"the model takes the size {declared_size}, not {sides}")
    sides = checked_size("size", sides, MOST_SIDE)
    template = checked_template(usual.template if template is None else template, sides)
    return Preprocessing(name, colour, means, deviations, sides, channels_last, in_model, resize, template)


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
