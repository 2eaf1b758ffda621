"""What every protocol records in the same way."""

from dataclasses import replace
from typing import Any

from .. import _core
from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from ..metrics.devices import gpu_name
from ..result import Result

MISSING = ("reject", "skip")
METRICS = ("cosine", "euclidean")
CURVE_POINTS = 400
REPORT_POINTS = 2000
FEW_TRIALS = 100_000
CHANCE_NOTE = "The result is no better than chance. Check the order of the rows and the model's preprocessing."
NO_FLIP_NOTE = "There are no mirrored embeddings (embs_f), so there is no flip; most papers use one."


def machine_settings(context: Context) -> dict[str, Any]:
    hardware = gpu_name(context.gpu) if context.gpu >= 0 else _core.instruction_set()
    return {"device": context.device, "hardware": hardware, "threads": context.threads}


def wants_intervals(analyse: bool | None, trials: int) -> bool:
    """None asks for them only where they take a few hundredths of a second."""
    return trials <= FEW_TRIALS if analyse is None else bool(analyse)


def analysis_level(analyse: bool | None, trials: int) -> str | None:
    """As a sharded job records it."""
    return "whole" if analyse else "intervals" if wants_intervals(analyse, trials) else None


def curve_points(analyse: bool | None) -> int:
    return REPORT_POINTS if analyse else CURVE_POINTS


def recorded(inputs: dict[str, Any], analyse: bool | None) -> dict[str, Any]:
    if not analyse:
        return inputs
    from .analysis import with_digests

    return with_digests(inputs)


def annotated(result: Result, *records: dict[str, Any] | None) -> Result:
    """With the `facts` of the Inference that made its embeddings, or those of each shard."""
    facts = [record for record in records if record]
    if not facts:
        return result
    listed = {
        kind: list(dict.fromkeys(name for one in facts for name in one[kind])) for kind in ("no_face", "doubtful_face")
    }
    missed, doubtful = listed.values()
    notes = [note for one in facts for note in one["notes"]]
    if missed:
        centred = "Their centres were embedded unaligned. " if facts[-1]["model"].get("no_face") == "centre" else ""
        notes.append(
            f"No face was found in {len(missed):,} images, such as {missed[0]!r}. {centred}"
            "The JSON lists them under worst.no_face."
        )
    if doubtful:
        notes.append(
            f"The detector was unsure of the face in {len(doubtful):,} images, such as {doubtful[0]!r}. They may be "
            "sideways, or show no face; the JSON lists them under worst.doubtful_face."
        )
    model = facts[-1]["model"] | {"alignment": facts[-1].get("alignment")}
    counts = facts[0]["counts"] if len(facts) == 1 else {}
    return replace(
        result,
        settings=result.settings | {"model": model},
        inputs=facts[-1]["inputs"]
        | {
            role: one
            for role, one in result.inputs.items()
            if one["path"] or role not in ("embeddings", *facts[-1]["inputs"])
        },
        timings={"embed": sum(one["seconds"] for one in facts)} | result.timings,
        counts=result.counts | counts | ({"images_without_face": len(missed)} if missed or "detector" in model else {}),
        worst=result.worst | {kind: [{"image": name} for name in names] for kind, names in listed.items() if names},
        notes=(*result.notes, *dict.fromkeys(notes)),
    )


def chance_notes(auc: float) -> tuple[str, ...]:
    return (CHANCE_NOTE,) * (auc < 0.6)


def is_at_chance(rank_1: float, candidates: int) -> bool:
    return rank_1 < min(0.5, 3 / candidates)


def check_direction(name: str, auc: float, distance: bool) -> None:
    if auc < 0.3:
        advice = "they are similarities, so drop --distance" if distance else "if they are distances, use --distance"
        raise InputError(f"{name}: impostor pairs rank above genuine ones (AUC {auc:.3f}); {advice}")


def as_distances(result: Result, distances: NumpyArray | None = None) -> Result:
    """Turns the thresholds of a result on negated distances back into distances."""

    def flipped(values: dict[str, Any]) -> dict[str, Any]:
        return {
            key: -value if key in ("threshold", "group_threshold") or key.startswith("threshold_at") else value
            for key, value in values.items()
        }

    curves = {name: flipped(curve) for name, curve in result.curves.items()}
    if bins := curves.get("distribution"):
        curves["distribution"] = bins | {"low": -bins["high"], "high": -bins["low"]}
    worst = {kind: [pair | {"score": -pair["score"]} for pair in pairs] for kind, pairs in result.worst.items()}
    return replace(result, metrics=flipped(result.metrics), curves=curves, worst=worst, scores=distances)
