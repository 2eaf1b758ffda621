"""fastfaceeval allpairs --embeddings faces.npz --far 1e-6 1e-8"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from ..protocols.all_pairs import FARS, evaluate_all_pairs
from .options import add_verification
from .sharding import add_sharding, run_sharded


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--embeddings",
        type=Path,
        metavar="FILE",
        required=True,
        help="with labels, or names inside a folder for each person",
    )
    add("--labels", type=Path, metavar="FILE", help="a label for each row, or lines of name and label")
    add("--against", type=Path, metavar="FILE", help="compare with this second set instead of within the first")
    add("--against-labels", type=Path, metavar="FILE")
    add_verification(parser, FARS)
    add("--threshold", type=float, metavar="COSINE", help="also report the errors at this threshold")
    add(
        "--worst",
        type=int,
        default=20,
        metavar="N",
        help="how many of the worst pairs of each class to list; default: 20",
    )
    add("--curve", action=BooleanOptionalAction, help="the whole curve, AUC and EER; default: up to 100 million pairs")
    add_sharding(parser)


def run(arguments: Namespace) -> None:
    inputs, names = (
        ("embeddings", "labels", "against", "against_labels"),
        ("far", "threshold", "worst", "curve", "layout"),
    )
    run_sharded(evaluate_all_pairs, arguments, inputs, names, flip=not arguments.no_flip)
