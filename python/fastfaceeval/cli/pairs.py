"""fastfaceeval pairs pairs.txt pairs_CALFW.txt --embeddings lfw.npz --embeddings calfw.npz"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..engine.cross_validation import RULES
from ..errors import InputError
from ..io.columns import Inputs
from ..io.embeddings import load_embeddings
from ..io.pair_protocols import protocols_in, read_protocol
from ..protocols.pairs.protocol import FARS, evaluate_pairs
from ..protocols.pairs.vectors import FUSIONS, VIDEO_POOLINGS
from ..protocols.pairs.videos import DESCRIPTORS
from .models import add_model, model_files, running_model
from .options import add_common, add_folds, add_groups, add_metric, add_verification, run_options
from .outputs import check_outputs, deliver


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("protocols", type=Path, nargs="+", metavar="PROTOCOL", help="a pair list, a .bin or .mat file, or CFP's folder")
    add(
        "--embeddings",
        type=Path,
        metavar="FILE",
        action="append",
        help="once, or once for each protocol",
    )
    add("--rule", choices=RULES, help="default: insightface, or exact where its grid is too coarse for the scores")
    add_folds(parser)
    add("--train", type=Path, metavar="PROTOCOL", help="fix the threshold on this list instead of cross-validating")
    add_verification(parser, FARS)
    add("--threshold", type=float, metavar="SCORE", help="also report the errors at this threshold")
    add_metric(parser)
    add_groups(parser)
    add("--fusion", choices=FUSIONS, default="sum", help="of an image and its mirrored view; default: sum")
    add("--pca", type=int, default=0, metavar="N", help="insightface rule: project to N dimensions in each fold")
    add(
        "--distance-metric", type=int, choices=(0, 1), default=0, help="facenet rule: squared distance (0) or angle (1)"
    )
    add("--subtract-mean", action="store_true", help="facenet rule: subtract each fold's training mean")
    add(
        "--video-pooling",
        choices=VIDEO_POOLINGS,
        default="pooled",
        help="the mean frame, or a distance over frame pairs",
    )
    add("--max-frames", type=int, metavar="N", help="use each video's first N frames")
    add("--descriptor", choices=DESCRIPTORS, default="LBP", help="if --embeddings is YouTube Faces' descriptor folder")
    add("--unaligned", action="store_true", help="read video_N.mat there, not aligned_video_N.mat")
    add_model(parser).add_argument(
        "--images",
        type=Path,
        metavar="DIR",
        action="append",
        help="once for all the lists, or once for each; a .bin file needs none",
    )
    add_common(parser)


def _check_shared_embeddings(runs: list[tuple[Path, Path]], arguments: Namespace) -> None:
    """Rows without names are taken in a list's order, so they cannot serve two lists."""
    users: dict[Path, set[Path]] = {}
    for protocol, source in runs:
        users.setdefault(source.resolve(), set()).add(protocol.resolve())
    for source in dict.fromkeys(source for _, source in runs if len(users[source.resolve()]) > 1 and source.is_file()):
        inputs = Inputs(arguments.columns)
        lists = [read_protocol(inputs.add("pairs", path)) for path in sorted(users[source.resolve()])]
        named = load_embeddings(inputs.add("embeddings", source), arguments.layout).names is not None
        if not named or any(pairs.images is None for pairs in lists):
            raise InputError(
                f"{source}: {'a .bin file or list of labels has' if named else 'it has'} no names, so its rows follow "
                f"one protocol's order. Give each of the {len(lists)} protocols its own --embeddings"
            )


def run(arguments: Namespace) -> None:
    protocols = arguments.protocols
    sources = arguments.embeddings or arguments.images or [None]
    role = "embeddings" if arguments.model is None else "images"
    if (arguments.embeddings is None) == (arguments.model is None):
        raise InputError("give either --embeddings or --model")
    if arguments.images and len(sources) == 1 and any(path.suffix != ".bin" for path in protocols):
        sources = [None if path.suffix == ".bin" else sources[0] for path in protocols]
    if len(sources) not in (1, len(protocols)):
        raise InputError(f"give --{role} once, or once for each of the {len(protocols)} protocols")
    runs = [
        (protocol, source)
        for path, source in zip(protocols, sources * len(protocols), strict=False)
        for protocol in protocols_in(path)
    ]
    if arguments.embeddings:
        _check_shared_embeddings(runs, arguments)
    check_outputs(arguments, [*sources, *protocols, arguments.train, arguments.groups, *model_files(arguments)])
    rules = (
        "rule",
        "folds",
        "train",
        "pca",
        "distance_metric",
        "subtract_mean",
        "far",
        "threshold",
        "groups",
        "group_far",
        "analyse",
    )
    sides = "fusion", "layout", "metric", "missing", "columns", "video_pooling", "max_frames", "descriptor", "unaligned"
    with running_model(arguments) as model, run_options(arguments, *rules, *sides) as options:
        options |= model | {"flip": not arguments.no_flip}
        results = [evaluate_pairs(protocol, **{role: source}, **options) for protocol, source in runs]
    names = [result.settings["dataset"] for result in results]
    for result in results:
        if names.count(result.settings["dataset"]) > 1:
            result.settings["dataset"] = result.inputs["pairs"]["path"]
    deliver(results, arguments)
