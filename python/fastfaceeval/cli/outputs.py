"""Where a command's results go."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..io.files import atomic_output
from ..report.text import printable, render
from ..result import Result


def check_outputs(
    arguments: Namespace, inputs: Sequence[Path] = (), data_folder: Path | None = None, scores: Path | None = None
) -> None:
    """Refuses, before any work, outputs that would harm the inputs or each other or could not be written."""
    json = Path(arguments.json) if arguments.json not in (None, "-") else None
    if json and scores and json.resolve() == scores.resolve():
        raise InputError(f"{json}: --json and --save-scores name the same file")
    for path in filter(None, (json, scores, arguments.out and arguments.out / "result.json")):
        if path.is_dir():
            raise InputError(f"{path}: this is a folder; name a file")
        if path.exists() and not path.is_file():
            continue  # a device or pipe
        target = path.resolve()
        if any(target == source.resolve() for source in inputs):
            raise InputError(f"{path}: this is an input, and would be overwritten")
        if data_folder and any(target.is_relative_to(data.resolve()) for data in (data_folder, data_folder / "meta")):
            raise InputError(f"{path}: outputs are never written into the data folder {data_folder}")
        folder = next(parent for parent in target.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{path}: cannot write there, since {folder} is not a writable folder")


def deliver(results: Sequence[Result], arguments: Namespace) -> None:
    # The table comes first, so that a full disk does not cost the figures.
    stream = sys.stderr if arguments.json == "-" else sys.stdout
    if not arguments.quiet:
        print(render(results).encode(stream.encoding, "replace").decode(stream.encoding), file=stream)
    if not (arguments.json or arguments.out):
        return
    from ..report.files import to_json, write_folder

    if arguments.json:
        deliver_json(to_json(results), arguments.json)
    if arguments.out:
        paths = write_folder(results, arguments.out)
        if not arguments.quiet:
            print(printable(f"Wrote {', '.join(map(str, paths))}"), file=sys.stderr)


def deliver_json(text: str, destination: str) -> None:
    if destination == "-":
        sys.stdout.write(text)
        return
    with atomic_output(destination) as file:
        file.write(text.encode())
