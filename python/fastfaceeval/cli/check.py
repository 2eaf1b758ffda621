"""fastfaceeval check lfw.bin --model model.onnx"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import InputError
from ..workflows.check.contact_sheet import is_contact_sheet, write_contact_sheet
from ..workflows.check.protocol import check_preprocessing
from .models import add_model, model_files, model_options
from .options import add_columns, add_common, run_options
from .outputs import announce, check_outputs, check_outputs_again, deliver


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("protocol", type=Path, help="a pair list or a .bin file")
    parser.add_argument("--pairs", type=int, default=600, metavar="N", help="use at most this many; default: 600")
    parser.add_argument(
        "--sheet",
        type=Path,
        metavar="FILE",
        help="a PNG of what the model sees; default: contact-sheet.png, in --out if given",
    )
    add_model(parser, required=True).add_argument("--images", type=Path, metavar="DIR", help="the list's images")
    add_columns(parser)
    add_common(parser)


def run(arguments: Namespace) -> None:
    sheet = arguments.sheet or Path(arguments.out or "", "contact-sheet.png")
    if not arguments.sheet and sheet.is_file() and not is_contact_sheet(sheet):
        raise InputError(f"{sheet}: no earlier run is known to have written it; move it, or name a file with --sheet")
    check_outputs(arguments, [arguments.protocol, *model_files(arguments)], [sheet])
    with run_options(arguments, "protocol", "images", "pairs", "columns") as options:
        result, crops = check_preprocessing(**options, **model_options(arguments))
    check_outputs_again(arguments)
    write_contact_sheet(crops, sheet)
    announce(f"Wrote {sheet}", arguments)
    deliver([result], arguments)
