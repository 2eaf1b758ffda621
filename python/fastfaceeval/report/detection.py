"""Detection results as text."""

import csv
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, BinaryIO

from ..result import Result
from .tables import percent, printable, spreadsheet_text, table, threshold_text

if TYPE_CHECKING:
    from ..protocols.wider.details import Matches

OUTCOMES = {1: "true positive", 0: "false positive", -1: "ignored"}


def suffixes(result: Result) -> list[str]:
    """What each subset adds to the name of a metric or curve."""
    subsets = result.settings["subsets"]
    return [f"_{subset}" * (len(subsets) > 1) for subset in subsets]


def detection_blocks(result: Result) -> list[str]:
    settings = result.settings
    counts = result.counts
    endings = suffixes(result)

    def row(title: str, name: str, style: str = "") -> list[str]:
        values = (result.metrics[name + ending] for ending in endings)
        return [title, *(format(value, style) if style else percent(value) for value in values)]

    rows = [
        ["", *settings["subsets"]],
        row("AP", "ap", ".6f"),
        ["faces", *(f"{counts[f'faces{ending}']:,}" for ending in endings)],
        row("highest recall %", "max_recall"),
        *(row(f"recall % at precision {level:g}", f"recall_at_precision_{level:g}") for level in settings["precision"]),
        row("best F1", "best_f1", ".4f"),
        ["  at scores from", *(threshold_text(result, result.metrics[f"best_f1_threshold{end}"]) for end in endings)],
    ]
    empty = f" ({count:,} have none)" if (count := counts.get("images_without_detections")) else ""
    title = (
        f"{counts['detections']:,} detections in {counts['images']:,} images{empty}; {settings['rule']} rule, "
        f"IoU {settings['iou']:g} {'with' if settings['plus_one'] else 'without'} the +1 pixel"
    )
    return [table(title, rows), *([_breakdown(result)] if "breakdown_threshold" in result.metrics else [])]


def _breakdown(result: Result) -> str:
    rows = [["", "faces", "recall %", "highest recall %"]]
    for name, groups in result.curves.items():
        if name.startswith("recall_by_"):
            for group, faces, *recalls in zip(*groups.values(), strict=True):
                title = f"{name.removeprefix('recall_by_')} {group.replace('_up', ' and up').replace('_', ' to ')}"
                rows.append([title, f"{faces:,}", *map(percent, recalls)])
    subset = result.settings["subsets"][-1]
    threshold = result.metrics["breakdown_threshold"]
    return table(f"Recall of {subset} faces at scores from {threshold_text(result, threshold)}", rows)


def leaderboard(results: Sequence[Result]) -> str:
    subsets = results[0].settings["subsets"]
    ranked = sorted(results, key=lambda result: -result.metrics[f"ap_{subsets[-1]}"])
    rows = [
        [printable(one.settings["name"]), *(f"{one.metrics[f'ap_{subset}']:.4f}" for subset in subsets)]
        for one in ranked
    ]
    return table("", [["AP", *subsets], *rows])


def write_matches(matches: "Matches", file: BinaryIO) -> None:
    """CSV with a line for each detection."""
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
