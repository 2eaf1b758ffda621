"""Results as the curve files of WIDER FACE's official tool, and back."""

import re
from pathlib import Path

from ...engine.outputs import FileSet, Outputs
from ...errors import InputError
from ...io.files import PathLike, find_files
from ...io.wider_files import SUBSETS, curve_bytes, read_curve
from ...metrics.detection import average_precision
from ...result import Result


def curve_files(outputs: Outputs, folder: PathLike, name: str) -> tuple[FileSet, list[str]]:
    """Checks where a method's curves are to go, and returns the name of each subset's file."""
    if not re.fullmatch(r"\w[\w .+()-]{0,99}", name):
        raise InputError(f"{name!r} cannot be part of a file name; use letters, digits, spaces and . + - ( )")
    names = [f"wider_pr_info_{name}_{subset}_val.mat" for subset in SUBSETS]
    return outputs.file_set(Path(folder, name), "curves", names), names


def write_wider_curves(result: Result, folder: PathLike, name: str) -> list[Path]:
    """Writes `folder/name/wider_pr_info_<name>_<subset>_val.mat`, as the official plotter expects them."""
    if "pr_easy" not in result.curves or result.settings.get("rule") == "exact":
        raise InputError("official curve files need WIDER FACE's .mat ground truth and the python or matlab rule")
    files, names = curve_files(Outputs(one.get("path") for one in result.inputs.values()), folder, name)
    curves = [result.curves[f"pr_{subset}"] for subset in SUBSETS]
    with files.replacing():
        return [
            files.write(file_name, curve_bytes(name, curve["precision"], curve["recall"]))
            for file_name, curve in zip(names, curves, strict=True)
        ]


def read_wider_curves(folder: PathLike) -> list[Result]:
    """Returns a result, with its APs, for each method whose validation curves are under the folder."""
    results = []
    for easy in find_files(folder, ("_easy_val.mat",)):
        if not Path(easy).name.startswith("wider_pr_info_"):
            continue
        paths = [Path(folder, f"{easy[: -len('easy_val.mat')]}{subset}_val.mat") for subset in SUBSETS]
        metrics = {}
        curves = {}
        for subset, path in zip(SUBSETS, paths, strict=True):
            name, precision, recall = read_curve(path)
            metrics[f"ap_{subset}"] = average_precision(recall, precision)
            curves[f"pr_{subset}"] = {"precision": precision, "recall": recall}
        settings = {"dataset": "WIDER FACE", "subsets": list(SUBSETS), "name": name}
        results.append(
            Result("wider", metrics, settings, {"curves": {"path": str(paths[0].parent)}}, {}, curves=curves)
        )
    if not results:
        raise InputError(f"{folder}: it holds no wider_pr_info_*_easy_val.mat")
    return results
