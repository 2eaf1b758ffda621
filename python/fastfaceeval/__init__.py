"""Fast, exact evaluation of face recognition and face detection models."""

import importlib
from typing import TYPE_CHECKING

from .errors import DeviceError, DeviceMemoryError, InputError
from .version import __version__

if TYPE_CHECKING:
    from .engine.shards import Shard
    from .io.faces import GroundTruth
    from .io.ground_truth import load_ground_truth
    from .io.predictions import Predictions
    from .io.results import load_results
    from .metrics.api import pair_scores, pool_templates, range_search, roc, topk
    from .metrics.boxes import best_boxes, box_iou
    from .metrics.rates import OperatingPoint
    from .metrics.roc import Roc
    from .models.cache import clear_cache
    from .models.detector import Detector
    from .models.recogniser import Recogniser
    from .protocols.all_pairs.protocol import evaluate_all_pairs
    from .protocols.identify.protocol import evaluate_identification
    from .protocols.ijb.protocol import ablate_ijb, evaluate_ijb
    from .protocols.megaface.protocol import evaluate_megaface
    from .protocols.pairs.protocol import evaluate_pairs
    from .protocols.scores.protocol import evaluate_scores
    from .protocols.wider.curves import read_wider_curves, write_wider_curves
    from .protocols.wider.protocol import evaluate_wider
    from .report.files import write_report
    from .result import Result
    from .workflows.check.protocol import check_preprocessing
    from .workflows.compare import compare
    from .workflows.embed import embed
    from .workflows.merge import merge_parts
    from .workflows.validator import Validator
else:
    # Loaded on first use, which keeps the import short, and lets the command act before NumPy loads.
    _HOMES = {
        "best_boxes": "metrics.boxes",
        "box_iou": "metrics.boxes",
        "pool_templates": "metrics.api",
        "OperatingPoint": "metrics.rates",
        "Roc": "metrics.roc",
        "roc": "metrics.api",
        "range_search": "metrics.api",
        "topk": "metrics.api",
        "pair_scores": "metrics.api",
        "Detector": "models.detector",
        "Recogniser": "models.recogniser",
        "Validator": "workflows.validator",
        "check_preprocessing": "workflows.check.protocol",
        "clear_cache": "models.cache",
        "embed": "workflows.embed",
        "compare": "workflows.compare",
        "load_results": "io.results",
        "write_report": "report.files",
        "GroundTruth": "io.faces",
        "Predictions": "io.predictions",
        "Result": "result",
        "ablate_ijb": "protocols.ijb.protocol",
        "evaluate_all_pairs": "protocols.all_pairs.protocol",
        "Shard": "engine.shards",
        "evaluate_identification": "protocols.identify.protocol",
        "evaluate_megaface": "protocols.megaface.protocol",
        "merge_parts": "workflows.merge",
        "evaluate_ijb": "protocols.ijb.protocol",
        "evaluate_pairs": "protocols.pairs.protocol",
        "evaluate_scores": "protocols.scores.protocol",
        "evaluate_wider": "protocols.wider.protocol",
        "load_ground_truth": "io.ground_truth",
        "read_wider_curves": "protocols.wider.curves",
        "write_wider_curves": "protocols.wider.curves",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__():
        return __all__


__all__ = [
    "Detector",
    "DeviceError",
    "DeviceMemoryError",
    "GroundTruth",
    "InputError",
    "OperatingPoint",
    "Predictions",
    "Recogniser",
    "Result",
    "Roc",
    "Shard",
    "Validator",
    "__version__",
    "ablate_ijb",
    "best_boxes",
    "box_iou",
    "check_preprocessing",
    "clear_cache",
    "compare",
    "embed",
    "evaluate_all_pairs",
    "evaluate_identification",
    "evaluate_ijb",
    "evaluate_megaface",
    "evaluate_pairs",
    "evaluate_scores",
    "evaluate_wider",
    "load_ground_truth",
    "load_results",
    "merge_parts",
    "pair_scores",
    "pool_templates",
    "range_search",
    "read_wider_curves",
    "roc",
    "topk",
    "write_report",
    "write_wider_curves",
]
