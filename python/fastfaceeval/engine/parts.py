"""The partial result of one shard: an .npz with a JSON description of the job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeAlias, TypedDict

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..errors import InputError, first_few
from ..io.files import PathLike
from ..io.numpy_files import read_arrays
from ..result import InputRecord, Settings
from .model_record import InferenceRecord

FORMAT = 1
Arrays: TypeAlias = dict[str, NumpyArray]


class Job(TypedDict, total=False):
    """What is the same in every part of a run."""

    protocol: str
    settings: Settings  # those that the protocol settled
    counts: dict[str, int]
    lists: dict[str, str]  # the result's fingerprints
    trials: int
    data: str  # a digest of the work's contents


class PartRecord(TypedDict, total=False):
    """Where and how one part was computed. Parts of 0.1.0 lack some of it."""

    machine: Settings
    inputs: dict[str, InputRecord]
    options: Settings
    shared: dict[str, object]  # what else the parts of one run must share
    digests: dict[str, InputRecord]  # of the input files, unless the job covers them
    notes: list[str]
    model_facts: dict[str, float]
    seconds: float
    own: str  # a digest of the stamps of the files that only this shard read
    answer: list[float]
    inference: InferenceRecord


@dataclass(frozen=True, eq=False)
class Part:
    job: Job
    record: PartRecord
    index: int
    total: int
    arrays: Arrays

    def write(self, file: BinaryIO) -> None:
        import json

        header = {"format": FORMAT, "job": self.job, "record": self.record, "index": self.index, "total": self.total}
        arrays: dict[str, Any] = self.arrays | {"header": np.array(json.dumps(header))}
        np.savez_compressed(file, **arrays)  # compressed members have their checksums verified when read

    def differences(self, other: "Part") -> list[str]:
        """Returns what keeps two parts from being of one run. Only a later release may record more than an earlier."""
        mine: Mapping[str, object] = self.job
        theirs: Mapping[str, object] = other.job
        found = [key for key in {**mine, **theirs} if key != "lists" and mine.get(key) != theirs.get(key)]
        if _disagree(self.job.get("lists", {}), other.job.get("lists", {})):
            found.append("lists")
        found += _disagree(self.record.get("shared", {}), other.record.get("shared", {}))
        found += _disagree(self.record.get("digests", {}), other.record.get("digests", {}))
        if self.total != other.total:
            found.append("number of shards")
        return found if found or _same_answer(self.record, other.record) else ["the model's answers"]


def _disagree(first: Mapping[str, object], second: Mapping[str, object]) -> list[str]:
    return [key for key, value in first.items() if second.get(key, value) != value]


def _same_answer(first: PartRecord, second: PartRecord) -> bool:
    """Other hardware moves a model's answer a little, and a lower precision more."""
    if "answer" not in first or "answer" not in second:
        return True
    mine = np.array(first["answer"])
    theirs = np.array(second["answer"])
    models = [record["inference"]["model"] for record in (first, second)]
    tolerance = 1e-4 if all((one["device"], one["precision"]) == ("cpu", "float32") for one in models) else 0.03
    return mine.shape == theirs.shape and not np.linalg.norm(mine - theirs) > tolerance * np.linalg.norm(mine)


def check_same_run(first: Part, other: Part) -> None:
    if differences := first.differences(other):
        raise InputError(f"parts {first.index} and {other.index} are of runs that differ in {', '.join(differences)}")


def check_complete(parts: Sequence[Part]) -> None:
    """Refuses parts that are of different runs, repeated or missing."""
    first = parts[0]
    for part in parts[1:]:
        check_same_run(first, part)
    seen = np.bincount([part.index for part in parts], minlength=first.total)
    for fault, indices in (("given more than once", np.flatnonzero(seen > 1)), ("missing", np.flatnonzero(seen == 0))):
        if len(indices):
            listed = first_few(list(map(str, indices)), 20)
            raise InputError(f"{len(indices)} of the {first.total} parts are {fault}: {listed}")


def read_part(path: PathLike) -> Part:
    import json

    stored = read_arrays(path)
    arrays = {key: to_numpy(value, str(path)) for key, value in stored.items()}
    try:
        header = json.loads(arrays.pop("header").item())
        if header["format"] != FORMAT:
            raise InputError(f"{path}: it has part format {header['format']}, and this version reads {FORMAT}")
        return Part(header["job"], header["record"], int(header["index"]), int(header["total"]), arrays)
    except (KeyError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path}: this is not a part of a sharded run") from None


def joined_views(parts: Sequence[Arrays]) -> Arrays:
    """Joins the arrays that shards have embedded. A shard may have had no images."""
    from ..io.spools import joined_on_disk

    filled = [part for part in parts if "embs" in part]
    if len(filled) == 1 and isinstance(filled[0]["embs"], np.ndarray):
        return dict(filled[0])
    shared = [key for key in filled[0] if all(key in part for part in filled)]  # parts of 0.1.0 have no extras
    return {key: joined_on_disk([part[key] for part in filled]) for key in shared}
