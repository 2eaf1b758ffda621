"""What every protocol records in the same way."""

from typing import Any

from .. import _core
from ..context import Context
from ..metrics.devices import gpu_name

CURVE_POINTS = 400


def machine_settings(context: Context) -> dict[str, Any]:
    hardware = gpu_name(context.gpu) if context.gpu >= 0 else _core.instruction_set()
    return {"device": context.device, "hardware": hardware, "threads": context.threads}


def chance_notes(auc: float) -> tuple[str, ...]:
    if auc >= 0.6:
        return ()
    return ("The result is no better than chance. Check the order of the rows and the model's preprocessing.",)
