"""What a result records of the model that made its embeddings."""

from collections.abc import Sequence
from typing import Final, TypedDict

from ..errors import printable
from ..result import InputRecord, Result, Settings

FACE_FAULTS: Final = ("no_face", "doubtful_face")


class InferenceRecord(TypedDict, total=False):
    """Grows while a model runs. A part stores it as JSON."""

    model: Settings
    alignment: str | None
    inputs: dict[str, InputRecord]
    counts: dict[str, int]
    no_face: list[str]
    doubtful_face: list[str]
    notes: list[str]
    seconds: float
    parameters: int | None
    dimensions: int
    inputs_run: int
    network_seconds: float


def joined_records(records: Sequence[InferenceRecord]) -> InferenceRecord:
    """Returns one record for the shards of a run. Their counts of distinct images cannot be added up."""
    joined = records[-1].copy()
    joined["seconds"] = sum(one["seconds"] for one in records)
    joined["notes"] = [note for one in records for note in one["notes"]]
    if len(records) > 1:
        joined["counts"] = {}
    for kind in FACE_FAULTS:
        joined[kind] = list(dict.fromkeys(name for one in records for name in one[kind]))
    return joined


def model_facts(record: InferenceRecord) -> dict[str, float]:
    """Returns what is known of the model's size and speed. Parts of 0.1.0 recorded neither."""
    seconds = record.get("network_seconds")
    facts = {
        "parameters": record.get("parameters"),
        "dimensions": record.get("dimensions"),
        "images_per_second": record["inputs_run"] / seconds if seconds else None,
    }
    return {name: value for name, value in facts.items() if value}


def face_notes(record: InferenceRecord) -> list[str]:
    notes = []
    if missed := record["no_face"]:
        centred = "Their centres were embedded unaligned. " if record["model"].get("no_face") == "centre" else ""
        notes.append(
            f"No face was found in {len(missed):,} images, such as {missed[0]!r}. {centred}"
            "The JSON lists them under worst.no_face."
        )
    if doubtful := record["doubtful_face"]:
        notes.append(
            f"The detector was unsure of the face in {len(doubtful):,} images, such as {doubtful[0]!r}. They may be "
            "sideways, or show no face; the JSON lists them under worst.doubtful_face."
        )
    return notes


def model_line(result: Result) -> str:
    """Returns a line on the model and what it was given, or nothing if no model ran."""
    if not (model := result.settings.get("model")):
        return ""
    runtime = f"{model['runtime']}, {model['device']}, {model['precision']}"
    runtime += ", with Winograd's convolutions in long runs" if model.get("winograd") else ""
    revision = f" at {model['revision'][:12]}" if "revision" in model else ""
    line = f"Model {model['name']}{revision} ({runtime}): {model['preprocessing']}"
    if model.get("alignment") == "landmarks":
        line += "; aligned by landmarks"
    elif detector := model.get("detector"):
        line += "; in photos," if detector.get("only_for_photos") else ";"
        line += f" the {detector['face']} face of {detector['name']}"
    elif model.get("resize"):
        line += f"; resized by {model['resize']}"
    if isinstance(template := model.get("template"), str | list) and template != "insightface":
        line += f"; template {template if isinstance(template, str) else 'of given points'}"
    return printable(line)
