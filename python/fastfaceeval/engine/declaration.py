"""What one kind of result means, and how it is shown. Reports, gates and `compare` ask nothing else."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from .. import registry
from ..catalogue import benchmark_called
from ..errors import InputError, printable
from ..result import Result
from .fingerprints import differing_parts
from .metric import Catalogue, Metric
from .plots import Plot
from .tables import Block, Table


class Declaration:
    """A subclass that is given a `name` is registered under it. Every method has a default that works."""

    protocol_name: ClassVar[str]
    catalogue: ClassVar[Catalogue] = Catalogue(())

    metrics: ClassVar[Sequence[Metric]] = ()
    plots: ClassVar[Sequence[Plot]] = ()
    # The page's heading for each list in `Result.worst`.
    error_lists: ClassVar[Mapping[str, str]] = {
        "impostor": "Most alike impostor pairs: the worst false accepts",
        "genuine": "Least alike genuine pairs: the worst false rejects",
        "doubtful_face": "Images whose face the detector was unsure of",
        "no_face": "Images in which no face was found",
    }
    # The meaning of each term. The terminal and the page explain those that they use.
    terms: ClassVar[Mapping[str, str]] = {}
    # The settings under whose different values one name stands for different figures.
    defining_settings: ClassVar[Sequence[str]] = ()
    scores_from_kernels: ClassVar[bool] = False

    def __init_subclass__(cls, name: str = "", **more: Any) -> None:
        super().__init_subclass__(**more)
        cls.catalogue = Catalogue(cls.metrics if isinstance(cls.metrics, tuple | list) else ())
        if name:
            cls.protocol_name = name
            cls.check_declaration()
            registry.register(name, cls)

    @classmethod
    def check_declaration(cls) -> None:
        """Refuses a faulty class before it is registered."""

    @classmethod
    def catalogue_of(cls, result: Result) -> Catalogue:
        return cls.catalogue

    @classmethod
    def count_trials(cls, result: Result, metric: Metric) -> int | None:
        """Returns the number of trials that a figure is a share of, or None if it is not such a share."""
        return metric.count_trials(result.counts) if metric.trials else None

    @classmethod
    def has_kernel_scores(cls, result: Result) -> bool:
        """Returns whether the scores are the kernels' float32 cosines or distances, and not the user's own."""
        return cls.scores_from_kernels

    @classmethod
    def variant(cls, result: Result) -> str:
        """Returns the words that tell a result from others on its data set."""
        return ""

    @classmethod
    def named_rule(cls, result: Result) -> str:
        """Returns the name that every table gives its rule, where the figures mean little without it."""
        return ""

    @classmethod
    def variant_code(cls, result: Result) -> str:
        """Where one run gives several variants, `compare` sets those of equal code side by side."""
        return ""

    @classmethod
    def heading(cls, result: Result) -> list[str]:
        """Returns the lines that open the terminal's output."""
        model = f"{name} on " if (name := model_name_of(result)) else ""
        lines = [f"{model}{label(result)} ({result.settings['device']}, {sum(result.timings.values()):.2f} s)"]
        if failures := result.counts.get("failures_to_acquire"):
            lines.append(f"Failures to acquire: {failures:,} images")
        return lines

    @classmethod
    def opening(cls, result: Result) -> list[str]:
        """Returns the plain sentences with which the terminal's output and the page begin."""
        return []

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        """Returns what the terminal shows of one result. The default lists every figure."""
        rows = [["", "value"]]
        for name, value in result.metrics.items():
            metric = cls.catalogue_of(result)[name]
            rows.append([starred_title(result, name, with_unit=True), metric.show(value)])
        return [Table("", rows)]

    @classmethod
    def brief(cls, result: Result) -> list[Block]:
        """Returns one screen, with any intervals, that stands for `tables` unless details are asked for."""
        return []

    @classmethod
    def has_brief(cls) -> bool:
        return any("brief" in vars(base) for base in cls.__mro__[:-1] if base is not Declaration)

    @classmethod
    def joint_tables(cls, results: Sequence[Result]) -> list[Block] | None:
        """Returns what the terminal shows of several results, or None to show each in turn."""
        return None

    @classmethod
    def lead(cls, result: Result) -> list[Block]:
        """Returns any sentences and tables that a report leads with in place of headline figures."""
        return []

    @classmethod
    def joint_lead(cls, results: Sequence[Result]) -> list[Block]:
        """Returns what a report of several results leads with, if that is not each one's own."""
        return []

    @classmethod
    def sections(cls, result: Result) -> dict[str, list[Table]]:
        """Returns the tables that follow the headline figures in every format, under the page's heading."""
        return {}

    @classmethod
    def listed_curves(cls, result: Result) -> dict[str, str]:
        """Returns the heading of each curve that the page lists row by row."""
        return {}

    @classmethod
    def differing_data(cls, first: Result, second: Result) -> list[str]:
        """Returns the parts of the data in which two results differ, so that they cannot be compared."""
        return differing_parts(first.data, second.data)

    @classmethod
    def defining(cls) -> Sequence[str]:
        return cls.defining_settings

    @classmethod
    def comparison_notes(cls, results: Sequence[Result]) -> list[str]:
        """Returns what a reader should know before comparing these results."""
        notes = []
        for key in cls.defining():
            values = sorted({str(one.settings[key]) for one in results if key in one.settings})
            if len(values) > 1:
                notes.append(f"The results differ in {key} ({', '.join(values)}), which changes the figures too.")
        return notes


def declaration_named(name: object) -> type[Declaration]:
    found = registry.find(name) if isinstance(name, str) else None
    if found is None or not issubclass(found, Declaration):
        raise InputError(
            f"the protocol {name!r:.100} is none of {', '.join(registry.names())}. "
            "If it is someone's own, load its file first: "
            "import it in Python, or run `fastfaceeval --plugin FILE COMMAND`"
        )
    return found


def declaration_of(result: Result) -> type[Declaration]:
    return declaration_named(result.protocol)


def metric_of(result: Result, name: str) -> Metric:
    return declaration_of(result).catalogue_of(result)[name]


def headline(result: Result) -> list[str]:
    """Returns the names of the figures that a report leads with, in its order."""
    return declaration_of(result).catalogue_of(result).headline(result.metrics)


def leading_figures(result: Result) -> list[str]:
    """Returns the headline figures, or every figure of a protocol that declares none."""
    return headline(result) or list(result.metrics)


def starred_title(result: Result, name: str, with_unit: bool = False) -> str:
    """Returns a figure's title. If the data cannot resolve its rate, a star stands before any comma."""
    metric = metric_of(result, name)
    head, comma, tail = printable(metric.title).partition(",")
    star = "" if result.resolves(name) else "*"
    unit = " %" if with_unit and metric.unit == "fraction" else ""
    return head + star + comma + tail + unit


def rules_of(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(filter(None, (declaration_of(one).named_rule(one) for one in results))))


def dataset_of(result: Result) -> str:
    return printable(str(result.settings.get("title") or result.settings.get("dataset", result.protocol)))


def model_name_of(result: Result) -> str:
    """Returns the name that a suite gave the model, or else that of its file; or nothing if no model is recorded."""
    network = result.settings.get("model") or result.settings.get("detector") or {}
    return printable(str(result.settings.get("model_name") or os.path.basename(network.get("name", ""))))


def listed_apart(first: Result, second: Result) -> bool:
    """A suite may list the same pairs as two benchmarks, with other photos or options, which no fingerprint shows."""
    return all("model_name" in one.settings for one in (first, second)) and dataset_of(first) != dataset_of(second)


def main_figures(result: Result) -> list[str]:
    """Returns the few figures that a paper's table has: the catalogue's, or else those of the first headline metric."""
    settings = result.settings
    benchmark = benchmark_called(settings.get("benchmark") or settings.get("dataset"), result.protocol)
    names = [name for name in benchmark.headline if name in result.metrics] if benchmark else []
    names = names or declaration_of(result).catalogue_of(result).first_headline(result.metrics)
    return list(filter(result.resolves, names)) or names


def label(result: Result) -> str:
    """Returns a short name that tells a result from the others of its run."""
    if "compared_as" in result.settings:
        return printable(result.settings["compared_as"])
    variant = result.settings.get("name") or declaration_of(result).variant(result)
    return f"{dataset_of(result)}, {printable(variant)}" if variant else dataset_of(result)
