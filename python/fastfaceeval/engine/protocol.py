"""The base of every protocol: its options, its metrics and its measurement, in one declaration."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from .. import registry
from ..context import Progress
from ..errors import DeclarationError
from ..io.columns import Columns, Inputs
from ..io.files import describe, is_path
from ..opened import noting_inputs
from ..result import Result, as_json
from .conformance import check_declaration, check_run
from .declaration import Declaration
from .options import Options, option
from .outputs import Outputs
from .run import Run

PROTOCOL_FILE = "protocol_file"  # the input that declares a protocol from outside the package
READING_OPTIONS = ("columns", "layout")
CommandValues: TypeAlias = dict[str, Any]  # what the command line gave, by the options' names


class Protocol(Options, Declaration):
    """A subclass has its options as fields, declares its `metrics` and `plots`, and defines `measure`.

    Its docstring is the help of its function and its command. docs/protocols.md has an example.
    """

    example: ClassVar[str] = ""  # a command's arguments, for --help
    column_roles: ClassVar[Sequence[str]] = ()  # for `columns`, beside those of the shared readers
    splits_into_parts: ClassVar[bool] = False
    command_options: ClassVar[type[Options]] = Options  # those that only the command takes, for `from_command`

    columns: Columns | None = option(
        "Which column (by title, or number from 1) or array (by key) holds the name, label, score, embs and so on.",
        default=None,
        metavar="ROLE=NAME,...",
    )
    analyse: bool | None = option(
        "Add what a report needs. None adds only intervals, and only to small runs.",
        default=False,
        role="runtime",
        flags=None,
    )
    device: str = option("Where the work runs: auto, cpu, cuda or cuda:N.", default="auto", role="runtime")
    threads: int | None = option(
        "The number of threads; by default, every core that the process may use.", default=None, role="runtime"
    )
    progress: Progress | None = option(
        "A function that is told the stage and the share of it that is done.", default=None, role="runtime", flags=None
    )

    @classmethod
    def check_declaration(cls) -> None:
        members = {key: getattr(cls, key) for key in ("metric", "metrics", "plot", "plots") if hasattr(cls, key)}
        check_declaration(cls.__name__, members, cls.options)
        if cls.save is Protocol.save and any(one.is_output for one in cls.options.values()):
            raise DeclarationError(f"{cls.__name__} has an output option, so it must define save(result)")

    @classmethod
    def defining(cls) -> Sequence[str]:
        """Unless a protocol knows better, every setting counts but those that say how files are read."""
        settings = [name for name, one in cls.options.items() if one.role == "setting"]
        return super().defining() or [name for name in settings if name not in READING_OPTIONS]

    @classmethod
    def option_with_role(cls, role: str) -> str | None:
        return next((name for name, declared in cls.options.items() if declared.role == role), None)

    @classmethod
    def result_of(cls, run: Run) -> Result:
        check_run(run, cls.options)
        return run.result()

    def measure(self, run: Run) -> None:
        """Reads the run's inputs, and gives it the figures."""
        raise NotImplementedError(f"{type(self).__name__} must define measure(run)")

    def save(self, result: Result) -> None:
        """Writes the files that the output options name. They have been checked, before the work and after it."""

    def finished_runs(self, run: Run) -> Iterator[Run]:
        """A protocol that gives other than one result defines this in place of `measure`."""
        self.measure(run)
        yield run

    def evaluate(self) -> list[Result]:
        if not self.output_paths():
            return self._results()
        with noting_inputs():
            outputs = Outputs(self.input_files())
            self.claim_outputs(outputs)
            results = self._results()
            outputs.check_again()
            for result in results:
                self.save(result)
        return results

    def _results(self) -> list[Result]:
        return [self.result_of(run) for run in self.finished_runs(self._start())]

    def _start(self) -> Run:
        if "protocol_name" not in vars(type(self)):
            raise DeclarationError(f'{type(self).__name__} needs a name, as in class Mine(Protocol, name="mine")')
        settings = {name: as_json(getattr(self, name)) for name, one in self.options.items() if one.role == "setting"}
        inputs = Inputs(self.columns, self.column_roles)
        run = Run(type(self), settings, inputs, self.analyse, self.device, self.threads, self.progress)
        for name, declared in self.options.items():
            value = getattr(self, name)
            if declared.is_input and value is not None:
                given = inputs.add(self.input_name(name), value)
                if not run.settings.get("dataset"):
                    run.settings["dataset"] = given.path.stem if given.is_file else self.protocol_name
                if declared.is_list:
                    run.found_inputs |= {f"{given.option}_{at}": describe(one) for at, one in enumerate(value, 1)}
        if code := registry.file_of(self.protocol_name):
            run.found_inputs[PROTOCOL_FILE] = describe(code)
        return run

    def input_name(self, option_name: str) -> str:
        """Returns the name under which the run and the result know an input."""
        return self.options[option_name].recorded_as or option_name

    def input_files(self) -> list[object]:
        """Returns what no output may replace, or be written into. Whatever is not a path is passed over."""
        files: list[object] = [registry.file_of(self.protocol_name)]
        for name, declared in self.options.items():
            value = getattr(self, name)
            if declared.is_input or declared.role == "model":
                files += [value, *getattr(value, "source_files", ())]
            if declared.is_input and declared.is_list:
                files += value or ()
            if declared.role == "model" and is_path(value):
                from ..models.runtimes.kinds import model_files

                files += model_files(value)
        return files

    def output_paths(self) -> dict[str, Path]:
        given = {name: getattr(self, name) for name, declared in self.options.items() if declared.is_output}
        return {name: Path(path) for name, path in given.items() if path is not None}

    def claim_outputs(self, outputs: Outputs) -> None:
        for name, path in self.output_paths().items():
            if self.options[name].role == "output":
                outputs.claim(path)
            else:
                outputs.file_set(path, name, [])

    @classmethod
    def from_command(cls, given: CommandValues, report_folder: Path | None) -> Sequence["Protocol"]:
        """Returns the evaluations that a command line asks for."""
        return [cls(**given)]

    @classmethod
    def tell_apart(cls, results: list[Result]) -> None:
        """Gives the results of one command different names, where they would share one."""
