"""Where a command's results go."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..engine.outputs import Outputs
from ..engine.tables import printable
from ..errors import InputError
from ..io.files import atomic_output
from ..report.files import fill_report, report_files, to_json
from ..report.summary import formatted
from ..report.text import render
from ..result import Result
from ..workflows.embed import write_embeddings
from ..workflows.gates import enforce


def check_outputs(
    arguments: Namespace, inputs: Sequence[Path | None] = (), more: Iterable[Path | None] = ()
) -> Outputs:
    """Checks the outputs that every command has, and `more`, before any work. `deliver` then writes them."""
    if arguments.thumbnails and not (arguments.out and arguments.thumbnails.exists()):
        raise InputError("--thumbnails needs --out, and a folder of images or a .bin file that exists")
    outputs = arguments.outputs = Outputs([*inputs, arguments.thumbnails])
    json = Path(arguments.json) if arguments.json not in (None, "-") else None
    arguments.named_files = list(filter(None, (json, *more, getattr(arguments, "embeddings_file", None))))
    for path in arguments.named_files:
        outputs.claim(path)
    arguments.report = arguments.out and report_files(outputs, arguments.out)
    return outputs


def check_outputs_again(arguments: Namespace) -> None:
    """After the work, the files that it found through its inputs are known too."""
    while arguments.named_files:
        arguments.outputs.refuse_input(arguments.named_files.pop())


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


def deliver(results: Sequence[Result], arguments: Namespace) -> None:
    check_outputs_again(arguments)
    if results[0].embeddings is not None:
        write_embeddings(results[0], arguments.embeddings_file)
    # The table comes first, so that a full disk does not cost the figures.
    show(render(results) if arguments.format == "text" else formatted(results, arguments.format), arguments)
    if arguments.json:
        deliver_json(to_json(results), arguments.json)
    if arguments.out:
        paths = fill_report(arguments.report, results, (), arguments.thumbnails)
        announce(f"Wrote {arguments.out / 'report.html'} and {len(paths) - 1} more files beside it", arguments)
    enforce(arguments.require, results)


def deliver_json(text: str, destination: str) -> None:
    if destination == "-":
        sys.stdout.write(text)
        return
    with atomic_output(destination) as file:
        file.write(text.encode())
