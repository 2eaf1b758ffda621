"""fastfaceeval merge parts --out report"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..workflows.merge import merge_parts
from .options import add_common, analyse_for
from .outputs import add_embeddings_output, check_embeddings_output, check_outputs, deliver


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("parts", type=Path, nargs="+", metavar="PART", help="a part's file, or a folder of them")
    add_embeddings_output(parser)
    add_common(parser)


def run(arguments: Namespace) -> None:
    check_outputs(arguments, [part for part in arguments.parts if not part.is_dir()])
    result = merge_parts(arguments.parts, analyse=analyse_for(arguments))
    check_embeddings_output(arguments, wanted=result.embeddings is not None)
    deliver([result], arguments)
