"""The declarations of IJB-B and IJB-C: under one pooling, and under all."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Vectors, as_vectors
from ...engine.embeddings import WithFlip, WithLayout, WithModel
from ...engine.families import ranks, verification
from ...engine.families.breakdown import WithBreakdown
from ...engine.functions import function_of
from ...engine.options import Data, Options, Rates, option
from ...engine.protocol import CommandValues, Protocol
from ...engine.run import Run
from ...engine.source import NO_FLIP_NOTE, count_failures
from ...errors import InputError, spell
from ...io.files import PathLike, atomic_output
from ...io.ijb import Release
from ...metrics.pooling import Pooling, pool_variants
from ...result import Result
from . import tasks
from .figures import IjbFigures
from .search import GALLERIES, read_search_lists
from .templates import Templates, line_up

if TYPE_CHECKING:
    from ...io.image_sets import ImageSet

TASKS = ("verify", "identify", "both")
FARS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)


class _OnRelease(IjbFigures, WithBreakdown, WithLayout, WithModel):
    """Pools a release's images in each of several ways, from one read."""

    root: PathLike = option(
        "The IJBB or IJBC folder, which holds meta/ or CVLface's metadata.pt.",
        role="input",
        kw_only=False,
        flags=["root"],
    )
    embeddings: Data | None = option(
        "A row for each image: a .npy, or a .npz with embs and optionally embs_f.",
        default=None,
        role="input",
        kw_only=False,
    )
    images: PathLike | None = option(
        "The model's images; by default, the release's loose_crop.",
        default=None,
        role="input",
        needs="model",
        recorded_as="photos",
        metavar="DIR",
    )
    task: str = option("Whether to run 1:1, 1:N, or both in one result.", default="verify", choices=TASKS)
    far: Rates = option(verification.FAR_HELP, default=FARS)
    fpir: Rates = option(ranks.FPIR_HELP, default=ranks.FPIRS)

    def check(self) -> None:
        if self.by is not None and self.task == "identify":
            raise InputError(f"{spell('by')} breaks down 1:1 pairs, so it needs {spell('task', 'verify', 'both')}")

    def _bin_finder(self, run: Run) -> "tasks.FindBins | None":
        if (attribute := self.read_attribute(run)) is None:
            return None
        from .breakdown import bins_of_templates

        return partial(bins_of_templates, attribute, self.bins)

    def input_files(self) -> list[object]:
        return [*super().input_files(), Path(self.root, "meta")]

    def _pooled_runs(self, run: Run, wanted: Sequence[Pooling]) -> Iterator[Run]:
        sources = self.sources(run)
        run.settings["layout"] = sources.layout
        verifies = self.task != "identify"
        identifies = self.task != "verify"
        with run.stage("read"):
            release = tasks.open_release(run, self._roles(wanted))
            images = release.read_images(run.context)
            pairs = release.read_pairs(run.context, images.templates) if verifies else None
            lists = read_search_lists(run.context, release, images.templates) if identifies else None
            bins = find_bins(release, images) if (find_bins := self._bin_finder(run)) else None
        source = sources.open(lambda: self._photos(release).showing(images.templates))
        run.inputs.check_columns_used()
        context = run.choose_device([source.plain])
        source, kept = line_up(release, images, source, self.missing is not None)
        poolings = _possible(run, wanted, can_flip=source.mirrored is not None)
        with run.stage("pool"), source.explaining():
            plain = as_vectors(source.plain, "", context, streamed=True)
            mirrored = source.mirrored and as_vectors(source.mirrored, "", context, streamed=True)
            ids, pooled = pool_variants(
                context, plain, mirrored, kept.templates, kept.media, kept.detector_scores, poolings
            )
        failures = len(images.templates) - source.rows
        templates = Templates.of(np.unique(images.templates) if failures else ids, ids)
        usable = templates.usable
        if self.missing == "skip" and not usable.all():
            pairs = pairs and [column[usable[pairs[0]] & usable[pairs[1]]] for column in pairs]
            lists = lists and lists.without_failures(usable)
        run.counts |= {"images": len(images.templates), "templates": len(templates.ids), "dimensions": plain.dim}
        for pooling, values in zip(poolings, pooled, strict=True):
            own = run.branch()
            own.settings.update(pooling._asdict())
            vectors = Vectors(values, "the pooled templates")
            if pairs is not None:
                with own.stage("score"):
                    scores = templates.score(context, vectors, pairs[0], pairs[1])
                tasks.verify(own, scores, templates.ids, pairs, bins)
            if lists is not None:
                tasks.identify(own, vectors, templates, lists)
            self._count_failures(own, failures, int(np.count_nonzero(~usable)))
            yield own

    def _roles(self, poolings: Sequence[Pooling]) -> list[str]:
        """Returns the files of the release that are needed."""
        roles = ["images"]
        if self.model is not None or any(pooling.detector_score for pooling in poolings):
            roles.append("detections")
        if self.task != "identify":
            roles.append("pairs")
        if self.task != "verify":
            roles += [*GALLERIES, "probes"]
        return roles

    def _photos(self, release: Release) -> "ImageSet":
        from ...io.image_sets import ijb_images

        return ijb_images(release, self.images)

    def _count_failures(self, run: Run, images: int, templates: int) -> None:
        """A template is pooled from the rest of its images, and fails only if it has none."""
        fate = "were left out" if self.missing == "skip" else "match nothing"
        note = (
            f"{images:,} images are failures to acquire, and were not pooled. "
            f"{templates:,} templates had no other, and {fate}."
        )
        count_failures(run, images, note)


def _possible(run: Run, wanted: Sequence[Pooling], can_flip: bool) -> Sequence[Pooling]:
    if can_flip or not any(pooling.flip for pooling in wanted):
        return wanted
    run.note(NO_FLIP_NOTE)
    return list(dict.fromkeys(pooling._replace(flip=False) for pooling in wanted))


class IjbAblation(_OnRelease):
    """`evaluate_ijb` under all eight poolings from one read, or under four if there are no mirrored embeddings."""

    protocol_name = "ijb"
    instead_of_model = ("embeddings",)

    keep_scores: bool = option("Keep each result's scores.", default=False, role="runtime", flags=None)

    def finished_runs(self, run: Run) -> Iterator[Run]:
        switches = itertools.product((False, True), repeat=3)
        for own in self._pooled_runs(run, [Pooling(flip, normalize, weigh) for normalize, weigh, flip in switches]):
            if not self.keep_scores:
                own.scores = None
            yield own


class _Ablate(Options):
    """In Python, an ablation has its own function."""

    ablate: bool = option("Try every combination of the three pooling options.", default=False)


class Ijb(_OnRelease, WithFlip, name="ijb"):
    """IJB-B or IJB-C, 1:1 and 1:N. docs/ijb.md has the rules.

    Give embeddings, ready-made scores or a model. The pooling defaults are InsightFace's.
    """

    example = "data/IJBC --embeddings ijbc.npz --task both"
    command_options = _Ablate
    instead_of_model = ("embeddings", "scores")

    scores: Data | None = option(
        "In place of embeddings, a ready-made score for each listed pair, as a .npy.", default=None, role="input"
    )
    distance: bool = option("The ready-made scores are distances.", default=False)
    normalize: bool = option("Scale each image's embedding to unit length.", default=False)
    detector_score: bool = option("Weight each image by its detector score.", default=True)
    save_scores: PathLike | None = option(
        "Write the pairs' scores in file order as a float64 .npy, which InsightFace's plot script reads.",
        default=None,
        role="output",
    )

    def check(self) -> None:
        if self.distance and self.scores is None:
            raise InputError(f"{spell('distance')} applies to ready-made scores only")
        pools_anew = not self.flip or self.normalize or not self.detector_score or self.layout != "auto"
        reads_columns = self.columns and self.by is None
        if self.scores is not None and (self.task != "verify" or pools_anew or self.missing or reads_columns):
            raise InputError("ready-made scores give the verify task only, and cannot be pooled anew")
        if self.save_scores is not None and self.task == "identify":
            raise InputError(
                f"{spell('save_scores')} writes the scores of 1:1 pairs, so it needs {spell('task', 'verify', 'both')}"
            )

    def finished_runs(self, run: Run) -> Iterator[Run]:
        if self.scores is None:
            yield from self._pooled_runs(run, [Pooling(self.flip, self.normalize, self.detector_score)])
            return
        run.settings.update(dict.fromkeys(Pooling._fields))  # it is not known how the scores were pooled
        tasks.verify_ready_scores(run, self.distance, self._bin_finder(run))
        yield run

    def save(self, result: Result) -> None:
        if self.save_scores is not None:
            with atomic_output(self.save_scores) as file:
                np.save(file, np.asarray(result.scores, np.float64))

    @classmethod
    def from_command(cls, given: CommandValues, report_folder: Path | None) -> Sequence[Protocol]:
        if not given.pop("ablate"):
            return [cls(**given)]
        if any(given[name] != one.default for name, one in cls.options.items() if name not in IjbAblation.options):
            raise InputError("--ablate needs --embeddings or --model, and takes no pooling option and no --save-scores")
        return [IjbAblation(**{name: value for name, value in given.items() if name in IjbAblation.options})]


def _every_result(results: list[Result]) -> list[Result]:
    return results


evaluate_ijb = function_of(Ijb, "evaluate_ijb")
ablate_ijb = function_of(IjbAblation, "ablate_ijb", _every_result)
