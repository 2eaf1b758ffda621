"""fastfaceeval wider -p widerface_txt -g ground_truth --out report"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..io.faces import BOX_FORMATS
from ..io.files import atomic_output
from ..io.predictions import UNLISTED
from ..protocols.wider.curves import curve_files, read_wider_curves, write_wider_curves
from ..protocols.wider.match_file import write_matches
from ..protocols.wider.protocol import PRECISIONS, RULES, evaluate_wider
from .models import add_detector, detector_of
from .options import add_columns, add_common, run_options
from .outputs import check_outputs, check_outputs_again, deliver


def _category(text: str) -> int | str:
    return int(text) if text.removeprefix("-").isdecimal() else text


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-p",
        "--pred",
        type=Path,
        metavar="PATH",
        help="a folder of text files, one text file for all images, or COCO result JSON",
    )
    add(
        "-g",
        "--gt",
        type=Path,
        required=True,
        metavar="PATH",
        help="the .mat folder, a label file or CSV, COCO JSON, or a VOC or YOLO folder",
    )
    add("--rule", choices=RULES, help="default: python on WIDER FACE's .mat files, otherwise exact")
    add("--iou", type=float, default=0.5, help="the least overlap of a hit; default: 0.5")
    add("--plus-one", action=BooleanOptionalAction, help="count both corners as inside; default: not for COCO and YOLO")
    add("--boxes", choices=BOX_FORMATS, help="the form of the predicted boxes; default: as their titles say, or xywh")
    add("--relative", action="store_true", help="predicted coordinates are shares of the image's size")
    add("--score-last", action="store_true", help="the score ends each row, after landmarks, instead of being fifth")
    add("--images", type=Path, metavar="DIR", help="the photos, for --detector or where their sizes are needed")
    add_detector(parser, "run this YuNet or SCRFD .onnx file instead of reading --pred")
    add("--save-predictions", type=Path, metavar="DIR", help="write its boxes as the standard folder of text files")
    add("--category", type=_category, metavar="CLASS", help="the class that holds faces, if there are several; or all")
    add("--pred-category", type=_category, metavar="CLASS", help="the same for the predictions, if it differs")
    add("--allow-missing", action="store_true", help="score an image without predictions as having no detections")
    add("--unlisted", choices=UNLISTED, default="auto", help="what to do with predictions for images not in the truth")
    add("--precision", type=float, nargs="+", default=PRECISIONS, metavar="RATE", help="report recall at these")
    add("--breakdown", action="store_true", help="recall by face height, blur, occlusion, pose and illumination")
    add("--threshold", type=float, metavar="SCORE", help="the breakdown at this score instead of the best F1's")
    add(
        "--baselines",
        type=Path,
        nargs="+",
        default=[],
        metavar="DIR",
        help="official curve files to rank and plot beside",
    )
    add("--name", help="of this run in legends and curve files; default: that of the predictions")
    add("--save-curves", type=Path, metavar="DIR", help="write the official tool's curve files")
    add("--save-matches", type=Path, metavar="FILE", help="write each detection's outcome as CSV")
    add_columns(parser)
    add_common(parser)


def run(arguments: Namespace) -> None:
    if (arguments.pred is None) == (arguments.detector is None):
        raise InputError("give either --pred, or --detector and --images")
    name = arguments.name or (arguments.pred or arguments.detector).resolve().name.removesuffix(".json").removesuffix(
        ".onnx"
    )
    baselines = [result for folder in arguments.baselines for result in read_wider_curves(folder)]
    inputs = [arguments.pred, arguments.gt, arguments.images, arguments.detector]
    outputs = check_outputs(arguments, inputs, [arguments.save_matches])
    curves = arguments.save_curves and curve_files(outputs, arguments.save_curves, name)
    reading = "boxes", "relative", "score_last", "images", "category", "pred_category", "allow_missing", "unlisted"
    with run_options(
        arguments, *reading, "columns", "rule", "iou", "plus_one", "precision", "breakdown", "threshold", "analyse"
    ) as options:
        result = evaluate_wider(
            detector_of(arguments) or arguments.pred,
            arguments.gt,
            save_predictions=arguments.save_predictions,
            **options,
        )
    if ((baselines or curves) and "ap_easy" not in result.metrics) or (curves and result.settings["rule"] == "exact"):
        raise InputError(
            "official curve files need WIDER FACE's .mat ground truth, and to save them the python or matlab rule"
        )
    result = replace(result, settings=result.settings | {"name": name})
    check_outputs_again(arguments)
    if arguments.save_matches and result.matches:
        with atomic_output(arguments.save_matches) as file:
            write_matches(result.matches, file)
    if arguments.save_curves:
        write_wider_curves(result, arguments.save_curves, name)
    deliver([replace(result, baselines=tuple(baselines))], arguments)
