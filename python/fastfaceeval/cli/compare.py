"""fastfaceeval compare float32 int8 --require 'accuracy_difference_low>=-0.002'"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import InputError
from ..workflows.compare import compare
from .options import add_columns, add_common
from .outputs import check_outputs, deliver


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        type=Path,
        nargs="+",
        metavar="RESULT",
        help="an --out folder, a JSON result or a score file; the first is the baseline",
    )
    add("--names", nargs="+", metavar="NAME", help="one for each; default: from the paths")
    add(
        "--labels",
        type=Path,
        metavar="PATH",
        help="for InsightFace's score files: the IJBB or IJBC folder, or its pair list",
    )
    add("--distance", action="store_true", help="in the score files, lower means more alike")
    add_columns(parser)
    add_common(parser)


def run(arguments: Namespace) -> None:
    paths = arguments.results
    names = arguments.names
    if names and not len(set(names)) == len(names) == len(paths):
        raise InputError(f"--names needs {len(paths)} different names, one for each result")
    check_outputs(arguments, [*(path / "result.json" if path.is_dir() else path for path in paths), arguments.labels])
    sources = dict(zip(names, paths, strict=True)) if names else paths
    deliver(
        compare(
            sources,
            labels=arguments.labels,
            distance=arguments.distance,
            columns=arguments.columns,
            device=arguments.device,
            threads=arguments.threads,
        ),
        arguments,
    )
