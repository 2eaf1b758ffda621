"""What every protocol records in the same way."""

from dataclasses import replace
from typing import Any

from .. import _core
from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from ..metrics.devices import gpu_name
from ..result import Result

CURVE_POINTS = 400
RANKS = (1, 5, 10)
CMC_RANKS = 100
FPIRS = (1e-4, 1e-3, 1e-2, 1e-1)
FPIR_GRID = tuple(10.0 ** ((step - 100) / 25) for step in range(101))
CHANCE_NOTE = "The result is no better than chance. Check the order of the rows and the model's preprocessing."
NO_FLIP_NOTE = "There are no mirrored embeddings (embs_f), so there is no flip; most papers use one."


def machine_settings(context: Context) -> dict[str, Any]:
    hardware = gpu_name(context.gpu) if context.gpu >= 0 else _core.instruction_set()
    return {"device": context.device, "hardware": hardware, "threads": context.threads}


def chance_notes(auc: float) -> tuple[str, ...]:
    return (CHANCE_NOTE,) * (auc < 0.6)


def check_direction(name: str, auc: float, distance: bool) -> None:
    if auc < 0.3:
        advice = "they are similarities, so drop --distance" if distance else "if they are distances, use --distance"
        raise InputError(f"{name}: impostor pairs rank above genuine ones (AUC {auc:.3f}); {advice}")


def as_distances(result: Result, distances: NumpyArray) -> Result:
    """Turns the thresholds of a result on negated distances back into distances."""

    def flipped(values: dict[str, Any]) -> dict[str, Any]:
        return {
            key: -value if key == "threshold" or key.startswith("threshold_at") else value
            for key, value in values.items()
        }

    curves = {name: flipped(curve) for name, curve in result.curves.items()}
    return replace(result, metrics=flipped(result.metrics), curves=curves, scores=distances)
