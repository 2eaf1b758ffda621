"""The declaration of error rates under degraded images."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...arrays import NumpyArray, Vectors, to_numpy
from ...engine.distances import restore_distances
from ...engine.embeddings import MODEL_HELP, Model, WithFlip, WithModel
from ...engine.exclusions import WithExclusions
from ...engine.families.verification import note_chance
from ...engine.functions import function_of
from ...engine.options import Data, option
from ...engine.run import Run
from ...engine.source import METRICS, Sources
from ...errors import InputError, spell
from ...io.embeddings import indexable
from ...metrics.distances import FusedPairs
from ...metrics.rates import allowed_errors, usual_far
from ...metrics.roc import build_roc
from ..pairs.listed import FAILED, ScoredList, score_list, scores_of
from ..pairs.vectors import PairedVectors
from .errors import measure_errors
from .figures import CLEAN_CROP, ConditionFigures, crop_key
from .steps import CONDITIONS, Step, parse_steps

if TYPE_CHECKING:
    from .crops import DegradedCrops

FEWEST_SAMPLED = 600
SAMPLED_SHARE = 0.1


class Sample(NamedTuple):
    """The `places` of some pairs in the list. Those that are `usable` have their second image at `owners` in `rows`."""

    places: NumpyArray
    usable: NumpyArray
    rows: NumpyArray
    owners: NumpyArray


class Conditions(ConditionFigures, WithExclusions, WithFlip, WithModel, name="conditions"):
    """FRR and FAR at the clean threshold, as one image of each pair is degraded. docs/conditions.md has the steps."""

    example = "lfw.bin --model model.onnx --conditions blur jpeg=30,10 --out report"

    protocol: Data = option(
        "A pair list or a .bin file.", role="input", kw_only=False, recorded_as="pairs", flags=["protocol"]
    )
    model: Model = option(MODEL_HELP, role="model")
    images: Data | None = option(
        "The model's images; a .bin file needs none.", default=None, role="input", metavar="DIR"
    )
    conditions: Sequence[str] = option(
        "The conditions, each alone for its usual steps, or with its own as in jpeg=30,10.",
        default=tuple(CONDITIONS),
        metavar="NAME[=STEP,...]",
    )
    pairs: int | str | None = option(
        f"Degrade this many pairs, or all; by default a tenth, and at least {FEWEST_SAMPLED}.",
        default=None,
        metavar="N",
    )
    far: float | None = option(
        "Fix the threshold at this FAR of all the clean pairs; by default, 1e-3.", default=None, metavar="RATE"
    )
    threshold: float | None = option("Fix the threshold here instead.", default=None, metavar="SCORE")
    metric: str = option("With euclidean, thresholds are distances.", default="cosine", choices=METRICS)
    seed: int = option("Chooses the pairs, the noise and the misalignments.", default=0)
    crops: bool = option("Show one person's crop at each step in the report.", default=True, role="runtime")

    def check(self) -> None:
        parse_steps(self.conditions)
        if self.threshold is not None and (self.far is not None or not math.isfinite(self.threshold)):
            raise InputError(f"give either a finite {spell('threshold')} or {spell('far')}")
        if self.far is not None and not 0 <= self.far < 1:
            raise InputError(f"{spell('far')} must be a fraction below 1")
        if self.pairs not in (None, "all") and not (str(self.pairs).isdecimal() and int(self.pairs or 0) >= 2):
            raise InputError(f"{spell('pairs')} must be all, or a whole number of at least 2")
        if self.seed < 0:
            raise InputError(f"{spell('seed')} must not be negative")

    def measure(self, run: Run) -> None:
        steps = parse_steps(self.conditions)
        sources = self.sources(run)
        assert sources.inference
        if sources.inference.model.network.takes_photos:
            raise InputError("conditions degrade the aligned crop, and a model that takes photos aligns for itself")
        clean = score_list(run, sources, self.threshold, "a condition degrades one image")
        run.settings["flip"] = clean.source.mirrored is not None
        threshold = self._fix_threshold(run, clean)
        sample = self._draw_sample(clean)
        crops = self._crops_of(sources, clean, sample)
        with run.stage("degrade"):
            scores = list(self._degraded_scores(run, sources, clean, sample, crops, steps))
        with run.stage("metrics"):
            measure_errors(run, clean, sample.places, threshold, dict(zip(steps, scores, strict=True)))
        if self.crops and run.analyse:
            run.arrays[CLEAN_CROP] = crops.clean(0)
            run.arrays |= {crop_key(step): crops.degraded(0, step) for step in steps}
        restore_distances(run)

    def _fix_threshold(self, run: Run, clean: ScoredList) -> float:
        curve = build_roc(run.context, clean.scores[clean.kept], clean.pairs.genuine[clean.kept])
        note_chance(run, curve.auc)
        run.counts["clean_pairs"] = curve.genuine + curve.impostor
        if self.threshold is not None:
            return -self.threshold if self.metric == "euclidean" else self.threshold
        far = run.settings["far"] = usual_far(curve.impostor) if self.far is None else self.far
        if far and not allowed_errors(far, curve.impostor):
            run.note(f"FAR {far:g} allows no false accept in this data, so the true FAR may be far higher.")
        return curve.threshold_at_far(far)

    def _draw_sample(self, clean: ScoredList) -> Sample:
        """The draw is of the whole list, so that every model meets the same pairs."""
        genuine = clean.pairs.genuine
        usual = max(FEWEST_SAMPLED, round(SAMPLED_SHARE * len(genuine)))
        wanted = usual if self.pairs is None else len(genuine) if self.pairs == "all" else int(self.pairs)
        shuffled = np.random.default_rng(self.seed).permutation(len(genuine))
        mates, others = (shuffled[kind[shuffled]] for kind in (genuine, ~genuine))
        mates = mates[: max(wanted // 2, wanted - len(others))]
        places = np.sort(np.concatenate([mates, others[: wanted - len(mates)]]))
        places = places[clean.kept[places]]
        usable = clean.rows[places, 0] != FAILED
        if genuine[places].all() or not genuine[places].any() or not usable.any():
            raise InputError(f"{clean.pairs.source}: too few of the sampled pairs are left; raise {spell('pairs')}")
        return Sample(places, usable, *np.unique(clean.rows[places[usable], 1], return_inverse=True))

    def _crops_of(self, sources: Sources, clean: ScoredList, sample: Sample) -> "DegradedCrops":
        from ...models.pipeline import model_for
        from .crops import DegradedCrops

        assert sources.inference
        assert sources.images
        slots = 2 * sample.places[sample.usable][np.unique(sample.owners, return_index=True)[1]] + 1
        names = clean.pairs.images
        keys = [names[slot] if names else f"image {slot}" for slot in slots.tolist()]
        model = model_for(sources.inference.model, sources.images)
        return DegradedCrops(model, sources.images.part(sample.rows), keys, self.seed)

    def _degraded_scores(
        self, run: Run, sources: Sources, clean: ScoredList, sample: Sample, crops: "DegradedCrops", steps: list[Step]
    ) -> Iterator[NumpyArray]:
        """Gives the sample's scores at each step, by the arithmetic of the clean ones."""
        assert sources.inference
        found = sources.inference.for_crops().embed(crops.at_every_step(steps))
        worse = [indexable(Vectors(found[key], key)) for key in ("embs", "embs_f") if key in found]
        firsts = clean.rows[sample.places[sample.usable], 0]
        views = [view for view in (clean.source.plain, clean.source.mirrored) if view]
        kept = [to_numpy(indexable(view)[firsts], view.name) for view in views]
        rows = np.stack([np.arange(len(firsts)), len(firsts) + sample.owners], axis=1)
        for at in range(len(steps)):
            own = np.arange(len(sample.rows)) * len(steps) + at
            degraded = [to_numpy(view[own], "the embeddings") for view in worse]
            joined = [Vectors(np.concatenate(sides), "the embeddings") for sides in zip(kept, degraded, strict=True)]
            paired = PairedVectors(0, 0, len(joined) > 1, sample.usable, FusedPairs(joined, rows, "sum"))
            scores = scores_of(run, paired, self.metric == "euclidean", self.threshold)
            yield np.where(sample.usable, scores, clean.scores[sample.places])


evaluate_conditions = function_of(Conditions, "evaluate_conditions")
