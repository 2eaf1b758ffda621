"""The declaration of BLUFR."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import NumpyArray
from ...engine.embeddings import WithSource
from ...engine.families.verification import FAR_HELP, note_chance
from ...engine.functions import function_of
from ...engine.labelled import Faces
from ...engine.options import Data, Rates, option
from ...engine.run import Run
from ...engine.source import NO_FLIP_NOTE, Source, count_failures
from ...errors import InputError, missing_advice, spell
from ...io.files import PathLike
from ...io.names import NameIndex
from ...metrics.identification import Searches
from ...metrics.impostors import deep_enough
from ...metrics.rates import checked_rates, rate_name
from . import trials
from .config import Config, Trial, read_config
from .figures import FIGURES, BlufrFigures

if TYPE_CHECKING:
    from ...io.image_sets import ImageSet

MOST_FAR = 0.1
RANKS = (*range(1, 11), *range(20, 101, 10))
_FPIR_OF_RANKS = 1e-2
_LFW_IMAGES = 13_233


def _grid(lowest_power: int, highest: float) -> list[float]:
    rates = (float(f"{digit}e{power}") for power in range(lowest_power, 1) for digit in range(1, 10))
    return [rate for rate in rates if rate <= highest]


class Blufr(BlufrFigures, WithSource, name="blufr"):
    """VR and DIR over BLUFR's ten trials on all of LFW. Images are matched by name; docs/blufr.md has the rules."""

    example = "blufr_lfw_config.mat --embeddings lfw.npz"

    config: PathLike = option("BLUFR's blufr_lfw_config.mat.", role="input", kw_only=False, flags=["config"])
    embeddings: Data | None = option("LFW's embeddings, with their images' names.", default=None, role="input")
    far: Rates = option(FAR_HELP, default=(1e-4, 1e-3))
    fpir: Rates = option("The target FPIRs, which BLUFR also calls FAR.", default=(1e-2, 1e-1))

    def check(self) -> None:
        if not self.fpir or max(checked_rates(self.far, "far"), default=1) > MOST_FAR:
            raise InputError(f"{spell('far')} and {spell('fpir')} each need a rate, and FAR may be at most {MOST_FAR}")

    def measure(self, run: Run) -> None:
        with run.stage("read"):
            config = read_config(run.input("config").path)
        if len(config.images) == _LFW_IMAGES:
            run.settings.update(benchmark="blufr", title="BLUFR")
        run.fingerprint(
            images=config.images, people=config.people, tests=np.concatenate([one.test for one in config.trials])
        )
        faces = self._faces(run, config)
        listed = [one.keeping(faces.slots >= 0) for one in config.trials] if self.missing == "skip" else config.trials
        _check_trials(run, faces, listed)
        sizes = [trials.impostor_pairs(faces.people[one.test]) for one in listed]
        analysis = run.analysis(sum(sizes))
        depths = [max(int(trials.errors_at(run.settings["far"], size).max()), 1) for size in sizes]
        with run.stage("search"):
            verified = trials.verifications(
                run.context, faces, listed, list(map(deep_enough, depths)) if analysis else depths
            )
            searched = [trials.searches(run.context, faces, one) for one in listed]
        run.counts |= {
            "images": faces.rows,
            "trials": len(listed),
            "genuine": min(len(one.genuine.scores) for one in verified),
            "impostor": min(sizes),
            "mated_probes": min(int(one.mated.sum()) for one in searched),
            "non_mated_probes": min(int((~one.mated).sum()) for one in searched),
        }
        run.check_resolution("far", run.counts["impostor"])
        run.check_resolution("fpir", run.counts["non_mated_probes"])
        with run.stage("metrics"):
            _measure(run, verified, searched)
        if analysis:
            from .intervals import add_trial_intervals

            with run.stage("analyse"):
                add_trial_intervals(run, faces.people, listed, verified, searched)

    def _faces(self, run: Run, config: Config) -> Faces:
        """Returns the listed images, in the list's order."""

        def photos() -> "ImageSet":
            from ...io.image_sets import load_images

            return load_images(run.input("images")).only(config.images, str(run.input("config")), bool(self.missing))

        source = self.sources(run).open(photos)
        run.inputs.check_columns_used()
        run.settings["flip"] = source.mirrored is not None
        if self.flip and source.mirrored is None:
            run.note(NO_FLIP_NOTE)
        rows = self._rows_in(source, config.images)
        present = np.flatnonzero(rows >= 0)
        count_failures(run, len(rows) - len(present))
        context = run.choose_device(products=len(rows) ** 2 * source.plain.dim / 2, values=len(rows) * source.plain.dim)
        vectors = source.take(rows[present]).fused(context, euclidean=False)
        return Faces(vectors, False, config.images, config.people, config.people, None, present)

    def _rows_in(self, source: Source, images: list[str]) -> NumpyArray:
        """An image that is absent or failed has -1."""
        if source.names is None:
            raise InputError(
                f"{source.plain.name}: BLUFR lists LFW in an order of its own, so the rows need their images' names. "
                "Store them in an array called names"
            )
        found = NameIndex(source.names).find_all(images)
        if None in found and (self.missing is None or found.count(None) == len(found)):
            raise InputError(
                f"{source.plain.name}: {found.count(None):,} of BLUFR's {len(images):,} images are not in it, such as "
                f"{images[found.index(None)]!r}; its names are like {source.names[0]!r}. If they had no face, "
                f"{missing_advice()}"
            )
        rows = np.array([-1 if row is None else row for row in found])
        return rows if source.failed is None else np.where(source.failed[rows], -1, rows)


def _check_trials(run: Run, faces: Faces, listed: Sequence[Trial]) -> None:
    for number, trial in enumerate(listed, 1):
        usable = trial.keeping(faces.slots >= 0)
        mated = np.isin(faces.people[usable.probes], faces.people[usable.gallery])
        if mated.all() or not mated.any() or not 1 < len(np.unique(faces.people[usable.test])) < len(usable.test):
            raise InputError(f"{run.input('config')}: trial {number} lacks genuine or impostor pairs with embeddings")


def _vr(trial: trials.Verification, rates: Sequence[float]) -> NumpyArray:
    scores = trial.genuine.scores
    return trials.shares_accepted(
        scores, trials.thresholds(rates, trial.highest.scores, trial.impostors, scores), len(scores)
    )


def _dir(trial: Searches, rates: Sequence[float], rank: int = 1) -> NumpyArray:
    alarms = np.sort(trial.best_impostor[~trial.mated])[::-1]
    cuts = trials.thresholds(rates, alarms, len(alarms), trial.mate_scores[trial.mated])
    return trials.shares_accepted(trial.mate_scores[trial.mated & (trial.ahead < rank)], cuts, int(trial.mated.sum()))


def _measure(run: Run, verified: Sequence[trials.Verification], searched: Sequence[Searches]) -> None:
    targets = {figure: run.settings[kind] for figure, (_, kind, _) in FIGURES.items()}
    grids = {"vr": _grid(-8, max(1e-8, *targets["vr"])), "dir": _grid(-4, 1)}
    by_trial = {
        "vr": np.array([_vr(one, [*targets["vr"], *grids["vr"]]) for one in verified]),
        "dir": np.array([_dir(one, [*targets["dir"], *grids["dir"]]) for one in searched]),
    }
    run.curves["trials"] = {"trial": np.arange(1, len(verified) + 1)}
    for figure, (_, kind, _) in FIGURES.items():
        at_targets, on_grid = np.hsplit(by_trial[figure], [len(targets[figure])])
        run.curves[figure] = {kind: np.array(grids[figure])} | _summaries(on_grid)
        for rate, values in zip(targets[figure], at_targets.T, strict=True):
            name = f"{figure}_at_{kind}_{rate_name(rate)}"
            run.curves["trials"][name] = values
            run.metrics |= {f"{start}_{name}": float(value) for start, value in _summaries(values).items()}
    by_rank = np.array([[_dir(one, [_FPIR_OF_RANKS], rank)[0] for rank in RANKS] for one in searched])
    run.curves["dir_by_rank"] = {"rank": np.array(RANKS)} | _summaries(by_rank)
    if run.curves["dir"]["mean"][-1] < 0.01:
        note_chance(run, 0)


def _summaries(by_trial: NumpyArray) -> dict[str, NumpyArray]:
    mean = by_trial.mean(axis=0)
    deviation = by_trial.std(axis=0, ddof=1)
    return {"published": mean - deviation, "mean": mean, "std": deviation}


evaluate_blufr = function_of(Blufr, "evaluate_blufr")
