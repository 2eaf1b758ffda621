"""Options that several commands share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .progress import ProgressBar


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--json", metavar="FILE", help="write JSON; - is standard output, which then holds nothing else"
    )


def add_common(parser: ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="write result.json and pictures of the curves")
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core that the process may use")
    parser.add_argument("--quiet", action="store_true", help="print no table and no progress bar")


def add_far(parser: ArgumentParser, fars: tuple[float, ...]) -> None:
    parser.add_argument("--far", type=float, nargs="+", default=fars, metavar="RATE", help="target FARs, as fractions")


def add_folds(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--folds", metavar="K", help="a number, or loo for leave-one-out; default: the file's own, or 10"
    )


def add_verification(parser: ArgumentParser, fars: tuple[float, ...]) -> None:
    add_far(parser, fars)
    add_views(parser)


def add_views(parser: ArgumentParser) -> None:
    from ..io.embeddings import LAYOUTS

    parser.add_argument(
        "--layout", choices=LAYOUTS, default="auto", help="side-by-side: rows end with the mirrored view"
    )
    parser.add_argument("--no-flip", action="store_true", help="do not add the mirrored embeddings")


@contextmanager
def run_options(arguments: Namespace, *names: str) -> Iterator[dict[str, Any]]:
    """Keyword arguments for a protocol: the named options, the device, the threads and a progress bar."""
    bar = ProgressBar() if sys.stderr.isatty() and not arguments.quiet else None
    try:
        yield {name: getattr(arguments, name) for name in ("device", "threads", *names)} | {"progress": bar}
    finally:
        if bar:
            bar.close()
