"""The table of models by benchmarks as files, with its page."""

import json
import re
from collections.abc import Sequence

from ..engine.outputs import FileSet, Outputs
from ..io.files import PathLike
from ..result import Result
from .leaderboard import Leaderboard

_TABLE_FILES = {"table.txt": "text", "table.md": "markdown", "table.csv": "csv", "table.tex": "latex"}


def board_files(outputs: Outputs, folder: PathLike) -> FileSet:
    return outputs.file_set(folder, "report", ["result.json", "report.html", *_TABLE_FILES])


def as_json_list(results: Sequence[Result]) -> str:
    return json.dumps([result.to_dict() for result in results], allow_nan=False) + "\n"


def write_board(files: FileSet, board: Leaderboard, results: Sequence[Result]) -> None:
    """Leaves the files as they are if they show just this, since drawing takes seconds."""
    texts = {name: board.format(form) + "\n" for name, form in _TABLE_FILES.items()}
    texts["result.json"] = as_json_list(results)
    contents = {name: text.encode("utf-8", "replace") for name, text in texts.items()}
    if files.is_whole_with(contents):
        return
    from .page import leaderboard_page
    from .plots import leading_picture

    pictures = {}
    colours = {row: at for at, row in enumerate(board.rows)}
    for at, (title, members) in enumerate(board.results.items(), 1):
        if picture := leading_picture(members, colours):
            pictures[title] = picture
            name = f"{at}-{re.sub(r'[^a-z0-9]+', '-', title.lower()).strip('-')[:60]}"
            contents |= {f"{name}.png": picture.png, f"{name}.pdf": picture.pdf}
    contents["report.html"] = leaderboard_page(board, pictures).encode("utf-8", "replace")
    with files.replacing():
        for name, content in contents.items():
            files.write(name, content)
