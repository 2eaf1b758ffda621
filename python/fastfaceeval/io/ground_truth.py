"""Recognises the format of detection ground truth."""

from pathlib import Path

from ..context import cpu_context
from ..errors import InputError
from .faces import GroundTruth
from .files import PathLike, is_path
from .wider_files import read_wider_truth


def load_ground_truth(
    path: PathLike, *, images: PathLike | None = None, category: int | None = None, threads: int | None = None
) -> GroundTruth:
    """Reads labelled faces once, for any number of evaluations.

    `path` is the folder of WIDER FACE's four .mat files, a WIDER FACE, RetinaFace or SCRFD label file,
    COCO JSON, or a folder of YOLO labels. `images` is where a YOLO folder's images are, if not in the usual
    place. `category` is the class that holds faces, if there are several.
    """
    if not is_path(path):
        raise InputError(
            f"the ground truth must be a path or the result of load_ground_truth, not {type(path).__name__}"
        )
    path = Path(path)
    if path.suffix == ".mat" and path.is_file():
        return read_wider_truth(path.parent)
    if any(path.glob("wider_*_val.mat")):
        return read_wider_truth(path)
    if path.suffix.lower() == ".json":
        from .coco import read_coco_truth

        return read_coco_truth(path, category)
    from .label_files import read_label_file, read_yolo_truth

    return read_yolo_truth(cpu_context(threads), path, images, category) if path.is_dir() else read_label_file(path)
