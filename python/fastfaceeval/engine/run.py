"""The one builder of a Result."""

import copy
import os
import time
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from typing import Any

from .. import _core
from ..arrays import Array, NumpyArray
from ..context import Context, Progress
from ..io.columns import Input, Inputs
from ..io.files import file_digest
from ..metrics.devices import choose, gpu_name
from ..metrics.rates import unresolved
from ..result import Curve, InputRecord, ListedError, Matches, Result, Settings
from .declaration import Declaration
from .fingerprints import fingerprints
from .model_record import FACE_FAULTS, InferenceRecord, face_notes, joined_records, model_facts

FEW_TRIALS = 100_000  # up to here, intervals take a few hundredths of a second


class Analysis(Enum):
    """What a run adds to its figures. The values are those that sharded runs record."""

    NONE = None
    INTERVALS = "intervals"
    WHOLE = "whole"  # also distributions and the worst errors

    def __bool__(self) -> bool:
        return self is not Analysis.NONE


def machine_settings(context: Context) -> Settings:
    hardware = gpu_name(context.gpu) if context.gpu >= 0 else _core.instruction_set()
    return {"device": context.device, "hardware": hardware, "threads": context.threads}


class Run:
    """A protocol reads its inputs from here, and puts here what it finds. The attributes are named as in `Result`.

    `settings` starts with the options as they were given. What the protocol settles for itself goes over them.
    """

    def __init__(
        self,
        declaration: type[Declaration],
        options: Settings,
        inputs: Inputs,
        analyse: bool | None,
        device: str = "auto",
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.declaration = declaration
        self.options = options
        self.settled: Settings = {}
        self.inputs = inputs
        self.analyse = analyse
        self.device = device  # for the kernels
        self.threads = threads
        self.progress = progress
        self.metrics: dict[str, float] = {}
        self.counts: dict[str, int] = {}
        self.curves: dict[str, Curve] = {}
        self.worst: dict[str, list[ListedError]] = {}
        self.data: dict[str, str] = {}
        self.timings: dict[str, float] = {}
        self.unresolved: list[str] = []
        self.rates_checked: list[str] = []
        self.notes: list[str] = []
        self.intervals: dict[str, tuple[float, float]] = {}
        self.interval_method: str | None = None
        self.draws: dict[str, NumpyArray] = {}
        self.short_thresholds: dict[float, float] = {}
        self.scores: NumpyArray | None = None
        self.matches: Matches | None = None
        self.embeddings: dict[str, NumpyArray] | None = None
        self.arrays: dict[str, NumpyArray] = {}
        self.baselines: list[Result] = []
        self.model_facts: dict[str, float] = {}
        self.found_inputs: dict[str, InputRecord] = {}  # files that were found through the inputs
        self.contents: list[Array] = []  # that were read for the protocol, and that its parts must share
        self.inference: list[InferenceRecord] = []  # of the run's model, or of each shard's
        self._context: Context | None = None
        self._digests: dict[str, InputRecord] = {}
        self._attributes = {*vars(self), "_attributes"}

    @property
    def settings(self) -> ChainMap[str, Any]:
        return ChainMap(self.settled, self.options)

    @property
    def context(self) -> Context:
        """Where the kernels run. Unless `choose_device` has been told of the work, `auto` means the CPU."""
        return self._context or self.choose_device()

    def choose_device(self, arrays: Iterable[Array] = (), *, products: float = 0, values: float = 0) -> Context:
        """`products` counts the work's multiply-adds, and `values` the numbers that a GPU would have to be sent."""
        self._context = choose(
            self.device, self.threads, self.progress, arrays, products=products, values=values, tell=self.note
        )
        return self._context

    def input(self, name: str) -> Input:
        found = self.optional_input(name)
        if found is None:
            raise LookupError(f"the input {name!r} was not given, or is no option with the role input")
        return found

    def optional_input(self, name: str) -> Input | None:
        return self.inputs.get(name)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Adds the time that the block takes to the stage's."""
        start = time.perf_counter()
        yield
        self.timings[name] = self.timings.get(name, 0.0) + time.perf_counter() - start

    def note(self, *sentences: str) -> None:
        """Says what a reader of the figures should know. A sentence that is said twice stands once."""
        self.notes.extend(sentences)

    def fingerprint(self, **parts: NumpyArray | Sequence[str] | Sequence[float] | None) -> None:
        """Records the labels and lists that another result must share to be compared with this one."""
        self.data |= fingerprints(**parts)

    def check_resolution(self, option: str, trials: int) -> None:
        """Marks the figures at those of an option's rates that allow no error at all in this many trials."""
        self.rates_checked.append(option)
        self.unresolved += unresolved(option, self.settings[option], trials)

    def analysis(self, trials: int) -> Analysis:
        """Returns what is wanted beside the figures, where intervals would resample this many trials."""
        if self.analyse is None:
            return Analysis.INTERVALS if 0 < trials <= FEW_TRIALS else Analysis.NONE
        return Analysis.WHOLE if self.analyse else Analysis.NONE

    def branch(self) -> "Run":
        """Returns a copy that goes on by itself, for one of several results of the same work."""
        other = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list) and not name.startswith("_"):
                setattr(other, name, value.copy())
        return other

    def unknown_attributes(self) -> list[str]:
        return sorted(vars(self).keys() - self._attributes)

    def describe_inputs(self) -> dict[str, InputRecord]:
        records = self.inputs.describe()
        for name, found in self.found_inputs.items():
            records[name] = records.get(name, {}) | found
        return records

    def result(self) -> Result:
        self.inputs.check_columns_used()
        if self.inference:
            self._add_inference()
        inputs = self.describe_inputs()
        if self.analyse:
            self._add_digests(inputs)
        machine = {key: value for key, value in machine_settings(self.context).items() if key not in self.settled}
        options = {key: value for key, value in self.options.items() if key not in self.settled}
        return Result(
            protocol=self.declaration.protocol_name,
            metrics=self.metrics,
            settings=self.settled | options | machine,
            inputs=inputs,
            timings=self.timings,
            counts=self.counts,
            curves=self.curves,
            worst=self.worst,
            unresolved=tuple(self.unresolved),
            notes=tuple(dict.fromkeys(self.notes)),
            scores=self.scores,
            matches=self.matches,
            embeddings=self.embeddings,
            data=self.data,
            intervals=self.intervals,
            interval_method=self.interval_method,
            draws=self.draws,
            short_thresholds=self.short_thresholds,
            baselines=tuple(self.baselines),
            arrays=self.arrays,
            model_facts=self.model_facts,
        )

    def _add_inference(self) -> None:
        record = joined_records(self.inference)
        self.settled["model"] = record["model"] | {"alignment": record.get("alignment")}
        self.model_facts |= model_facts(record)
        described = self.describe_inputs()
        self.found_inputs |= {
            name: one for name, one in record["inputs"].items() if not described.get(name, {}).get("path")
        }
        self.timings = {"embed": record["seconds"]} | self.timings
        self.counts |= record["counts"]
        if record["no_face"] or "detector" in record["model"]:
            self.counts["images_without_face"] = len(record["no_face"])
        for kind in FACE_FAULTS:
            if record[kind]:
                self.worst[kind] = [{"image": name} for name in record[kind]]
        self.note(*record["notes"], *face_notes(record))

    def _add_digests(self, inputs: dict[str, InputRecord]) -> None:
        """Each file is read once, however many results of the run name it."""
        from concurrent.futures import ThreadPoolExecutor

        paths = {name: path for name, one in inputs.items() if (path := one.get("path")) and os.path.isfile(path)}
        paths = {name: path for name, path in paths.items() if not {"sha256", "sha256_of_sample"} & inputs[name].keys()}
        unread = set(paths.values()) - self._digests.keys()
        with ThreadPoolExecutor(4) as pool:
            self._digests.update(zip(unread, pool.map(file_digest, unread), strict=True))
        for name, path in paths.items():
            inputs[name] = inputs[name] | self._digests[path]
