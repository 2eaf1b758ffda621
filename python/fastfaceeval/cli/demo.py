"""fastfaceeval demo --out demo"""

import tempfile
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from ..protocols.ijb.protocol import evaluate_ijb
from ..synthetic import Shape, write_release
from .options import add_common, run_options
from .outputs import check_outputs, deliver


def add_arguments(parser: ArgumentParser) -> None:
    add_common(parser)
    parser.set_defaults(out=Path("fastfaceeval-demo"))


def run(arguments: Namespace) -> None:
    check_outputs(arguments)
    with tempfile.TemporaryDirectory() as folder, run_options(arguments, "analyse") as options:
        result = evaluate_ijb(*write_release(Path(folder), Shape()), task="both", **options)
    result = replace(
        result,
        settings=result.settings | {"dataset": "Synthetic data in IJB-C's format"},
        inputs={},
        notes=("The data is synthetic: these figures describe no real model or benchmark.",),
    )
    deliver([result], arguments)
