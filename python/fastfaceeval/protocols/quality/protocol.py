"""The declaration of error-versus-discard curves."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...engine.copies import WithCopies
from ...engine.distances import restore_distances
from ...engine.embeddings import WithEmbeddings
from ...engine.exclusions import WithExclusions
from ...engine.functions import function_of
from ...engine.options import Data, Rates, option
from ...engine.protocol import CommandValues, Protocol
from ...engine.run import Run
from ...engine.source import Sources
from ...errors import InputError, spell
from ...io.embeddings import load_outputs
from ...io.files import is_path
from ...metrics.discard import MAGFACE_FAR
from ...result import Result
from . import comparisons, curves
from .comparisons import Comparisons
from .figures import QualityFigures
from .files import ROLE, Measure, read_measures, read_schlett
from .measures import LENGTH, key_of_output, lengths_of, levels_of, output_of

STARTING_ERROR = 0.05
CRFIQA_FARS = (1e-2, 1e-3, 1e-4)


class Quality(QualityFigures, WithCopies, WithExclusions, WithEmbeddings, name="quality"):
    """How many errors are left as the pairs of lowest quality are discarded. docs/quality.md has the rules.

    The pairs are a list with embeddings or a model, every genuine pair of a labelled set, or ready-made scores.
    Each measure has a result of its own, so in Python several give a tuple.
    """

    example = "pairs.txt --embeddings lfw.npz --quality ofiq.csv --quality length"
    column_roles = (ROLE,)

    protocol: Data | None = option(
        "A pair list; or, without embeddings or a model, the pairs' scores. By default, all pairs of the set.",
        default=None,
        role="input",
        kw_only=False,
        flags=["protocol"],
    )
    embeddings: Data | None = option("The embeddings.", default=None, role="input", kw_only=False)
    quality: Data | None = option(
        "A file of images and qualities, a further output of the model, or length. The command takes it repeatedly. "
        "In Python it may also be an array, a mapping or a list of measures.",
        default=None,
        role="input",
        repeated=True,
        metavar="FILE|NAME",
    )
    images: Data | None = option("The model's images.", default=None, role="input", needs="model", metavar="DIR")
    labels: Data | None = option(
        "Each image's person, for all pairs; or each pair's label, for scores.", default=None, role="input"
    )
    distance: bool = option("Lower ready-made scores mean more alike.", default=False)
    errors: str = option("Count the false rejects, or the false accepts.", default="frr", choices=("frr", "far"))
    starting_error: float | None = option(
        f"Fix the threshold where it gives this error with nothing discarded; by default {STARTING_ERROR}.",
        default=None,
        metavar="RATE",
    )
    threshold: float | None = option("Fix the threshold here instead.", default=None, metavar="SCORE")
    limit: float = option("The share of the pairs up to which the area is taken.", default=0.2, metavar="SHARE")
    rule: str = option(
        "Add the figures of CR-FIQA's or MagFace's script, which find the threshold again at each point.",
        default="fixed",
        choices=("fixed", *curves.PUBLISHED_RULES),
    )
    far: Rates = option("The target FARs of the crfiqa rule, as fractions.", default=CRFIQA_FARS)

    @property
    def _has_source(self) -> bool:
        return self.embeddings is not None or self.model is not None

    @property
    def _entries(self) -> list[Any]:
        """A list of numbers is one measure."""
        given = self.quality
        if isinstance(given, list | tuple) and all(is_path(one) or hasattr(one, "__len__") for one in given):
            return list(given)
        return [] if given is None else [given]

    @property
    def _threshold_as_score(self) -> float | None:
        is_distance = self.distance or self.metric == "euclidean"
        return -self.threshold if is_distance and self.threshold is not None else self.threshold

    def check(self) -> None:
        if self.embeddings is not None and self.model is not None:
            raise InputError(f"give either {spell('embeddings')} or {spell('model')}")
        if self.protocol is None and self.embeddings is None and self.images is None:
            raise InputError(f"give scores, or {spell('embeddings')}, or {spell('model')} and {spell('images')}")
        if self._has_source and self.distance:
            raise InputError(f"{spell('distance')} is for scores; for embeddings use {spell('metric', 'euclidean')}")
        if not self._has_source and (self.metric != "cosine" or self.missing or not self.flip):
            raise InputError(f"{spell('metric')}, {spell('missing')} and {spell('flip', False)} need embeddings")
        if self.protocol is not None and self._has_source and (self.labels is not None or self.copies):
            raise InputError(
                f"a pair list says which pairs count, so it takes no {spell('labels')} or {spell('copies')}"
            )
        if self.threshold is not None and (self.starting_error is not None or not math.isfinite(self.threshold)):
            raise InputError(f"give either a finite {spell('threshold')} or {spell('starting_error')}")
        if self.starting_error is not None and not 0 < self.starting_error < 1:
            raise InputError(f"{spell('starting_error')} must be a fraction between 0 and 1")
        if not 0 < self.limit <= 1:
            raise InputError(f"{spell('limit')} must be a fraction above 0, and at most 1")
        if not self.far:
            raise InputError(f"{spell('far')} must list at least one rate")
        if self.rule != "crfiqa" and self.far != list(CRFIQA_FARS):
            raise InputError(f"{spell('far')} needs {spell('rule', 'crfiqa')}")

    def input_name(self, option_name: str) -> str:
        if option_name == "protocol":
            return "pairs" if self._has_source else "scores"
        return super().input_name(option_name)

    def input_files(self) -> list[object]:
        return [*super().input_files(), *self._entries]

    def finished_runs(self, run: Run) -> Iterator[Run]:
        if self.protocol is None:
            given = run.optional_input("embeddings") or run.input("images")
            run.settings["dataset"] = given.path.stem if given.is_file else "all pairs"
        run.settings["far"] = {"fixed": [], "magface": [MAGFACE_FAR]}.get(self.rule, run.settings["far"])
        if self.threshold is None:
            run.settings["starting_error"] = self.starting_error or STARTING_ERROR
        pairs, measures = self._read(run)
        run.inputs.check_columns_used()
        run.counts["measures"] = len(measures)
        with run.stage("metrics"):
            decisions = curves.decide(
                pairs, self.errors == "frr", self._threshold_as_score, run.settings["starting_error"]
            )
        people = pairs.units() if run.analysis(len(decisions.is_error)) else None
        for measure in _with_distinct_names(measures):
            own = run.branch()
            own.settings["measure"] = measure.name
            with own.stage("metrics"):
                levels = levels_of(measure, pairs)
                curves.measure_fixed(own, decisions, levels)
                if self.rule != "fixed":
                    curves.measure_published(own, pairs, levels)
            if people:
                with own.stage("analyse"):
                    curves.add_area_interval(own, decisions, levels, people)
            restore_distances(own)
            yield own

    def _read(self, run: Run) -> tuple[Comparisons, list[Measure]]:
        """Files of qualities are read, and the names of outputs checked, before any model runs."""
        words = [os.fspath(one) for one in self._entries if self._is_word(one)]
        with run.stage("read"):
            measures = self._read_given(run)
        only = self.errors == "frr" if self.rule == "fixed" else None
        if not self._has_source:
            return self._read_scores(run, measures, only)
        if not measures and not words:
            raise _lack_of_qualities()
        sources = self.sources(run)
        for word in words:
            if word != LENGTH and sources.inference and (keys := sources.inference.output_keys) is not None:
                key_of_output(word, keys)
        if self.protocol is None:
            pairs = comparisons.of_whole_set(run, sources, only, self.threshold, self.copies)
        else:
            pairs = comparisons.of_pair_list(run, sources, only, self.threshold)
        return pairs, [*measures, *(_measure_called(run, word, sources, pairs) for word in words)]

    def _read_scores(self, run: Run, measures: list[Measure], only: bool | None) -> tuple[Comparisons, list[Measure]]:
        """Where no measure is given, the file of scores may hold some."""
        scores = run.input("scores")
        if schlett := read_schlett(scores, self.distance):
            if self.exclude:
                raise InputError(f"{scores}: {spell('exclude')} needs the scores as a table")
            pairs, own = schlett
            run.fingerprint(images=pairs.images, left=pairs.left, right=pairs.right)
        else:
            own = read_measures(run.context, scores, scores) if scores.is_file and not measures else []
            pairs = comparisons.of_scores(run, self.distance, only)
        if not measures and not own:
            raise _lack_of_qualities()
        return pairs, measures or own

    def _is_word(self, entry: object) -> bool:
        """Returns whether it names what comes with the embeddings. A file of that name wins."""
        return self._has_source and is_path(entry) and os.fspath(entry).isidentifier() and not os.path.isfile(entry)

    def _read_given(self, run: Run) -> list[Measure]:
        measures = []
        for at, entry in enumerate(one for one in self._entries if not self._is_word(one)):
            if is_path(entry) and os.fspath(entry) == LENGTH and not os.path.isfile(entry):
                raise InputError(f"{spell('quality', LENGTH)} needs {spell('embeddings')} or {spell('model')}")
            source = run.inputs.add(f"quality_{at + 1}" if at else "quality", entry)
            measures += read_measures(run.context, source, run.optional_input("scores"))
        return measures

    @classmethod
    def from_command(cls, given: CommandValues, report_folder: Path | None) -> Sequence[Protocol]:
        entries = given["quality"]
        return [cls(**given | {"quality": entries[0] if entries and len(entries) == 1 else entries})]


def _lack_of_qualities() -> InputError:
    return InputError(f"give the images' qualities with {spell('quality', ...)}")


def _measure_called(run: Run, word: str, sources: Sources, pairs: Comparisons) -> Measure:
    assert pairs.source
    run.settings["flip"] = pairs.source.mirrored is not None
    if word == LENGTH:
        return lengths_of(pairs.source)
    outputs = sources.inference.outputs if sources.inference else load_outputs(run.input("embeddings"))
    return output_of(word, outputs, pairs.source)


def _with_distinct_names(measures: list[Measure]) -> list[Measure]:
    uses = Counter(one.name for one in measures)
    named = [one._replace(name=f"{one.name} ({one.source})") if uses[one.name] > 1 else one for one in measures]
    if len({one.name for one in named}) < len(named):
        raise InputError(f"{spell('quality')} gives {uses.most_common(1)[0][0]} twice")
    return named


def _one_or_several(results: list[Result]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


evaluate_quality = function_of(Quality, "evaluate_quality", _one_or_several)
