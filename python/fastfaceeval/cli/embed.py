"""fastfaceeval embed photos --model model.onnx --detector yunet.onnx -o faces.npz"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..workflows.embed import embed
from .models import add_model
from .options import add_columns
from .outputs import add_embeddings_output, check_embeddings_output
from .sharding import add_sharding, run_sharded


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "images", type=Path, metavar="IMAGES", help="a folder, a list of paths, a .bin file, or the IJBB or IJBC folder"
    )
    add_embeddings_output(parser)
    parser.add_argument("--no-flip", action="store_true", help="do not embed the mirror images too")
    add_columns(parser)
    add_model(parser, required=True)
    add_sharding(parser)


def run(arguments: Namespace) -> None:
    check_embeddings_output(arguments, wanted=not arguments.shard or arguments.shard.startswith("all"))
    run_sharded(embed, arguments, ["images"], ["columns"], flip=not arguments.no_flip)
