"""Protocols whose work splits into parts that merge into exactly the single run's result."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from os.path import isfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import registry
from ..arrays import Array, NumpyArray, to_numpy
from ..errors import DeclarationError, InputError
from ..io.columns import Inputs
from ..io.files import atomic_output, file_digest
from ..result import InputRecord, as_json
from .outputs import Outputs
from .parts import Arrays, Job, Part, PartRecord, check_complete, check_same_run, read_part
from .protocol import PROTOCOL_FILE, READING_OPTIONS
from .run import Analysis, Run, machine_settings
from .shards import Shard, WithShard


class Work(NamedTuple):
    """`compute(index, total)` returns one part's arrays.

    Parts are of one run only if they share the `contents`, which are arrays or lists of names, and the input files.
    """

    compute: Callable[[int, int], Arrays]
    contents: Sequence[Array] = ()
    trials: int = 0  # that intervals would resample
    stamps: Callable[[int, int], list[str]] | None = None  # of the files that one shard alone reads
    answer: NumpyArray | None = None  # the model's, to a fixed input; it shows a change to the model's code
    contents_are_whole: bool = False  # they cover every input, so the files need not be read once more


class Sharded(WithShard):
    """A subclass defines `prepare` and `finish` in place of `measure`, and gets --shard, torchrun and `merge`."""

    splits_into_parts = True

    def prepare(self, run: Run) -> Work:
        """Reads the inputs, and gives the run its settings, counts, notes and fingerprints. Parts keep only those."""
        raise NotImplementedError(f"{type(self).__name__} must define prepare(run)")

    @classmethod
    def finish(cls, run: Run, parts: list[Arrays]) -> None:
        """Gives the run its figures. It may happen on another machine, so it has no options but the run's settings."""
        raise NotImplementedError(f"{cls.__name__} must define finish(run, parts)")

    @classmethod
    def shrink(cls, job: Job, parts: list[Arrays]) -> None:
        """May drop, or move to disk, what `finish` will not need in memory. It is called as each part is added."""

    def analysis_to_prepare(self, run: Run, trials: int) -> Analysis:
        """A part that is stored holds all that `merge` may be asked for."""
        return Analysis.WHOLE if self.shard and self.shard.folder else run.analysis(trials)

    def finished_runs(self, run: Run) -> Iterator[Run]:
        work = self.prepare(run)
        if run.metrics or run.curves or run.worst:
            raise DeclarationError(
                f"{type(self).__name__}: figures, curves and errors belong in finish, not in prepare"
            )
        run.inputs.check_columns_used()
        parts = _compute_parts(type(self), run, work, self.shard)
        if parts is not None:
            yield self.merged_run(parts, self.analyse)

    @classmethod
    def merged_run(cls, parts: list[Part], analyse: bool | None) -> Run:
        parts = sorted(parts, key=lambda part: part.index)
        check_complete(parts)
        job = parts[0].job
        record = parts[0].record
        run = Run(cls, record.get("options", {}), Inputs(), analyse, "cpu", record["machine"]["threads"])
        run.settings.update(job["settings"] | record["machine"])
        run.settings["device"] = ", ".join(sorted({part.record["machine"]["device"] for part in parts}))
        run.settings["shards"] = parts[0].total
        run.settings["analysis"] = run.analysis(job["trials"]).value
        run.counts |= job["counts"]
        run.data |= job["lists"]
        run.found_inputs |= record["inputs"]
        cls._take_digests(run, record)
        run.note(*record.get("notes", ()))
        run.model_facts |= record.get("model_facts", {})
        run.inference = [inference for part in parts if (inference := part.record.get("inference"))]
        run.timings["search"] = sum(part.record["seconds"] for part in parts)
        with run.stage("merge"):
            cls.finish(run, [part.arrays for part in parts])
        return run

    @classmethod
    def _take_digests(cls, run: Run, record: PartRecord) -> None:
        """The files that the parts were made from may have changed since. That of the protocol must not have."""
        digests = record.get("digests", {})
        code = registry.file_of(cls.protocol_name)
        if code and PROTOCOL_FILE in digests and digests[PROTOCOL_FILE] != file_digest(code):
            raise InputError(f"{code}: it has changed since the parts were made, so make them again")
        for name, digest in digests.items():
            run.found_inputs[name] = run.found_inputs[name] | digest


def add_part(protocol: type[Sharded], parts: list[Part], part: Part) -> None:
    """Many parts together need not take much more memory than one."""
    parts.append(part)
    if len(parts) > 1:
        check_same_run(parts[0], part)
        protocol.shrink(part.job, [one.arrays for one in parts])


def _compute_parts(protocol: type[Sharded], run: Run, work: Work, shard: Shard | None) -> list[Part] | None:
    """Returns every part, or None where this process made only its own."""
    job: Job = {
        "protocol": run.declaration.protocol_name,
        "settings": as_json(run.settled),
        "counts": as_json(run.counts),
        "lists": run.data,
        "trials": int(work.trials),
    }
    if shard is None:
        return [_computed(run, work, _blank_part(run, work, job, 0, 1))]
    job["data"] = _digest([*work.contents, *run.contents])
    shard.claim_folder(Outputs(one.get("path") for one in run.describe_inputs().values()))
    digests = {} if work.contents_are_whole else _file_digests(run)
    parts: list[Part] = []
    for index in range(shard.total) if shard.index is None else [shard.index]:
        part = _blank_part(run, work, job, int(index), int(shard.total))
        part.record["shared"] = _shared(run, work)
        part.record["digests"] = digests
        part = _computed(run, work, part) if shard.folder is None else _stored(run, work, part, shard.path_of(index))
        add_part(protocol, parts, part)
    if shard.index is None:
        return parts
    return shard.gather(parts[0]) if shard.gather else None


def _file_digests(run: Run) -> dict[str, InputRecord]:
    paths = {name: one.get("path") for name, one in run.describe_inputs().items()}
    return {name: file_digest(path) for name, path in paths.items() if path and isfile(path)}


def _shared(run: Run, work: Work) -> dict[str, object]:
    """Returns what parts must share beyond their job and their files' digests."""
    shared: dict[str, object] = {name: value for name, value in run.options.items() if name not in run.settled}
    if work.contents_are_whole:  # then it does not matter how they were read
        return {name: value for name, value in shared.items() if name not in READING_OPTIONS}
    shared["the inputs that are given"] = sorted(run.describe_inputs())
    for record in run.inference:
        shared["model"] = [record["model"]["sha256"], record["model"]["preprocessing"]]
    return shared


def _blank_part(run: Run, work: Work, job: Job, index: int, total: int) -> Part:
    record: PartRecord = {
        "machine": machine_settings(run.context),
        "inputs": run.describe_inputs(),
        "options": as_json(run.options),
        "notes": run.notes,
        "model_facts": run.model_facts,
        "own": "",
    }
    if work.answer is not None:
        record["answer"] = work.answer.ravel()[:256].tolist()
    if run.inference:
        record["inference"] = run.inference[0]
    return Part(job, record, index, total, {})


def _computed(run: Run, work: Work, part: Part) -> Part:
    def seconds_in_model() -> float:
        return sum(record["seconds"] for record in run.inference)

    start = time.perf_counter() - seconds_in_model()
    part.arrays.update(work.compute(part.index, part.total))
    part.record["seconds"] = time.perf_counter() - seconds_in_model() - start
    for record in run.inference:
        part.record["inference"] = as_json(record)
        record["seconds"] = 0.0  # the parts' times are added up
    return part


def _stored(run: Run, work: Work, part: Part, path: Path) -> Part:
    """Returns the part from its file, where it is put first if need be."""
    part.record["own"] = _digest([work.stamps(part.index, part.total) if work.stamps else []])
    if not path.exists():
        _computed(run, work, part)
        with atomic_output(path) as file:
            part.write(file)
        return part
    kept = read_part(path)
    if (kept.index, kept.record.get("own")) != (part.index, part.record["own"]) or kept.differences(part):
        raise InputError(
            f"{path}: it is from a run with other data or options, or another model or version; "
            "remove it or use another folder"
        )
    return kept


def _digest(contents: Sequence[Array]) -> str:
    digest = hashlib.sha256()
    for array in contents:
        for first in range(0, len(array), 4096):
            rows = array[first : first + 4096]
            if isinstance(rows, list):
                digest.update("\n".join(rows).encode("utf-8", "replace"))
            else:
                digest.update(np.ascontiguousarray(to_numpy(rows, "")).data)
    return digest.hexdigest()
