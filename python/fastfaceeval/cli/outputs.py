"""Where a command's results go."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import InputError
from ..io.files import atomic_output
from ..report.names import is_report_file
from ..report.summary import formatted
from ..report.tables import printable
from ..report.text import render
from ..result import Result
from .gates import enforce


def check_outputs(arguments: Namespace, inputs: Sequence[Path | None] = (), more: Iterable[Path | None] = ()) -> None:
    """Refuses, before any work, outputs that would harm the inputs or each other or could not be written.

    Nothing may be written over an input file or into an input folder.
    """
    if arguments.thumbnails and not (arguments.out and arguments.thumbnails.exists()):
        raise InputError("--thumbnails needs --out, and a folder of images or a .bin file that exists")
    json = Path(arguments.json) if arguments.json not in (None, "-") else None
    report = [arguments.out / "result.json"] if arguments.out else []
    report += [
        path
        for path in filter(None, inputs)
        if arguments.out and is_report_file(path) and path.resolve().parent == arguments.out.resolve()
    ]
    sources, taken = [source.resolve() for source in inputs if source], set()
    for path in filter(
        None,
        (json, *more, getattr(arguments, "embeddings_file", None), *report),
    ):
        if path.is_dir():
            raise InputError(f"{path}: this is a folder; name a file")
        if path.exists() and not path.is_file():
            continue  # a device or pipe
        target = path.resolve()
        if target in taken:
            raise InputError(f"{path}: two outputs name the same file")
        taken.add(target)
        if target in sources:
            raise InputError(f"{path}: this is an input, and would be overwritten")
        if data := next((source for source in sources if source.is_dir() and target.is_relative_to(source)), None):
            raise InputError(f"{path}: outputs are never written into the data folder {data}")
        folder = next(parent for parent in target.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{path}: cannot write there, since {folder} is not a writable folder")


def add_embeddings_output(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="embeddings_file", type=Path, metavar="FILE", help="the .npz that takes the embeddings"
    )


def check_embeddings_output(arguments: Namespace, wanted: bool) -> None:
    path = arguments.embeddings_file
    if wanted and (path is None or path.suffix != ".npz"):
        raise InputError("name the file for the embeddings with -o FILE.npz")
    if path and not wanted:
        raise InputError("-o is for the embeddings of a whole `embed` run; one shard writes only to --parts")


def announce(text: str, arguments: Namespace) -> None:
    if not arguments.quiet:
        print(printable(text), file=sys.stderr)


def show(text: str, arguments: Namespace) -> None:
    stream = sys.stderr if arguments.json == "-" else sys.stdout
    if not arguments.quiet:
        print(text.encode(stream.encoding, "replace").decode(stream.encoding), file=stream)


def deliver(results: Sequence[Result], arguments: Namespace, baselines: Sequence[Result] = ()) -> None:
    if results[0].embeddings is not None:
        from ..report.files import write_embeddings

        write_embeddings(results[0], arguments.embeddings_file)
    # The table comes first, so that a full disk does not cost the figures.
    show(render(results) if arguments.format == "text" else formatted(results, arguments.format), arguments)
    if baselines and arguments.format == "text":
        from ..report.detection import leaderboard

        show("\n" + leaderboard([*results, *baselines]), arguments)
    if arguments.json:
        from ..report.files import to_json

        deliver_json(to_json(results), arguments.json)
    if arguments.out:
        from ..report.files import write_report

        paths = write_report(results, arguments.out, baselines=baselines, thumbnails=arguments.thumbnails)
        announce(f"Wrote {arguments.out / 'report.html'} and {len(paths) - 1} more files beside it", arguments)
    enforce(arguments.require, results)


def deliver_json(text: str, destination: str) -> None:
    if destination == "-":
        sys.stdout.write(text)
        return
    with atomic_output(destination) as file:
        file.write(text.encode())
