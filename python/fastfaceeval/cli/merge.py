"""fastfaceeval merge parts --out report"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..protocols.merge import merge_parts
from .options import add_common
from .outputs import check_outputs, deliver


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("parts", type=Path, nargs="+", metavar="PART", help="a part's file, or a folder of them")
    add_common(parser)


def run(arguments: Namespace) -> None:
    check_outputs(arguments, [part for part in arguments.parts if not part.is_dir()])
    deliver([merge_parts(arguments.parts)], arguments)
