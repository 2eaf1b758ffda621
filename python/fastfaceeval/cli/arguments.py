"""The command line's grammar."""

import argparse
from pathlib import Path

from ..io.embeddings import LAYOUTS
from ..protocols import ijb, pairs
from ..version import __version__
from . import commands


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fastfaceeval", description="Fast, exact evaluation of face models.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example:\n  fastfaceeval {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        sub.set_defaults(run=getattr(commands, name))
        return sub

    demo = command("demo", "evaluate a small synthetic release; needs no download", "--out demo")
    _add_common(demo)
    demo.set_defaults(out=Path("fastfaceeval-demo"))

    sub = command("ijb", "IJB-B or IJB-C, 1:1 and 1:N", "data/IJBC --embeddings ijbc.npz --task both")
    sub.add_argument("root", type=Path, help="the IJBB or IJBC folder, which holds meta/")
    source = sub.add_mutually_exclusive_group(required=True)
    source.add_argument("--embeddings", type=Path, metavar="FILE", help=".npy, or .npz with embs and optionally embs_f")
    source.add_argument("--scores", type=Path, metavar="FILE", help=".npy with a ready-made score for each pair")
    sub.add_argument("--distance", action="store_true", help="the ready-made scores are distances")
    sub.add_argument("--task", choices=ijb.TASKS, default="verify", help="default: verify")
    _add_evaluation(sub, ijb.FARS)
    sub.add_argument("--normalize", action="store_true", help="scale each image's embedding to unit length")
    sub.add_argument("--no-detector-score", action="store_true", help="do not weight images by detector score")
    sub.add_argument("--ablate", action="store_true", help="try every combination of the three pooling options")
    sub.add_argument("--save-scores", type=Path, metavar="FILE", help="write the pairs' scores as a float64 .npy")
    _add_common(sub)

    sub = command("pairs", "cross-validated accuracy on LFW's pairs.txt", "pairs.txt --embeddings lfw.npz")
    sub.add_argument("protocols", type=Path, nargs="+", metavar="PROTOCOL", help="a pair list")
    sub.add_argument("--embeddings", type=Path, metavar="FILE", required=True, help=".npz with embs and names")
    sub.add_argument("--rule", choices=pairs.RULES, default="insightface", help="default: insightface")
    _add_evaluation(sub, pairs.FARS)
    _add_common(sub)

    _add_json(command("info", "show the version, instruction set, threads and GPU", "--json -"))
    return parser


def _add_evaluation(parser: argparse.ArgumentParser, fars: tuple[float, ...]) -> None:
    parser.add_argument("--far", type=float, nargs="+", default=fars, metavar="RATE", help="target FARs, as fractions")
    parser.add_argument(
        "--layout", choices=LAYOUTS, default="auto", help="side-by-side: rows end with the mirrored view"
    )
    parser.add_argument("--no-flip", action="store_true", help="do not add the mirrored embeddings")


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", metavar="FILE", help="write JSON; - is standard output, which then holds nothing else"
    )


def _add_common(parser: argparse.ArgumentParser) -> None:
    _add_json(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="write result.json and pictures of the curves")
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core that the process may use")
    parser.add_argument("--quiet", action="store_true", help="print no table and no progress bar")
