"""fastfaceeval allpairs --embeddings faces.npz --far 1e-6 1e-8"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from ..errors import InputError
from ..protocols.all_pairs.protocol import FARS, evaluate_all_pairs
from .models import add_model
from .options import add_copies, add_groups, add_metric, add_verification
from .sharding import add_sharding, run_sharded


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--embeddings",
        type=Path,
        metavar="FILE",
        help="with labels, or names inside a folder for each person",
    )
    add("--labels", type=Path, metavar="FILE", help="a label for each row, or lines of name and label")
    add(
        "--against",
        type=Path,
        metavar="FILE",
        help="compare with this second set instead of within the first; with --model, a folder",
    )
    add("--against-labels", type=Path, metavar="FILE")
    add_verification(parser, FARS)
    add("--threshold", type=float, metavar="SCORE", help="also report the errors at this threshold")
    add(
        "--worst",
        type=int,
        default=20,
        metavar="N",
        help="how many of the worst pairs of each class to list; default: 20",
    )
    add("--curve", action=BooleanOptionalAction, help="the whole curve, AUC and EER; default: up to 100 million pairs")
    add_metric(parser)
    add_copies(parser)
    add_groups(parser)
    add_model(parser).add_argument(
        "--images", type=Path, metavar="DIR", help="with a folder for each person, or with --labels"
    )
    add_sharding(parser)


def run(arguments: Namespace) -> None:
    if [arguments.embeddings is None, arguments.images is None] != [
        arguments.model is not None,
        arguments.model is None,
    ]:
        raise InputError("give either --embeddings, or --model and --images")
    arguments.embeddings = arguments.embeddings or arguments.images
    inputs = ("embeddings", "labels", "against", "against_labels", "groups")
    names = (
        "far",
        "threshold",
        "worst",
        "curve",
        "layout",
        "metric",
        "missing",
        "copies",
        "columns",
        "group_far",
        "analyse",
    )
    run_sharded(evaluate_all_pairs, arguments, inputs, names, flip=not arguments.no_flip)
