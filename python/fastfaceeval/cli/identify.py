"""fastfaceeval identify --probes probes.npz --gallery gallery.npz --distractors others.npy"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..protocols.identify.protocol import RANK_BY, evaluate_identification
from .models import add_model
from .options import add_copies, add_fpir, add_metric, add_views
from .sharding import add_sharding, run_sharded


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--probes",
        type=Path,
        metavar="FILE",
        required=True,
        help="embeddings, or with --model a folder of images; labelled, or with a folder for each person",
    )
    add("--gallery", type=Path, metavar="FILE", required=True, help="likewise")
    add("--distractors", type=Path, metavar="FILE", help="more gallery rows, which show none of the probes")
    add("--probe-labels", type=Path, metavar="FILE", help="a label file, or TinyFace's probe_img_ID_pairs.mat")
    add(
        "--gallery-labels", type=Path, metavar="FILE", help="a label file, or TinyFace's gallery_match_img_ID_pairs.mat"
    )
    add("--rank-by", choices=RANK_BY, help="what a rank counts; default: identity, but image for TinyFace")
    add_fpir(parser)
    add_metric(parser)
    add_copies(parser)
    add_views(parser)
    add_model(parser)
    add_sharding(parser)


def run(arguments: Namespace) -> None:
    inputs = "probes", "gallery", "distractors", "probe_labels", "gallery_labels"
    names = "rank_by", "fpir", "layout", "metric", "missing", "copies", "columns", "analyse"
    run_sharded(evaluate_identification, arguments, inputs, names, flip=not arguments.no_flip)
