"""Fast, exact evaluation of face recognition and face detection models."""

from .errors import DeviceError, DeviceMemoryError, InputError
from .metrics.boxes import best_boxes, box_iou
from .metrics.pooling import pool_templates
from .metrics.roc import OperatingPoint, Roc, roc
from .metrics.search import range_search, topk
from .metrics.similarity import pair_scores
from .protocols.all_pairs import evaluate_all_pairs
from .protocols.ijb import ablate_ijb, evaluate_ijb
from .protocols.pairs import evaluate_pairs
from .result import Result
from .version import __version__

__all__ = [
    "DeviceError",
    "DeviceMemoryError",
    "InputError",
    "OperatingPoint",
    "Result",
    "Roc",
    "__version__",
    "ablate_ijb",
    "best_boxes",
    "box_iou",
    "evaluate_all_pairs",
    "evaluate_ijb",
    "evaluate_pairs",
    "pair_scores",
    "pool_templates",
    "range_search",
    "roc",
    "topk",
]
