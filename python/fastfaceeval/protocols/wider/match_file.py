"""Each detection's outcome as CSV."""

import csv
import io
from typing import BinaryIO

from ...engine.tables import spreadsheet_text
from ...result import Matches

OUTCOMES = {1: "true positive", 0: "false positive", -1: "ignored"}


def write_matches(matches: Matches, file: BinaryIO) -> None:
    names = list(map(spreadsheet_text, matches.names))
    columns = [
        matches.image,
        matches.row,
        matches.score,
        matches.face,
        matches.iou,
        *map(matches.outcome, matches.subsets),
    ]
    text = io.TextIOWrapper(file, "utf-8", "replace", newline="")
    writer = csv.writer(text)
    writer.writerow(["image", "row", "score", "face", "iou", *matches.subsets])
    for first in range(0, len(matches.score), 1 << 16):
        images, *values = (column[first : first + (1 << 16)].tolist() for column in columns)
        outcomes = (map(OUTCOMES.get, column) for column in values[4:])
        writer.writerows(zip(map(names.__getitem__, images), *values[:4], *outcomes, strict=True))
    text.detach()
