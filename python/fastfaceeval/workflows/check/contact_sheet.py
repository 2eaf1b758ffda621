"""A picture of what a model is given."""

from pathlib import Path

import numpy as np

from ...arrays import NumpyArray
from ...io.files import atomic_output

_SIGNATURE = "Software", "fastfaceeval check"
SHEET_COLUMNS = 4  # pairs


def write_contact_sheet(crops: NumpyArray, path: Path) -> None:
    """The two crops of each pair adjoin. Genuine pairs come first."""
    from PIL import Image, PngImagePlugin

    pairs = np.concatenate([crops[::2], crops[1::2]], axis=2)
    gap = 8
    height = pairs.shape[1] + gap
    width = pairs.shape[2] + gap
    sheet = Image.new("RGB", (SHEET_COLUMNS * width + gap, -(-len(pairs) // SHEET_COLUMNS) * height + gap), "white")
    for at, pair in enumerate(pairs):
        sheet.paste(Image.fromarray(pair), (gap + at % SHEET_COLUMNS * width, gap + at // SHEET_COLUMNS * height))
    signature = PngImagePlugin.PngInfo()
    signature.add_text(*_SIGNATURE)
    with atomic_output(path) as file:
        sheet.save(file, "PNG", pnginfo=signature)


def is_contact_sheet(path: Path) -> bool:
    with open(path, "rb") as file:
        return "\0".join(_SIGNATURE).encode() in file.read(256)
