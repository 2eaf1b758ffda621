"""The WIDER FACE scripts of Pytorch_Retinaface, the YOLO face detectors, SCRFD and opencv_zoo.

Run it as `python -m fastfaceeval.compat.widerface -p PREDICTIONS -g GROUND_TRUTH`.
"""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray
from ..context import cpu_context
from ..errors import InputError, naming_flags, printable
from ..io.box_files import read_box_files
from ..io.files import PathLike, find_files, is_path
from ..io.mat_files import read_variables
from ..io.names import bare
from ..io.wider_files import FACES_FILE, SUBSETS, read_wider_truth
from ..metrics.boxes import box_iou
from ..metrics.detection import GRID, average_precision
from ..protocols.wider.protocol import evaluate_wider
from ..result import Result

Nested = dict[str, dict[str, NumpyArray]]


def _evaluate(pred: Any, gt_path: PathLike, iou_thresh: float) -> Result:
    result = evaluate_wider(pred, read_wider_truth(Path(gt_path)), iou=iou_thresh)
    for note in result.notes:
        print(note, file=sys.stderr)
    return result


def evaluation(pred: Any, gt_path: PathLike, iou_thresh: float = 0.5) -> list[float] | None:
    """For a folder, prints the three APs and returns None. For a nested dict, as in opencv_zoo, returns them."""
    metrics = _evaluate(pred, gt_path, iou_thresh).metrics
    if not is_path(pred):
        return [metrics[f"ap_{subset}"] for subset in SUBSETS]
    print(" Results ".center(49, "="))
    for subset in SUBSETS:
        print(f"{subset.title():6} Val AP: {metrics[f'ap_{subset}']}")
    print("=" * 49)
    return None


def wider_evaluation(pred: Any, gt_path: PathLike, iou_thresh: float = 0.5, debug: bool = False) -> list[float]:
    """Replaces SCRFD's function. Unlike the original, it leaves the scores in `pred` as they are."""
    result = _evaluate(pred, gt_path, iou_thresh)
    print()
    for subset in SUBSETS:
        curve = result.curves[f"pr_{subset}"]
        for row in np.searchsorted(curve["recall"], np.arange(0.1, 1.05, 0.1), "right") - 1:
            print("Recall-Precision-Thresh:", curve["recall"][row], curve["precision"][row], 1 - row / GRID)
        seconds = sum(result.timings.values()) / len(SUBSETS)
        print(f"{subset} cost {seconds:.4f} seconds, ap: {result.metrics[f'ap_{subset}']:.5f}")
    return [result.metrics[f"ap_{subset}"] for subset in SUBSETS]


def get_preds(pred_dir: PathLike) -> Nested:
    """Returns {event: {image: rows of x, y, w, h, score}}."""
    files = [name for name in find_files(pred_dir, (".txt",)) if "/" in name]
    paths = [os.path.join(pred_dir, name) for name in files]
    boxes, scores, _, offsets, _ = read_box_files(cpu_context(), paths)
    nested: Nested = {}
    for name, rows in zip(files, np.split(np.column_stack([boxes, scores]), offsets[1:-1]), strict=False):
        event, _, image = bare(name).rpartition("/")
        nested.setdefault(event, {})[image] = rows
    return nested


def norm_score(pred: Nested) -> Nested:
    """Scales the scores to run from 0 to 1, in place."""
    columns = [rows[:, 4] for images in pred.values() for rows in images.values() if len(rows)]
    if columns:
        scores = np.concatenate(columns)
        low = scores.min()
        spread = scores.max() - scores.min()
        for column in columns:
            column[:] = (column - low) / spread if spread else 1
    return pred


def get_gt_boxes(gt_dir: PathLike) -> tuple[Any, ...]:
    """Returns SciPy's nested cells of boxes, events, files, and the faces that count in hard, medium and easy."""
    subsets = (read_variables(Path(gt_dir, f"wider_{subset}_val.mat"), "gt_list")[0] for subset in SUBSETS[::-1])
    return *read_variables(Path(gt_dir, FACES_FILE), "face_bbx_list", "event_list", "file_list"), *subsets


def voc_ap(rec: Array, prec: Array) -> float:
    return average_precision(np.asarray(rec, np.float64), np.asarray(prec, np.float64))


def bbox_overlaps(boxes: Array, query_boxes: Array) -> Any:
    """Returns N x K, for corner boxes that include both corners. Columns past the fourth are ignored."""
    if np.shape(boxes)[1:] != (4,) or np.shape(query_boxes)[1:] != (4,):
        boxes, query_boxes = (np.asarray(side)[..., :4] for side in (boxes, query_boxes))
    return box_iou(boxes, query_boxes, plus_one=True)


def main() -> int:
    import argparse

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-p", "--pred", default="./widerface_txt/")
    parser.add_argument("-g", "--gt", default="./ground_truth/")
    arguments = parser.parse_args()
    try:
        with naming_flags():
            evaluation(arguments.pred, arguments.gt)
    except InputError as error:
        options = " (with the command `fastfaceeval wider`)" if " --" in str(error) else ""
        parser.exit(2, f"error: {printable(str(error))}{options}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
