"""Runs a suite: its cells, its table and page, and its gates."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from ...context import DeviceChoice, Progress, cpu_context
from ...engine.metric import Metric
from ...engine.outputs import Outputs
from ...engine.ranks import joined_ranks, under_torchrun
from ...errors import InputError, RequirementFailed, naming_keys, spell
from ...io.files import PathLike
from ...opened import noting_inputs
from ...report.leaderboard import MEAN, Column, Leaderboard
from ...report.leaderboard_files import board_files, write_board
from ...result import Result
from ..gates import Requirement
from ..table import named_table
from .cells import Cell, plan_cells
from .description import Suite, benchmark_entries, read_suite, suite_of, texts
from .records import Records, declared_files
from .runner import FORESEEN, Machine, Runner, failure_line


class Outcome(NamedTuple):
    """The results are those of the cells that did not fail. On any rank but the first there are none."""

    results: dict[Cell, Result]
    failures: dict[Cell, Exception]
    board: Leaderboard | None

    def enforce(self) -> None:
        """Raises an error if a cell has failed, or else if a gate has."""
        for error in self.failures.values():
            if not isinstance(error, FORESEEN):
                raise error
        if self.failures:
            count = len(self.results) + len(self.failures)
            causes = "; ".join(failure_line(*one) for one in self.failures.items())
            saved = ", and the others are saved" if self.results else ""
            raise InputError(f"{len(self.failures)} of {count} cells failed{saved}. {causes}")
        if unmet := _unmet_gates(self.results):
            raise RequirementFailed(*unmet)


def run(
    suite: PathLike | None = None,
    *,
    out: PathLike,
    models: Any = None,
    detectors: Any = None,
    data: PathLike | None = None,
    benchmarks: Sequence[str] = (),
    require: Sequence[str] = (),
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[Result]:
    """Evaluates each model on each benchmark, writes the table and page to `out`, and returns a Result for each cell.

    Give a TOML file; or the folder of `data`, with `models` or `detectors` as a list or as a mapping from names.
    `benchmarks` picks some by name. Other options are a model's keys in a TOML file, and apply to every model.
    If a cell or a gate fails, the rest is saved before the error is raised. docs/suites.md has the details.
    """
    described = describe_suite(suite, models, detectors, data, benchmarks, require, options)
    outcome = run_suite(described, out, device, threads, progress, logging.getLogger("fastfaceeval").info)
    outcome.enforce()
    return list(outcome.results.values())


def describe_suite(
    file: PathLike | None,
    models: Any,
    detectors: Any,
    data: PathLike | None,
    benchmarks: Sequence[str],
    require: Sequence[str],
    options: Mapping[str, Any],
) -> Suite:
    if file is not None and (models or detectors) and not os.fspath(file).endswith(".toml"):
        raise InputError(f"{file} is not a suite's .toml file. If it is a model, give {spell('model')} once for each")
    if file is not None and (models or detectors or benchmarks or options):
        raise InputError(f"{file} names the models, the benchmarks and their options, so give none beside it")
    if file is not None:
        suite = read_suite(file, data)
    elif bool(models) == bool(detectors) or data is None:
        raise InputError(f"give a TOML file, or {spell('data', ...)} with either models or detectors")
    else:
        given = models or detectors
        listed = given if isinstance(given, list | tuple | Mapping) else [given]
        entries = benchmark_entries(data, {name: {} for name in texts(benchmarks, "benchmarks")})
        suite = suite_of(listed, "model" if models else "detector", dict(options), entries)
    return suite._replace(require=[*suite.require, *texts(require, "require")])


def run_suite(
    suite: Suite,
    out: PathLike,
    device: str,
    threads: int | None,
    progress: Progress | None,
    announce: Callable[[str], None],
    quiet: bool = False,
    claim_more: Callable[[Outputs], None] = lambda outputs: None,
) -> Outcome:
    DeviceChoice.parse(device)
    cpu_context(threads)
    with noting_inputs(), joined_ranks() if under_torchrun() else nullcontext() as ranks:
        is_first = ranks is None or ranks.rank == 0
        if not is_first:
            announce = lambda text: None  # noqa: E731
        with naming_keys() if suite.origin else nullcontext():
            cells = plan_cells(suite, announce)
        records = Records(out, device)
        with ranks.together() if ranks else nullcontext():
            outputs = Outputs(dict.fromkeys(path for cell in cells for path in declared_files(cell)))
            if is_first:
                claim_more(outputs)
                records.claim(cells, outputs)
                files = board_files(outputs, out)
        runner = Runner(records, Machine(device, threads, progress if is_first else None, announce, quiet, ranks))
        runner.run(cells)
        if not is_first:
            return Outcome({}, {}, None)
        by_model = {model.name: at for at, model in enumerate(suite.models)}
        ordered = sorted(cells, key=lambda cell: by_model[cell.model_name])
        results = {cell: runner.results[cell] for cell in ordered if cell in runner.results}
        board = _board(cells, results, runner.failures)
        if board:
            write_board(files, board, list(results.values()))
        else:
            files.withdraw()  # an earlier table would pass for this run's
        return Outcome(results, runner.failures, board)


def _board(
    cells: Sequence[Cell], results: Mapping[Cell, Result], failures: Mapping[Cell, Exception]
) -> Leaderboard | None:
    if not results:
        return None
    board = named_table((cell.model_name, results[cell]) for cell in cells if cell in results)
    rows = list(dict.fromkeys(cell.model_name for cell in [*results, *failures]))
    if not failures:
        return board._replace(rows=rows)
    # A benchmark on which every model failed still has a column, and no mean is taken without it.
    lost = {cell.benchmark.title for cell in failures} - {cell.benchmark.title for cell in results}
    without_mean = {cell.model_name for cell in failures if cell.benchmark.title in lost}
    columns = [one for one in board.columns if one.benchmark != MEAN]
    columns += [Column(title, Metric("failed", "failed"), {}) for title in sorted(lost)]
    for mean in (one for one in board.columns if one.benchmark == MEAN):
        entries = {row: one for row, one in mean.entries.items() if row not in without_mean}
        columns.append(mean._replace(entries=entries))
    note = f"Failed: {'; '.join(map(str, failures))}."
    return board._replace(rows=rows, columns=columns, notes=[*board.notes, note])


def _unmet_gates(results: Mapping[Cell, Result]) -> list[str]:
    """A gate on a mean is for each model's own results. A general gate passes over results without its figure."""
    members: dict[tuple[Requirement, str], list[Cell]] = {}
    for cell in results:
        for gate in cell.gates:
            members.setdefault((gate, cell.model_name), []).append(cell)
    lines = []
    for (gate, model_name), cells in members.items():
        having = [results[cell] for cell in cells if gate.has_figure(results[cell]) or gate in cell.own_gates]
        lines += [f"{model_name}: {line}" for line in gate.failures(having or [results[cells[0]]], name_each=True)]
    return lines
