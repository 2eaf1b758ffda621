"""Checks a suite's cells, runs those that are not finished, and keeps each as it ends."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ... import registry
from ...context import Progress
from ...engine.ranks import Ranks, threads_of_a_rank
from ...engine.rehearsal import rehearsing
from ...errors import DeviceError, InputError
from ...opened import listing_inputs
from ...result import Result
from .cells import Cell
from .estimate import Estimate
from .records import Records

if TYPE_CHECKING:
    from ...io.image_sets import ImageSet
    from ...models.shared_crops import SharedCrops

FORESEEN = (InputError, DeviceError, OSError, MemoryError)


class Machine(NamedTuple):
    """Where the cells run, and who hears of them."""

    device: str
    threads: int | None
    progress: Progress | None
    announce: Callable[[str], None]
    quiet: bool
    ranks: Ranks | None


class _Ready(NamedTuple):
    """A cell that has passed its checks. `files` are those that it was seen to depend on."""

    network: Any
    images: int
    files: list[str]


class Runner:
    """Under torchrun the ranks share each model's images. The first rank does the rest, and keeps the results."""

    def __init__(self, records: Records, machine: Machine) -> None:
        self._records = records
        self._machine = machine
        self._threads = machine.threads or (threads_of_a_rank() if machine.ranks else None)
        self._is_first = machine.ranks is None or machine.ranks.rank == 0
        self.results: dict[Cell, Result] = {}
        self.failures: dict[Cell, Exception] = {}

    def run(self, cells: Sequence[Cell]) -> None:
        pending = self._unfinished(cells)
        if len(pending) < len(cells):
            self._machine.announce(f"{len(cells) - len(pending)} of {len(cells)} cells are finished, and are kept")
        if not pending:
            return
        from ...models.shared_crops import SharedCrops

        ready = self._check(pending)
        estimate = Estimate({cell: one.images for cell, one in ready.items()}, self._machine.progress)
        for _, group in itertools.groupby(ready, lambda cell: cell.benchmark.name):
            members = list(group)
            with closing(SharedCrops()) as shared:
                for cell in members:
                    shared.is_wanted = cell is not members[-1]
                    with self._guarding(cell):
                        self._evaluate(cell, ready[cell], shared if len(members) > 1 else None, estimate.begin(cell))
                    self._machine.announce(estimate.end(cell, cell in self.failures))

    def _unfinished(self, cells: Sequence[Cell]) -> list[Cell]:
        for cell in cells if self._is_first else ():
            if (result := self._records.finished(cell)) is not None:
                self.results[cell] = _titled(cell, result)
        finished = [cell in self.results for cell in cells]
        if self._machine.ranks:
            finished = self._machine.ranks.gather_all(finished)[0]
        return [cell for cell, is_finished in zip(cells, finished, strict=True) if not is_finished]

    @contextmanager
    def _guarding(self, cell: Cell) -> Iterator[None]:
        """A cell's fault is its own, whatever it is."""
        try:
            with self._machine.ranks.together() if self._machine.ranks else nullcontext():
                yield
        except Exception as error:
            self.failures[cell] = error
            self.results.pop(cell, None)
            if self._is_first:
                self._records.retire(cell)
            self._machine.announce(f"Failed: {failure_line(cell, error)}")

    def _takes_part(self, cell: Cell) -> bool:
        return self._is_first or (cell.model is not None and "shard" in cell.protocol.options)

    def _check(self, cells: Sequence[Cell]) -> dict[Cell, _Ready]:
        """Loads the models, and takes each cell up to its first inference. One that has none is then finished."""
        from .networks import Networks

        networks = Networks(self._machine.device, self._threads, self._machine.quiet or not self._is_first)
        ready = {}
        for at, cell in enumerate(cells):
            if self._machine.progress:
                self._machine.progress(f"Checking {cell}", at / len(cells))
            with self._guarding(cell):
                ready[cell] = (
                    self._rehearse(cell, *networks.of(cell)) if self._takes_part(cell) else _Ready(None, 0, [])
                )
        return {cell: one for cell, one in ready.items() if cell.runs_network and cell not in self.failures}

    def _rehearse(self, cell: Cell, network: Any, files: list[str]) -> _Ready:
        counts = []
        files = [*files, *filter(None, [registry.file_of(cell.protocol.protocol_name)])]

        def look_at(images: "ImageSet") -> None:
            counts.append(len(images))
            files.extend(map(str, images.files()))
            if cell.model is not None and len(images) and not network.network.takes_photos:
                _try_preparing(network, images)

        results: list[Result] = []
        with listing_inputs() as opened, rehearsing(look_at):
            results = self._evaluation(cell, network, None, None).evaluate()
        if results and not cell.runs_network:
            _check_stored_count(cell, results[0])
        files = self._records.watch(cell, [*files, *opened.values()]) if self._is_first else []
        if not cell.runs_network:
            self._keep(cell, results, files)
        return _Ready(network, sum(counts), files)

    def _evaluation(self, cell: Cell, network: Any, shard: object, progress: Progress | None) -> Any:
        machine = {"device": self._machine.device, "threads": self._threads}
        return cell.evaluation(network, analyse=True, shard=shard, progress=progress, **machine)

    def _evaluate(self, cell: Cell, ready: _Ready, shared: "SharedCrops | None", progress: Progress) -> None:
        if not self._takes_part(cell):
            return
        ranks = self._machine.ranks
        if cell.model is not None:
            ready.network.shared_crops = shared
        shard = ranks.shard() if ranks and cell.model is not None else None
        with listing_inputs() as opened:
            results = self._evaluation(cell, ready.network, shard, progress).evaluate()
        if self._is_first:
            self._keep(cell, results, [*ready.files, *opened.values()])

    def _keep(self, cell: Cell, results: Sequence[Result], files: Sequence[str]) -> None:
        if len(results) != 1:
            raise InputError(f"it gives {len(results)} results, and a cell holds one")
        self.results[cell] = self._records.keep(cell, _titled(cell, results[0]), files)


def _try_preparing(model: Any, images: "ImageSet") -> None:
    """Shows at once if the images cannot be decoded, or lack an alignment."""
    from ...models.crops import prepare
    from ...models.photos import photo_of

    prepare(model, [photo_of(images, int(images.reading_order()[0]))], 1)


def _check_stored_count(cell: Cell, result: Result) -> None:
    """Where a benchmark is nothing but its images, only their number shows that stored embeddings are of others."""
    from ...io.image_sets import load_images

    images = cell.benchmark.values.get("images")
    is_found = isinstance(images, Path)  # a suite's own paths are text
    if is_found and cell.benchmark.values.keys() & cell.protocol.options.keys() <= {"images"}:
        count = len(load_images(images))
        if result.counts.get("images", count) != count:
            raise InputError(f"{images} has {count:,} images, but {result.counts['images']:,} embeddings are stored")


def _titled(cell: Cell, result: Result) -> Result:
    names = {"model_name": cell.model_name, "benchmark": cell.benchmark.known_as, "title": cell.benchmark.title}
    # Where a protocol names its results, as for a legend, the model's name is that name.
    names |= {"name": cell.model_name} if "name" in result.settings else {}
    return replace(result, settings=result.settings | names)


def failure_line(cell: Cell, error: Exception) -> str:
    return f"{cell}: {error if isinstance(error, FORESEEN) else repr(error)}"
