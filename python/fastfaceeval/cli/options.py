"""Options that several commands share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..engine.families.ranks import FPIRS
from ..engine.source import METRICS, MISSING
from ..report.summary import FORMATS
from ..workflows.gates import Requirement
from .progress import ProgressBar


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--json", metavar="FILE", help="write JSON; - is standard output, which then holds nothing else"
    )


def add_common(parser: ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write report.html, result.json, figures, curves and tables"
    )
    parser.add_argument(
        "--thumbnails",
        type=Path,
        metavar="IMAGES",
        help="show the worst pairs' faces in the report, from this folder or .bin",
    )
    parser.add_argument("--format", choices=FORMATS, default="text", help="of the printed table; default: text")
    parser.add_argument(
        "--require",
        type=Requirement.parse,
        action="append",
        default=[],
        metavar="TEST",
        help="such as 'tar_at_far_1e-4>=0.95'; exit with 1 unless all hold",
    )
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core that the process may use")
    parser.add_argument("--quiet", action="store_true", help="print no table and no progress bar")


def add_columns(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        metavar="ROLE=NAME,...",
        help="which column (by title, or number from 1) or array (by key) holds the name, label, score, embs and so on",
    )


def add_missing(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--missing", choices=MISSING, help="images whose embedding is absent or zero match nothing, or are left out"
    )


def add_metric(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--metric", choices=METRICS, default="cosine", help="with euclidean, thresholds are distances; default: cosine"
    )


def add_copies(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--copies", choices=("skip", "keep"), help="what to do with pairs that may be of one image and itself"
    )


def add_fpir(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--fpir", type=float, nargs="+", default=FPIRS, metavar="RATE", help="target FPIRs, as fractions"
    )


def add_far(parser: ArgumentParser, fars: tuple[float, ...]) -> None:
    parser.add_argument("--far", type=float, nargs="+", default=fars, metavar="RATE", help="target FARs, as fractions")


def add_groups(parser: ArgumentParser) -> None:
    parser.add_argument("--groups", type=Path, metavar="FILE", help="lines of an image or subject and its group")
    parser.add_argument(
        "--group-far", type=float, metavar="RATE", help="without a threshold, compare groups at this FAR; default: 1e-3"
    )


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
    add_missing(parser)
    add_columns(parser)


def analyse_for(arguments: Namespace) -> bool | None:
    """A report gets everything. JSON and tables get intervals where they cost little, for `compare` to use."""
    return True if arguments.out else None if arguments.json or arguments.format != "text" else False


@contextmanager
def run_options(arguments: Namespace, *names: str) -> Iterator[dict[str, Any]]:
    """Keyword arguments for a protocol: the named options, the device, the threads and a progress bar."""
    bar = ProgressBar() if sys.stderr.isatty() and not arguments.quiet else None
    options = {name: getattr(arguments, name) for name in ("device", "threads", *names) if name != "analyse"}
    if "analyse" in names:
        options["analyse"] = analyse_for(arguments)
    for kind in {"far", "fpir", "precision"} & options.keys():
        needed = (rate for one in arguments.require if (rate := one.rate(kind)) is not None)
        options[kind] = list(dict.fromkeys([*options[kind], *needed]))
    try:
        yield options | {"progress": bar}
    finally:
        if bar:
            bar.close()
