"""What a model was given, as text and as a picture."""

from pathlib import Path

import numpy as np

from ..arrays import NumpyArray
from ..io.files import atomic_output
from ..result import Result
from .tables import printable, table

_SIGNATURE = "Software", "fastfaceeval check"
SHEET_COLUMNS = 4  # pairs
CLEAR_LEAD = 1.02  # in d'; less is within the noise of a few hundred pairs


def model_line(result: Result) -> str:
    model = result.settings["model"]
    line = (
        f"Model {model['name']} ({model['runtime']}, {model['device']}, {model['precision']}): {model['preprocessing']}"
    )
    if "detector" in model:
        line += f"; the {model['detector']['face']} face of {model['detector']['name']}"
    elif model.get("alignment") or model["resize"]:
        line += "; aligned by landmarks" if model.get("alignment") else f"; resized by {model['resize']}"
    return printable(line)


def embed_line(result: Result) -> str:
    counts = result.counts
    line = f"Embedded {counts['images']:,} images in {counts['dimensions']:,} dimensions"
    if "distinct_images" in counts:
        line += f": {counts['distinct_images']:,} distinct, {counts['cached_images']:,} of them from the cache"
    return line


def candidate_blocks(result: Result) -> list[str]:
    columns = result.curves["candidates"]
    metrics = result.metrics
    rows = [["", "d'", "EER %", "mean impostor cosine"]]
    for colour, scaling, _, current, d_prime, eer, cosine in zip(*columns.values(), strict=True):
        figures = (
            [f"{d_prime:.2f}", f"{100 * eer:.2f}", f"{cosine:.3f}"] if np.isfinite(eer) else ["not finite", "", ""]
        )
        rows.append([f"{colour.upper()}, {scaling}{' (current)' * bool(current)}", *figures])
    if not columns["eer"][0] < 0.25:
        verdict = "No setting works well. Look at the contact sheet: are the faces aligned? Are the weights loaded?"
    elif metrics["d_prime"] * CLEAR_LEAD >= metrics["best_d_prime"]:
        verdict = "No setting is clearly better than the current one."
    else:
        verdict = f"Better than the current setting: {columns['options'][0]}"
    return [table(f"Preprocessing on {result.counts['pairs']:,} pairs, best first", rows), verdict]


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
