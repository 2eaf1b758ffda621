"""fastfaceeval pairs pairs.txt --embeddings lfw.npz"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..protocols.pairs import FARS, RULES, evaluate_pairs
from .options import add_common, add_verification, run_options
from .outputs import check_outputs, deliver


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("protocols", type=Path, nargs="+", metavar="PROTOCOL", help="a pair list")
    parser.add_argument("--embeddings", type=Path, metavar="FILE", required=True, help=".npz with embs and names")
    parser.add_argument("--rule", choices=RULES, default="insightface", help="default: insightface")
    add_verification(parser, FARS)
    add_common(parser)


def run(arguments: Namespace) -> None:
    check_outputs(arguments, [arguments.embeddings, *arguments.protocols])
    with run_options(arguments, "embeddings", "rule", "layout", "far") as options:
        results = [evaluate_pairs(path, flip=not arguments.no_flip, **options) for path in arguments.protocols]
    deliver(results, arguments)
