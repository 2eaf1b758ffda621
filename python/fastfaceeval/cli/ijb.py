"""fastfaceeval ijb data/IJBC --embeddings ijbc.npz --task both"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io.files import atomic_output
from ..protocols.ijb.protocol import FARS, TASKS, ablate_ijb, evaluate_ijb
from .models import add_model, model_files, running_model
from .options import add_common, add_fpir, add_verification, run_options
from .outputs import check_outputs, check_outputs_again, deliver


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("root", type=Path, help="the IJBB or IJBC folder, which holds meta/")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--embeddings", type=Path, metavar="FILE", help=".npy, or .npz with embs and optionally embs_f")
    source.add_argument("--scores", type=Path, metavar="FILE", help=".npy with a ready-made score for each pair")
    parser.add_argument("--distance", action="store_true", help="the ready-made scores are distances")
    parser.add_argument("--task", choices=TASKS, default="verify", help="default: verify")
    add_verification(parser, FARS)
    add_fpir(parser)
    parser.add_argument("--normalize", action="store_true", help="scale each image's embedding to unit length")
    parser.add_argument("--no-detector-score", action="store_true", help="do not weight images by detector score")
    parser.add_argument("--ablate", action="store_true", help="try every combination of the three pooling options")
    parser.add_argument("--save-scores", type=Path, metavar="FILE", help="write the pairs' scores as a float64 .npy")
    add_model(parser).add_argument("--images", type=Path, metavar="DIR", help="default: the release's loose_crop")
    add_common(parser)


def run(arguments: Namespace) -> None:
    pooling_given = arguments.no_flip or arguments.normalize or arguments.no_detector_score
    if arguments.ablate and (arguments.scores or arguments.distance or arguments.save_scores or pooling_given):
        raise InputError("--ablate needs --embeddings or --model, and takes no pooling option and no --save-scores")
    if arguments.save_scores and arguments.task == "identify":
        raise InputError("--save-scores writes the scores of 1:1 pairs, so it needs --task verify or both")
    inputs = arguments.embeddings, arguments.scores, arguments.root, arguments.root / "meta", *model_files(arguments)
    check_outputs(arguments, inputs, [arguments.save_scores])
    names = "root", "embeddings", "images", "task", "layout", "missing", "columns", "far", "fpir", "analyse"
    with running_model(arguments) as model, run_options(arguments, *names) as options:
        options |= model
        if arguments.ablate:
            results = ablate_ijb(**options)
        else:
            options |= {"scores": arguments.scores, "distance": arguments.distance, "flip": not arguments.no_flip}
            options |= {"normalize": arguments.normalize, "detector_score": not arguments.no_detector_score}
            results = [evaluate_ijb(**options)]
    check_outputs_again(arguments)
    if arguments.save_scores:
        with atomic_output(arguments.save_scores) as file:
            np.save(file, np.asarray(results[0].scores, np.float64))
    deliver(results, arguments)
