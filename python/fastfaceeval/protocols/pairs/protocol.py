"""The declaration of cross-validated pair verification."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import NumpyArray
from ...engine.cross_validation import RULES, Rule, cross_validate
from ...engine.declaration import dataset_of
from ...engine.distances import restore_distances
from ...engine.embeddings import WithEmbeddings
from ...engine.exclusions import WithExclusions, excluded_pairs
from ...engine.families import accuracy, verification
from ...engine.families.breakdown import WithBreakdown, break_down_listed
from ...engine.families.groups import Sides, Splits, WithGroups, add_groups, count_listed
from ...engine.functions import function_of
from ...engine.options import Data, Rates, option
from ...engine.protocol import CommandValues, Protocol
from ...engine.run import Run
from ...engine.source import NO_FLIP_NOTE, Source, count_failures
from ...errors import InputError, spell
from ...io.pair_lists import PairList
from ...metrics.counts import decision_metrics
from ...metrics.roc import build_roc
from ...result import Result
from . import videos
from .command import one_for_each_protocol
from .figures import PairListFigures
from .measures import Measures, measure_cosines, measure_distances, thresholds_in_each_unit
from .trials import Trials, read_lists, record_list, trials_of
from .vectors import FUSIONS, VIDEO_POOLINGS, PairedVectors, Wanted, pair_up_images, pair_up_videos

if TYPE_CHECKING:
    from ...io.image_sets import ImageSet

FARS = (1e-3, 1e-2, 1e-1)


class Pairs(
    PairListFigures, WithBreakdown, WithGroups, accuracy.WithFolds, WithExclusions, WithEmbeddings, name="pairs"
):
    """Accuracy over the folds of a pair protocol: LFW and its relatives, CFP, AgeDB, .bin files and YouTube Faces.

    Give embeddings, or a model and the images. docs/pairs.md has the formats and the rules.
    """

    example = "pairs.txt pairs_CALFW.txt --embeddings lfw.npz --embeddings calfw.npz"
    instead_of_model = ("embeddings",)

    protocol: Data | PairList = option(
        "A pair list, a .bin or .mat file, CFP's folder, or each pair's label. The command takes several.",
        role="input",
        kw_only=False,
        recorded_as="pairs",
        flags=["protocols"],
        repeated=True,
    )
    embeddings: Data | None = option(
        "Embeddings with names, or two rows for each pair. The command takes them once, or once for each protocol.",
        default=None,
        role="input",
        kw_only=False,
        repeated=True,
    )
    images: Data | None = option(
        "The model's images; a .bin file needs none. The command takes them once, or once for each protocol.",
        default=None,
        role="input",
        needs="model",
        metavar="DIR",
        repeated=True,
    )
    rule: str | None = option(
        "How each fold's threshold is chosen; by default insightface, or exact where its grid is too coarse.",
        default=None,
        choices=RULES,
    )
    train: Data | None = option(
        "Fix the threshold on this list instead of cross-validating.", default=None, role="input", metavar="PROTOCOL"
    )
    far: Rates = option(verification.FAR_HELP, default=FARS)
    threshold: float | None = option(verification.THRESHOLD_HELP, default=None, metavar="SCORE")
    fusion: str = option("How an image's two views are joined.", default="sum", choices=FUSIONS)
    pca: int = option("Under the insightface rule, project to this many dimensions in each fold.", default=0)
    distance_metric: int = option(
        "Under the facenet rule, use the squared distance (0) or the angle (1).", default=0, choices=(0, 1)
    )
    subtract_mean: bool = option("Under the facenet rule, subtract each fold's training mean.", default=False)
    video_pooling: str = option(
        "Compare the videos' mean frames, or take a distance over their pairs of frames.",
        default="pooled",
        choices=VIDEO_POOLINGS,
    )
    max_frames: int | None = option("Use only this many of each video's first frames.", default=None)
    descriptor: str = option(
        "What to read if the embeddings are YouTube Faces' folder of descriptors.",
        default="LBP",
        choices=videos.DESCRIPTORS,
    )
    unaligned: bool = option("In that folder, read video_N.mat and not aligned_video_N.mat.", default=False)

    @property
    def _rule(self) -> Rule:
        name = self.rule or ("exact" if self.metric == "euclidean" else None)
        return Rule(name, self.distance_metric, self.subtract_mean, self.pca)

    @property
    def _threshold_as_score(self) -> float | None:
        return -self.threshold if self.threshold is not None and self.metric == "euclidean" else self.threshold

    def check(self) -> None:
        self._rule.check()
        self.refuse_far_without_groups()
        if self.train is not None and self.folds is not None:
            raise InputError(f"give either {spell('train')}, for a hold-out test, or {spell('folds')}")

    def _check_for(self, pairs: PairList) -> None:
        if pairs.videos and (self.fusion != "sum" or (self.max_frames is not None and self.max_frames < 1)):
            raise InputError(
                f"videos take only the sum of mirrored views, and {spell('max_frames')} must be at least 1"
            )
        if not pairs.videos and (self.video_pooling != "pooled" or self.max_frames is not None):
            raise InputError(
                f"{pairs.source}: {spell('video_pooling')} and {spell('max_frames')} are for YouTube Faces, "
                "and these pairs are of images"
            )
        if self.metric == "euclidean" and (self._rule.has_fixed_grid or self.fusion != "sum" or pairs.videos):
            raise InputError(
                "the Euclidean metric is for images, with the sum as fusion and the exact or facexzoo rule: "
                "the other rules and the pooling of videos work on unit vectors"
            )

    def measure(self, run: Run) -> None:
        with run.stage("read"):
            lists = read_lists(run, self.folds)
            trials = trials_of(run, lists, self.folds, self.read_attribute(run))
        self._check_for(trials.pairs)
        record_list(run, trials.pairs)
        kept = ~excluded_pairs(run, lists)
        impostors = int(np.count_nonzero(~trials.pairs.genuine))
        group_far = self.shared_far(self.threshold is not None, impostors) if trials.groups else None
        source, paired = self._pair_up(run, lists, Wanted(kept, self.missing is not None))
        run.inputs.check_columns_used()
        if self.missing == "skip" and (lacking := np.count_nonzero(kept & ~paired.usable)):
            run.note(f"{lacking:,} pairs lack an embedding, and were left out.")
            kept &= paired.usable
        if not kept.all():
            trials = trials.keeping(kept)
            paired = paired.keeping(kept)
        self._record_views(run, trials.pairs, paired)
        with run.stage("metrics"):
            measures = self._measure_pairs(run, source, paired)
            correct = self._cross_validate(run, trials, paired, measures)
            scores = measures.scores[trials.tested]
            splits = self._measure_curve(run, trials, scores, group_far)
        run.scores = -scores if self.metric == "euclidean" else scores
        run.fingerprint(labels=trials.pairs.genuine, images=trials.pairs.images or trials.pairs.marks)
        if analysis := run.analysis(len(scores)):
            from .analysis import analyse_pairs

            with run.stage("analyse"):
                analyse_pairs(run, trials.pairs, paired, scores, correct, splits, analysis)
        restore_distances(run)
        count_failures(run, paired.failures)

    def _pair_up(self, run: Run, lists: list[PairList], wanted: Wanted) -> tuple[Source | None, PairedVectors]:
        """Returns the embeddings, unless they are a folder of descriptors, and what each pair has of them."""
        sources = self.sources(run)
        run.settings["layout"] = sources.layout
        context = run.choose_device()
        stored = run.optional_input("embeddings")
        if lists[-1].videos and stored and stored.is_file and stored.path.is_dir():
            source = None
        else:
            source = sources.open(lambda: self._photos(run, lists))
        with run.stage("read"):
            if source is None:
                clips = videos.from_descriptors(run.input("embeddings").path, self.descriptor, not self.unaligned)
            elif lists[-1].videos:
                clips = videos.from_embeddings(source, [name for one in lists for name in one.images or ()])
            else:
                return source, pair_up_images(lists, source, self.fusion, self._rule.name, wanted)
            return source, pair_up_videos(context, lists, clips, self.video_pooling, self.max_frames, wanted)

    def _photos(self, run: Run, lists: list[PairList]) -> "ImageSet":
        from .images import images_for, with_some_people

        images = images_for(lists, run.optional_input("images"), self.max_frames, self.missing is not None)
        return with_some_people(images, lists[-1])

    def _record_views(self, run: Run, pairs: PairList, paired: PairedVectors) -> None:
        run.settings["flip"] = paired.flipped
        run.counts["images"] = paired.images
        if self.flip and not paired.flipped and not pairs.videos:
            run.note(NO_FLIP_NOTE)

    def _measure_pairs(self, run: Run, source: Source | None, paired: PairedVectors) -> Measures:
        with source.explaining() if source else nullcontext():
            if self.metric == "euclidean" and paired.fused:
                return measure_distances(run.context, paired.fused, paired.usable, self.threshold)
            return measure_cosines(run.context, self._rule, paired)

    def _cross_validate(self, run: Run, trials: Trials, paired: PairedVectors, measures: Measures) -> NumpyArray:
        """Returns whether each tested pair was decided rightly."""
        rule = self._rule
        usable = paired.usable
        if measures.distances is not None:
            rule = rule.fitted_to(measures.distances[usable], trials.genuine[usable])
        for_val = measures.distances if rule.pca else None  # InsightFace's VAL ignores PCA
        figures = cross_validate(
            run.context, rule, measures.scores, trials.genuine, trials.folds, measures.fitted, for_val, usable
        )
        thresholds = thresholds_in_each_unit(figures.thresholds, rule, paired, self.metric == "euclidean")
        accuracy.record(run, rule, trials.folds, figures, thresholds)
        run.metrics |= {name: float(values.mean()) for name, values in thresholds.items()}
        if measures.lengths is not None and not trials.pairs.videos:
            run.metrics["xnorm"] = float(measures.lengths[trials.tested[usable]].mean())
        return np.asarray(figures.correct[trials.tested])

    def _measure_curve(self, run: Run, trials: Trials, scores: NumpyArray, group_far: float | None) -> Splits:
        genuine = trials.pairs.genuine
        curve = build_roc(run.context, scores, genuine)
        verification.measure(run, curve)
        threshold = self._threshold_as_score
        if threshold is not None:
            run.metrics |= decision_metrics(curve.at_threshold(threshold), 0)
        splits = []
        if groups := trials.groups:
            shared = threshold if group_far is None else curve.threshold_at_far(group_far)
            assert shared is not None
            sides = Sides(groups.members[::2], groups.members[1::2])
            counts = count_listed(len(groups.names), sides, genuine, scores >= np.float64(shared))
            splits.append((add_groups(run, groups.names, counts, shared, group_far), sides))
        if bins := trials.bins:
            sides = Sides(bins.members[::2], bins.members[1::2])
            splits.append((break_down_listed(run, bins.names, sides, genuine, scores), sides))
        return splits

    @classmethod
    def from_command(cls, given: CommandValues, report_folder: Path | None) -> Sequence[Protocol]:
        return [cls(**values) for values in one_for_each_protocol(given)]

    @classmethod
    def tell_apart(cls, results: list[Result]) -> None:
        uses = Counter(result.settings["dataset"] for result in results)
        titles = Counter(map(dataset_of, results))
        for result in results:
            path = result.inputs["pairs"]["path"]
            if titles[dataset_of(result)] > 1 and "title" in result.settings:
                result.settings["title"] += f" ({path})"
            if uses[result.settings["dataset"]] > 1:
                result.settings["dataset"] = path


evaluate_pairs = function_of(Pairs, "evaluate_pairs")
