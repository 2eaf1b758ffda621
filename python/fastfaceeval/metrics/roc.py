"""The exact ROC curve of a set of scores."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, contiguous, flat, type_name
from ..context import Context
from ..errors import InputError
from .published import published_tars
from .ranking import HostRanking, Ranking
from .rates import OperatingPoint, allowed_errors, checked_rates, just_above, lowest_accepted, rate_name


@dataclass(frozen=True, eq=False)
class Roc:
    """A score at or above a threshold is accepted. The curve keeps its own copy of the scores."""

    genuine: int
    impostor: int
    device: str
    _ranking: Ranking = field(repr=False)
    _dtype: "np.dtype[Any]" = field(repr=False)

    @cached_property
    def auc(self) -> float:
        """The chance that a genuine score beats an impostor score, a tie counting one half."""
        return self._ranking.doubled_wins() / (2 * self.genuine * self.impostor)

    @cached_property
    def eer(self) -> float:
        """Where FAR equals FRR, with the curve's points joined by straight lines."""
        low = 0
        high = self.genuine - 1
        while True:  # find the highest genuine score at which FAR has reached FRR
            step = (high - low) // 256 + 1
            ranks = np.append(np.arange(low, high, step), high)
            counts = self._ranking.at_ranks(True, ranks)[1]
            crossed = int(np.argmax(counts[3] * self.genuine >= (self.genuine - counts[1]) * self.impostor))
            if step == 1 or crossed == 0:
                break
            low = int(ranks[crossed - 1]) + 1
            high = int(ranks[crossed])
        genuine_above, genuine_from, impostor_above, impostor_from = counts[:, crossed].tolist()
        far = impostor_above / self.impostor
        frr = (self.genuine - genuine_above) / self.genuine
        if far >= frr:
            return float(frr)
        across = (impostor_from - impostor_above) / self.impostor
        up = (genuine_from - genuine_above) / self.genuine
        return float(far + across * (frr - far) / (across + up))

    def operating_points(self, far: Iterable[float]) -> list[OperatingPoint]:
        """Returns, for each target, the lowest threshold whose FAR does not exceed it.

        Faster than asking one by one.
        """
        allowed = np.array([allowed_errors(rate, self.impostor) for rate in checked_rates(far, "far")], np.int64)
        rejected, counts = self._ranking.at_ranks(False, np.minimum(allowed, self.impostor - 1))
        return [
            self._point(threshold, accepted, false_accepts)
            if errors < self.impostor
            else self._point(-np.inf, self.genuine, self.impostor)
            for errors, threshold, accepted, false_accepts in zip(
                allowed.tolist(), just_above(rejected).tolist(), counts[0].tolist(), counts[2].tolist(), strict=True
            )
        ]

    def at_far(self, far: float) -> OperatingPoint:
        """Returns the lowest threshold whose FAR does not exceed the target."""
        return self.operating_points([far])[0]

    def at_frr(self, frr: float) -> OperatingPoint:
        """Returns the highest threshold whose FRR does not exceed the target."""
        accepted = self.genuine - allowed_errors(checked_rates([frr], "frr")[0], self.genuine)
        if accepted == 0:
            return self._point(np.inf, 0, 0)
        scores, counts = self._ranking.at_ranks(True, np.array([accepted - 1], np.int64))
        return self._point(scores[0], counts[1, 0], counts[3, 0])

    def at_threshold(self, threshold: float) -> OperatingPoint:
        counts = self._ranking.count(lowest_accepted(threshold, self._dtype).reshape(1))
        return self._point(threshold, counts[1, 0], counts[3, 0])

    def shortened(self, threshold: float) -> float:
        """Returns the nearby threshold of fewest digits, from six on, that accepts the same scores."""
        import decimal

        ways = decimal.ROUND_HALF_EVEN, decimal.ROUND_CEILING
        roundings = (decimal.Context(digits, way) for digits in range(6, 16) for way in ways)
        candidates = [float(one.create_decimal(repr(threshold))) for one in roundings]
        counts = self._ranking.count(np.array([lowest_accepted(one, self._dtype) for one in [threshold, *candidates]]))
        same = (counts[1::2, 1:] == counts[1::2, :1]).all(axis=0)
        return candidates[int(same.argmax())] if same.any() else threshold

    def tar_at_far(self, far: float) -> float:
        """Returns the best TAR whose FAR does not exceed the target."""
        return self.at_far(far).tar

    def threshold_at_far(self, far: float) -> float:
        return self.at_far(far).threshold

    def published_tar_at_far(self, far: float) -> float:
        """Returns the TAR that InsightFace's IJB scripts print. Its FAR may exceed the target."""
        return published_tars(self._ranking, checked_rates([far], "far"))[0]

    def metrics(self, far: Iterable[float], *, published: bool = False) -> dict[str, float]:
        """Returns AUC, EER and the operating points, under the names that a Result uses."""
        targets = checked_rates(far, "far")
        metrics = {}
        if published:
            for target, tar in zip(targets, published_tars(self._ranking, targets), strict=True):
                metrics[f"published_tar_at_far_{rate_name(target)}"] = tar
        for target, point in zip(targets, self.operating_points(targets), strict=True):
            metrics |= point.metrics(target)
        return metrics | {"auc": self.auc, "eer": self.eer}

    def points(self, most: int | None = None) -> dict[str, NumpyArray]:
        """`threshold`, `far` and `tar` at each distinct genuine score, highest first.

        With `most`, at no more than that many, spread to suit both linear and logarithmic axes.
        """
        if most is None or self.genuine <= most:
            ranks = np.arange(self.genuine)
        else:
            even = np.linspace(1, self.genuine, most - most // 4)
            tail = np.geomspace(1, self.genuine, most // 4)
            ranks = np.sort(self.genuine - np.rint(np.concatenate([even, tail])).astype(np.int64))
        scores, counts = self._ranking.at_ranks(True, ranks)
        distinct = np.diff(counts[1], prepend=-1) > 0
        return {
            "threshold": scores[distinct],
            "far": counts[3, distinct] / self.impostor,
            "tar": counts[1, distinct] / self.genuine,
        }

    def _point(self, threshold: float, accepted: int, false_accepts: int) -> OperatingPoint:
        return OperatingPoint(
            float(threshold), int(false_accepts), self.genuine - int(accepted), self.genuine, self.impostor
        )


def as_scored(context: Context, scores: Array, labels: Array) -> tuple[Array, Array]:
    """Returns the scores and labels in the types that the kernels take."""
    scores = flat(scores, "scores", context)
    labels = flat(labels, "labels", context)
    if len(scores) != len(labels):
        raise InputError(f"there are {len(scores)} scores but {len(labels)} labels")
    dtype = "float32" if type_name(scores) in ("float32", "float16", "bfloat16") else "float64"
    return contiguous(scores, dtype), _as_bytes(labels)


def build_roc(context: Context, scores: Array, labels: Array) -> Roc:
    scores, labels = as_scored(context, scores, labels)
    dtype = type_name(scores)
    ranking: Ranking
    if context.gpu < 0:
        ranking = HostRanking(context.during("Ranking scores"), scores, labels)
    else:
        cuda: Any = context.backend
        ranking = (cuda.Ranking32 if dtype == "float32" else cuda.Ranking64)(context, scores, labels)
    if ranking.genuine == 0 or ranking.impostor == 0:
        sizes = f"{ranking.genuine} genuine and {ranking.impostor} impostor scores"
        raise InputError(f"a curve needs both classes, but there are {sizes}")
    return Roc(ranking.genuine, ranking.impostor, context.device, ranking, np.dtype(dtype))


def _as_bytes(labels: Array) -> Array:
    """Returns the labels as int8, with anything that the cast would change turned into a label that the kernels
    refuse.
    """
    if type_name(labels) in ("bool", "int8"):
        return contiguous(labels, type_name(labels))
    with np.errstate(invalid="ignore"):
        narrow = contiguous(labels, "int8")
    changed = (narrow != labels) | (labels > 1) if type_name(labels) == "uint8" else narrow != labels
    if changed.any():
        narrow[changed] = 2
    return narrow
