"""Splitting a protocol's work into shards whose parts merge into exactly the single run's result."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, to_numpy
from ..context import Context
from ..errors import InputError
from ..io.files import PathLike, atomic_output
from ..result import Result, as_json
from .common import analysis_level, annotated, machine_settings, recorded
from .options import option
from .outputs import Outputs
from .parts import Part, part_name, read_part
from .protocol import Protocol

Arrays = dict[str, NumpyArray]
MOST_SHARDS = 100_000


@dataclass(frozen=True)
class Shard:
    """Part `index` of `total`, counted from 0; with no index, every part in turn.

    Parts are kept in `folder`, and one that is already there is not computed again. `gather` hands every
    process's part to one of them, and None to the others; `gather_all` hands every process's arrays to all.
    """

    index: int | None
    total: int
    folder: PathLike | None = None
    gather: Callable[[Part], list[Part] | None] | None = None
    gather_all: Callable[[Arrays], list[Arrays]] | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.total <= MOST_SHARDS or not 0 <= (self.index or 0) < self.total:
            raise InputError(
                f"a shard is I/N, with I from 0 to N - 1 and N up to {MOST_SHARDS:,}, not {self.index}/{self.total}"
            )
        if self.folder is None and self.gather is None and self.index is not None:
            raise InputError("a shard needs a folder to write its part to (--parts)")


class WithShard(Protocol):
    """For a protocol whose work can be shared among processes."""

    shard: Shard | None = option("This process's share of the work.", default=None, role="runtime", flags=None)


@dataclass(frozen=True)
class Job:
    """`settings` and `counts` must be JSON. `contents` are the inputs that every shard must share."""

    protocol: str
    settings: dict[str, Any]
    counts: dict[str, int]
    inputs: dict[str, Any]
    data: dict[str, str]
    contents: Sequence[Array]
    compute: Callable[[int, int], Arrays]
    finish: Callable[[Result, list[Arrays]], Result]
    trials: int = 0  # what `analyse=None` judges the cost of intervals by
    facts: dict[str, Any] | None = None  # of an Inference, which `compute` may add to
    stamps: Callable[[int, int], list[str]] = lambda index, total: []  # of the files that one shard alone reads
    answer: NumpyArray | None = None  # the model's, to a fixed input; it shows a change to the model's code


def _fingerprint(contents: Sequence[Array]) -> str:
    digest = hashlib.sha256()
    for array in contents:
        for first in range(0, len(array), 4096):
            rows = array[first : first + 4096]
            digest.update(
                "\n".join(rows).encode("utf-8", "replace")
                if isinstance(rows, list)
                else np.ascontiguousarray(to_numpy(rows, "")).data
            )
    return digest.hexdigest()


def _differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """Compares two jobs' descriptions. A later release may fingerprint more lists than an earlier one did."""
    mine = first.get("lists", {})
    theirs = second.get("lists", {})
    same_lists = all(theirs.get(name, own) == own for name, own in mine.items())
    return [key for key in first | second if not (same_lists if key == "lists" else first.get(key) == second.get(key))]


def _same_answer(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Compares two parts' records. Other hardware moves an answer a little, and a lower precision more."""
    if "answer" not in first or "answer" not in second:
        return True
    a = np.array(first["answer"])
    b = np.array(second["answer"])
    models = [record["inference"]["model"] for record in (first, second)]
    tolerance = 1e-4 if all((one["device"], one["precision"]) == ("cpu", "float32") for one in models) else 0.03
    return a.shape == b.shape and not np.linalg.norm(a - b) > tolerance * np.linalg.norm(a)


def prepared_level(analyse: bool | None, trials: int, shard: Shard | None) -> str | None:
    """A stored part holds all that `merge` may be asked for."""
    return "whole" if shard and shard.folder else analysis_level(analyse, trials)


def run_job(context: Context, job: Job, shard: Shard | None, analyse: bool | None = False) -> Result | None:
    """None where this process made only a part."""
    description = as_json(
        {
            "protocol": job.protocol,
            "settings": job.settings,
            "counts": job.counts,
            "lists": job.data,
            "trials": job.trials,
        }
    )
    answer = {} if job.answer is None else {"answer": job.answer.ravel()[:256].tolist()}
    if shard is not None:
        description["data"] = _fingerprint(job.contents)
    shard = shard or Shard(None, 1)
    parts = []
    if shard.folder is not None:
        Outputs(one.get("path") for one in job.inputs.values()).claim(Path(shard.folder, "part"))
    for index in range(shard.total) if shard.index is None else [shard.index]:
        path = None if shard.folder is None else Path(shard.folder, part_name(index, shard.total))
        own = _fingerprint([job.stamps(index, shard.total)]) if path else ""
        if path and path.exists():
            parts.append(read_part(path))
            kept = parts[-1]
            same_share = (kept.index, kept.total, kept.record.get("own")) == (index, shard.total, own)
            if (
                not same_share
                or _differing(kept.job, description)
                or not _same_answer(kept.record, answer | {"inference": job.facts})
            ):
                raise InputError(
                    f"{path}: it is from a run with other data or options, or another model or version; "
                    "remove it or use another folder"
                )
            continue
        start = time.perf_counter()
        facts = job.facts or {}
        embedding = facts.get("seconds", 0)
        arrays = job.compute(index, shard.total)
        seconds = time.perf_counter() - start - (facts.get("seconds", 0) - embedding)
        record = {"machine": machine_settings(context), "inputs": job.inputs, "seconds": seconds, "own": own}
        record |= answer | {"inference": as_json(facts)}
        if facts:
            facts["seconds"] = 0.0  # the parts' times are added up
        parts.append(Part(description, record, int(index), int(shard.total), arrays))
        if path:
            with atomic_output(path) as file:
                parts[-1].write(file)
    if shard.index is None:
        return finish_parts(parts, job.finish, analyse)
    gathered = shard.gather(parts[0]) if shard.gather else None
    return None if gathered is None else finish_parts(gathered, job.finish, analyse)


def finish_parts(parts: list[Part], finish: Callable[[Result, list[Arrays]], Result], analyse: bool | None) -> Result:
    parts = sorted(parts, key=lambda part: part.index)
    job = parts[0].job
    record = parts[0].record
    total = parts[0].total
    for part in parts:
        differing = _differing(job, part.job) + ["number of shards"] * (part.total != total)
        if not differing and not _same_answer(record, part.record):
            differing = ["the model's answers"]
        if differing:
            raise InputError(
                f"parts {parts[0].index} and {part.index} are of runs that differ in {', '.join(differing)}"
            )
    seen = np.bincount([part.index for part in parts], minlength=total)
    for fault, indices in (("given more than once", np.flatnonzero(seen > 1)), ("missing", np.flatnonzero(seen == 0))):
        if len(indices):
            raise InputError(f"{len(indices)} of the {total} parts are {fault}: {', '.join(map(str, indices[:20]))}")
    start = time.perf_counter()
    devices = ", ".join(sorted({part.record["machine"]["device"] for part in parts}))
    settings = (
        job["settings"]
        | record["machine"]
        | {"device": devices, "shards": total, "analysis": analysis_level(analyse, job["trials"])}
    )
    result = finish(
        Result(
            job["protocol"], {}, settings, recorded(record["inputs"], analyse), {}, job["counts"], data=job["lists"]
        ),
        [part.arrays for part in parts],
    )
    timings = {"search": sum(part.record["seconds"] for part in parts), "merge": time.perf_counter() - start}
    return annotated(replace(result, timings=timings), *(part.record.get("inference") for part in parts))


def share(size: int, index: int, total: int) -> tuple[int, int]:
    return size * index // total, size * (index + 1) // total
