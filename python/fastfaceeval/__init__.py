"""Fast, exact evaluation of face recognition and face detection models."""

import importlib
from typing import TYPE_CHECKING

from . import registry
from .errors import DeviceError as DeviceError
from .errors import DeviceMemoryError as DeviceMemoryError
from .errors import InputError as InputError
from .errors import RequirementFailed as RequirementFailed
from .version import __version__ as __version__

if TYPE_CHECKING:
    from .engine.shards import Shard as Shard
    from .io.faces import GroundTruth as GroundTruth
    from .io.ground_truth import load_ground_truth as load_ground_truth
    from .io.predictions import Predictions as Predictions
    from .io.results import load_results as load_results
    from .metrics.api import pair_scores as pair_scores
    from .metrics.api import pool_templates as pool_templates
    from .metrics.api import roc as roc
    from .metrics.boxes import best_boxes as best_boxes
    from .metrics.boxes import box_iou as box_iou
    from .metrics.gallery import Gallery as Gallery
    from .metrics.gallery import range_search as range_search
    from .metrics.gallery import topk as topk
    from .metrics.rates import OperatingPoint as OperatingPoint
    from .metrics.roc import Roc as Roc
    from .models.cache import clear_cache as clear_cache
    from .models.detector import Detector as Detector
    from .models.recogniser import Recogniser as Recogniser
    from .protocols.all_pairs.protocol import evaluate_all_pairs as evaluate_all_pairs
    from .protocols.audit.protocol import audit as audit
    from .protocols.blufr.protocol import evaluate_blufr as evaluate_blufr
    from .protocols.clusters.protocol import evaluate_clusters as evaluate_clusters
    from .protocols.conditions.protocol import evaluate_conditions as evaluate_conditions
    from .protocols.fddb.protocol import evaluate_fddb as evaluate_fddb
    from .protocols.identify.protocol import evaluate_identification as evaluate_identification
    from .protocols.ijb.protocol import ablate_ijb as ablate_ijb
    from .protocols.ijb.protocol import evaluate_ijb as evaluate_ijb
    from .protocols.megaface.protocol import evaluate_megaface as evaluate_megaface
    from .protocols.pairs.protocol import evaluate_pairs as evaluate_pairs
    from .protocols.quality.protocol import evaluate_quality as evaluate_quality
    from .protocols.scores.protocol import evaluate_scores as evaluate_scores
    from .protocols.spoof.protocol import evaluate_spoof as evaluate_spoof
    from .protocols.wider.curves import read_wider_curves as read_wider_curves
    from .protocols.wider.curves import write_wider_curves as write_wider_curves
    from .protocols.wider.protocol import evaluate_wider as evaluate_wider
    from .report.files import write_report as write_report
    from .result import Result as Result
    from .workflows.accumulator import Accumulator as Accumulator
    from .workflows.check.protocol import check_preprocessing as check_preprocessing
    from .workflows.compare import compare as compare
    from .workflows.discovery import benchmarks as benchmarks
    from .workflows.embed import embed as embed
    from .workflows.merge import merge_parts as merge_parts
    from .workflows.suite.run import run as run
    from .workflows.table import table as table
    from .workflows.validator import Validator as Validator
else:
    # Each name is loaded on first use, which keeps the import short, and lets the command act before NumPy loads.
    _HOMES = {
        **{entry.function: entry.module for entry in registry.BUILT_IN},
        "Shard": "engine.shards",
        "GroundTruth": "io.faces",
        "load_ground_truth": "io.ground_truth",
        "Predictions": "io.predictions",
        "load_results": "io.results",
        "pair_scores": "metrics.api",
        "pool_templates": "metrics.api",
        "roc": "metrics.api",
        "best_boxes": "metrics.boxes",
        "box_iou": "metrics.boxes",
        "Gallery": "metrics.gallery",
        "range_search": "metrics.gallery",
        "topk": "metrics.gallery",
        "OperatingPoint": "metrics.rates",
        "Roc": "metrics.roc",
        "clear_cache": "models.cache",
        "Detector": "models.detector",
        "Recogniser": "models.recogniser",
        "ablate_ijb": "protocols.ijb.protocol",
        "read_wider_curves": "protocols.wider.curves",
        "write_wider_curves": "protocols.wider.curves",
        "write_report": "report.files",
        "Result": "result",
        "Accumulator": "workflows.accumulator",
        "benchmarks": "workflows.discovery",
        "run": "workflows.suite.run",
        "table": "workflows.table",
        "compare": "workflows.compare",
        "merge_parts": "workflows.merge",
        "Validator": "workflows.validator",
    }
    __all__ = sorted([*_HOMES, "DeviceError", "DeviceMemoryError", "InputError", "RequirementFailed", "__version__"])

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__():
        return __all__
