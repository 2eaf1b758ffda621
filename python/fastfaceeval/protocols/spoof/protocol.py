"""The declaration of presentation attack detection."""

import math
from dataclasses import replace

import numpy as np

from ...arrays import NumpyArray
from ...engine.distances import restore_distances
from ...engine.families.verification import CURVE_POINTS
from ...engine.functions import function_of
from ...engine.options import Data, option
from ...engine.protocol import Protocol
from ...engine.run import Run
from ...errors import InputError, spell
from ...metrics.bootstrap import Figures
from ...metrics.roc import Roc, build_roc
from . import thresholds
from .figures import OF_A_TYPE, SpoofFigures
from .files import ROLES, Samples, read_samples

RULES = ("bob", "cdcn", "ssdg")
_REVERSED_AUC = 0.3


class Spoof(SpoofFigures, Protocol, name="spoof"):
    """APCER, BPCER, ACER and HTER of an anti-spoofing model, from its scores. docs/spoof.md has the rules."""

    example = "pad_test.csv --dev pad_dev.csv --criterion bpcer20"
    column_roles = ROLES

    scores: Data = option(
        "A table of scores, labels and any types of attack. In Python it may also be a data frame or a mapping.",
        role="input",
        kw_only=False,
        flags=["scores"],
    )
    dev: Data | None = option("Fix the threshold on this development set.", default=None, role="input")
    rule: str = option(
        "Whose threshold and APCER to take: bob's is of the worst type, and the others pool the attacks.",
        default="bob",
        choices=RULES,
    )
    criterion: str | float | None = option(
        "How bob's rule fixes the threshold: eer (the default), min-hter, a pooled APCER, or like bpcer20 or apcer100.",
        default=None,
        metavar="RULE",
    )
    threshold: float | None = option("Take this threshold instead.", default=None, metavar="SCORE")
    attack_scores: bool = option("Higher scores mean an attack.", default=False)
    attack_label: str | None = option("The label that marks attacks, if it is not 0.", default=None, metavar="LABEL")

    def check(self) -> None:
        if self.threshold is not None and (self.dev is not None or self.criterion is not None):
            raise InputError(f"give either {spell('threshold')}, or {spell('dev')} and {spell('criterion')}")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise InputError("the threshold must be finite")
        if self.criterion is not None:
            if self.rule != "bob":
                raise InputError(f"the {self.rule} rule has its own criterion, so it takes no {spell('criterion')}")
            thresholds.check_criterion(self.criterion)
        if self.rule == "ssdg" and self.dev is not None:
            raise InputError(f"the ssdg rule fixes its threshold on the test set, so it takes no {spell('dev')}")

    def measure(self, run: Run) -> None:
        with run.stage("read"):
            test, curve = self._read(run, "scores")
            dev = self._read(run, "dev")[0] if self.dev is not None else None
        run.inputs.check_columns_used()
        run.settings["distance"] = self.attack_scores
        run.fingerprint(kinds=test.kinds, types=test.types)
        with run.stage("metrics"):
            threshold = self._fix_threshold(run, test, dev)
            outcomes = _outcomes(test, threshold)
            self._record(run, test, outcomes)
            run.metrics |= {"threshold": threshold, "auc": curve.auc, "eer": curve.eer}
            points = curve.points(CURVE_POINTS)
            run.curves["det"] = {"threshold": points["threshold"], "apcer": points["far"], "bpcer": 1 - points["tar"]}
            run.short_thresholds = {threshold: curve.shortened(threshold)}
            if dev:
                run.metrics["dev_hter"] = float(self._rates(_sums(dev, _outcomes(dev, threshold))[None])["hter"][0])
        if run.analysis(len(outcomes)):
            with run.stage("analyse"):
                self._add_intervals(run, test, outcomes)
        restore_distances(run)

    def _read(self, run: Run, role: str) -> tuple[Samples, Roc]:
        """Returns the samples with higher scores for the bona fide, and their curve."""
        samples = read_samples(run.context, run.input(role), self.attack_label)
        run.note(*samples.notes)
        if samples.failures:
            run.note(f"{samples.failures:,} samples in {samples.name} have no score, and were left out.")
        if samples.videos is not None and self.rule == "ssdg":
            frames = len(samples.scores)
            samples = samples.by_video()
            if len(samples.scores) < frames:
                run.note(f"The {frames:,} frames in {samples.name} were averaged into {len(samples.scores):,} videos.")
        if self.attack_scores:
            samples = replace(samples, scores=-samples.scores)
        curve = build_roc(run.context, samples.scores, samples.kinds == 0)
        if curve.auc < _REVERSED_AUC:
            switch = f"{'drop' if self.attack_scores else 'use'} {spell('attack_scores', True)}"
            raise InputError(
                f"{samples.name}: attacks rank above bona fide samples (AUC {curve.auc:.3f}). If the scores run the "
                f"other way, {switch}; if the labels do, give that of the attacks as {spell('attack_label', ...)}"
            )
        return samples, curve

    def _fix_threshold(self, run: Run, test: Samples, dev: Samples | None) -> float:
        if self.threshold is not None:
            run.settings["fixed_on"] = None
            return -self.threshold if self.attack_scores else self.threshold
        run.settings["fixed_on"] = "development" if dev else "test"
        if dev is None:
            run.note("The threshold is fixed on the very scores that it is tested on, which flatters a model.")
        elif unseen := sorted(set(test.types) - set(dev.types)):
            run.note(f"The development set has no attacks of the types {', '.join(unseen)}.")
        if self.rule == "bob":
            run.settings["criterion"] = "eer" if self.criterion is None else self.criterion
            return thresholds.by_bob(run.context, dev or test, run.settings["criterion"])
        if self.rule == "cdcn":
            return thresholds.by_cdcn(run.context, dev or test)
        return thresholds.by_ssdg(test, self.attack_scores)

    def _rates(self, sums: NumpyArray) -> Figures:
        """Each row of `sums` counts the outcomes of one draw."""
        errors = sums[:, 1::2]
        trials = sums[:, 0::2] + errors
        with np.errstate(invalid="ignore"):
            rates = errors / trials
        bpcer = rates[:, 0]
        worst = np.fmax.reduce(rates[:, 1:], axis=1)
        pooled = errors[:, 1:].sum(axis=1) / trials[:, 1:].sum(axis=1)
        apcer = worst if self.rule == "bob" else pooled
        return {
            "acer": (apcer + bpcer) / 2,
            "apcer": apcer,
            "bpcer": bpcer,
            "hter": (pooled + bpcer) / 2,
            "worst_apcer": worst,
            "pooled_apcer": pooled,
            "worst_acer": (worst + bpcer) / 2,
            "accuracy": 1 - errors.sum(axis=1) / trials.sum(axis=1),
        }

    def _record(self, run: Run, test: Samples, outcomes: NumpyArray) -> None:
        sums = _sums(test, outcomes)
        run.metrics |= {name: float(values[0]) for name, values in self._rates(sums[None]).items()}
        sizes = sums[2::2] + sums[3::2]
        types, attacks, accepted = (one[sizes > 0] for one in (np.array(test.types, str), sizes, sums[3::2]))
        rates = accepted / attacks
        run.curves["types"] = {"type": types, "attacks": attacks, "accepted": accepted, "apcer": rates}
        run.metrics |= {OF_A_TYPE.named(type=name): rate for name, rate in zip(types.tolist(), rates, strict=True)}
        run.counts |= {"bona_fide": int(sums[:2].sum()), "attacks": int(attacks.sum()), "unscored": test.failures}
        run.counts["attacks_of_worst_type"] = int(attacks[rates.argmax()])
        run.counts["attacks_in_apcer"] = run.counts["attacks_of_worst_type" if self.rule == "bob" else "attacks"]

    def _add_intervals(self, run: Run, test: Samples, outcomes: NumpyArray) -> None:
        """The threshold stays as it is."""
        from ...engine.intervals import BY_SAMPLE, BY_SUBJECT, add_intervals
        from ...metrics.bootstrap import Tally, resample

        units = np.arange(len(outcomes)) if test.subjects is None else test.subjects
        draws = resample(run.context, Tally(units, units, outcomes, 2 * len(test.types) + 2), self._rates)
        add_intervals(run, BY_SAMPLE if test.subjects is None else BY_SUBJECT, draws, units)


def _outcomes(samples: Samples, threshold: float) -> NumpyArray:
    """Returns twice each sample's kind, and one more if it is decided wrongly."""
    return np.asarray(2 * samples.kinds + ((samples.scores >= threshold) == (samples.kinds > 0)))


def _sums(samples: Samples, outcomes: NumpyArray) -> NumpyArray:
    return np.bincount(outcomes, minlength=2 * len(samples.types) + 2)


evaluate_spoof = function_of(Spoof, "evaluate_spoof")
