"""fastfaceeval megaface features/megaface features/facescrub _r100.bin --lists devkit/templatelists"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..protocols.megaface.protocol import FARS, evaluate_megaface
from .models import add_model
from .options import add_columns, add_far, add_missing
from .sharding import add_sharding, run_sharded


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("distractors", type=Path, help="the folder of MegaFace's feature files, or with --model its images")
    add("probes", type=Path, help="the folder of FaceScrub's feature files")
    add("ending", nargs="?", help="what follows an image's path in its feature file's name, such as _r100.bin or .npy")
    add("--lists", type=Path, metavar="DIR", required=True, help="the devkit's templatelists folder")
    add("-s", "--sizes", type=int, nargs="+", metavar="N", help="numbers of distractors; default: every list there")
    add("-p", "--probe-list", type=Path, metavar="FILE", help="default: facescrub_features_list.json there")
    add("--probe-noise", type=Path, metavar="FILE", help="facescrub_noises.txt, for the refined protocol")
    add("--distractor-noise", type=Path, metavar="FILE", help="megaface_noises.txt, likewise")
    add_far(parser, FARS)
    add_missing(parser)
    add_columns(parser)
    add_model(parser).add_argument("--no-flip", action="store_true", help="do not add the mirrored embeddings")
    add_sharding(parser)


def run(arguments: Namespace) -> None:
    inputs = "distractors", "probes", "lists", "probe_list", "probe_noise", "distractor_noise"
    run_sharded(
        evaluate_megaface,
        arguments,
        inputs,
        ("ending", "sizes", "far", "missing", "columns", "analyse"),
        flip=not arguments.no_flip,
    )
