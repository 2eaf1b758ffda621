"""Cross-validation: a threshold is chosen on some pairs and tested on others.

Everything here works on distances, and accepts a pair whose distance is below the threshold.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import NumpyArray, quotient
from ..errors import InputError

# As j * 0.01 in InsightFace and facenet, which is not j / 100 for 51 of the values.
ACCURACY_GRID = np.arange(400) * 0.01
VAL_GRID = np.arange(4000) * 0.001
MOST_GRID_LOSS = 0.005  # of accuracy; real models lose a tenth of this
FEWEST_STEPS = 20
MOST_CELLS = 2_000_000_000  # folds times thresholds

Distances = NumpyArray | Callable[[NumpyArray], NumpyArray]
"""Each pair's, or a function that fits them to the training pairs, given as a mask."""


@dataclass(frozen=True, eq=False)
class Folds:
    """Each of `tests` lists a fold's pairs. All other pairs train it; with `overlap`, all pairs do."""

    tests: list[NumpyArray]
    overlap: bool = False

    @classmethod
    def numbered(cls, numbers: NumpyArray) -> "Folds":
        order = np.argsort(numbers, kind="stable")
        tests = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
        return cls(tests, overlap=len(tests) == 1)

    @classmethod
    def cut(cls, genuine: NumpyArray, count: int) -> "Folds":
        """Cuts the pairs into consecutive runs; or if one of those would hold a single class, each class into runs."""
        if not 1 <= count <= len(genuine):
            raise InputError(f"the number of folds must be from 1 to the {len(genuine)} pairs, not {count}")
        tests = np.array_split(np.arange(len(genuine)), count)
        classes = np.flatnonzero(genuine), np.flatnonzero(~genuine)
        if count <= min(map(len, classes)) and any(genuine[test].all() or not genuine[test].any() for test in tests):
            tests = [
                np.concatenate(parts) for parts in zip(*(np.array_split(one, count) for one in classes), strict=True)
            ]
        return cls(tests, overlap=count == 1)

    def keeping(self, kept: NumpyArray) -> "Folds":
        """Returns the folds of the pairs that a mask keeps, each of which stays in its fold."""
        places = np.cumsum(kept) - 1
        return Folds([places[test[kept[test]]] for test in self.tests if kept[test].any()], self.overlap)


@dataclass(frozen=True, eq=False)
class Fold:
    """`train[c, j]` counts the training pairs of class c (1 is genuine) below `grid[j]`; the last column, all."""

    grid: NumpyArray
    train: NumpyArray
    test: NumpyArray
    distances: NumpyArray  # of the test pairs
    genuine: NumpyArray

    def training_correct(self) -> NumpyArray:
        return np.asarray(self.train[1, :-1] + self.train[0, -1] - self.train[0, :-1])

    def correct(self, threshold: float) -> NumpyArray:
        return np.asarray((self.distances < threshold) == self.genuine)


def cells_of(grid: NumpyArray, values: NumpyArray) -> NumpyArray:
    """Returns how many thresholds are not above each value. Most grids are even, so a guess saves most searches."""
    if len(grid) < 2:
        return np.searchsorted(grid, values, "right")
    with np.errstate(all="ignore"):
        steps = (values - grid[0]) * ((len(grid) - 1) / (grid[-1] - grid[0]))
        cells = (steps.astype(np.int64) + 1).clip(0, len(grid))
    bounds = np.concatenate([[-np.inf], grid, [np.inf]])
    missed = np.flatnonzero(~((bounds[cells] <= values) & (values < bounds[cells + 1])))
    cells[missed] = np.searchsorted(grid, values[missed], "right")
    return np.asarray(cells)


def each_fold(
    distances: Distances, genuine: NumpyArray, folds: Folds, grid: NumpyArray | Callable[[NumpyArray], NumpyArray]
) -> Iterator[Fold]:
    """Counts each fold's pairs along a grid, for every rule.

    `grid` ascends, or is a function of the training distances.
    """
    if not callable(grid) and len(folds.tests) * len(grid) > MOST_CELLS:
        raise InputError(f"{len(folds.tests):,} folds of {len(grid):,} thresholds are too many; use fewer folds")
    for number, test in enumerate(folds.tests):
        if number == 0 or callable(distances) or callable(grid):
            training = np.ones(len(genuine), bool)
            training[test] = folds.overlap
            values = np.asarray(distances(training) if callable(distances) else distances, np.float64)
            thresholds = grid(values[training]) if callable(grid) else grid
            bins = len(thresholds) + 1
            cells = cells_of(thresholds, values) + bins * genuine
            everything = np.bincount(cells, minlength=2 * bins).reshape(2, bins).cumsum(axis=1)
        tested = np.bincount(cells[test], minlength=2 * bins).reshape(2, bins).cumsum(axis=1)
        yield Fold(
            thresholds, everything if folds.overlap else everything - tested, tested, values[test], genuine[test]
        )


@dataclass(frozen=True, eq=False)
class Accuracies:
    accuracy: NumpyArray
    threshold: NumpyArray
    correct: NumpyArray  # for each tested pair, fold after fold


def _collect(outcomes: Sequence[tuple[NumpyArray, float]]) -> Accuracies:
    correct, thresholds = zip(*outcomes, strict=True)
    accuracies = [np.count_nonzero(fold) / len(fold) for fold in correct]
    return Accuracies(np.array(accuracies), np.array(thresholds, np.float64), np.concatenate(correct))


def grid_rule(
    distances: Distances, genuine: NumpyArray, folds: Folds, grid: NumpyArray
) -> tuple[Accuracies, NumpyArray]:
    """Chooses as InsightFace and facenet do: the lowest threshold that does best.

    Also gives the mean FAR and TAR at each. A fold that lacks a class is left out of that class's mean.
    """
    outcomes = []
    rates = np.zeros((2, len(grid)))
    present = np.zeros((2, 1))
    for fold in each_fold(distances, genuine, folds, grid):
        threshold = grid[np.argmax(fold.training_correct())]
        outcomes.append((fold.correct(threshold), threshold))
        rates += quotient(fold.test[:, :-1], fold.test[:, -1:])
        present += fold.test[:, -1:] > 0
    return _collect(outcomes), quotient(rates, present)


def exact_rule(distances: NumpyArray, genuine: NumpyArray, folds: Folds, *, ceiling: float = np.inf) -> Accuracies:
    """Tries every cut between training distances, takes the lowest that does best, and puts it midway.

    The pairs from `ceiling` on have failed to acquire, and no cut accepts them.
    """
    outcomes = []
    for fold in each_fold(distances, genuine, folds, np.append(np.unique(distances[distances < ceiling]), ceiling)):
        best = np.argmax(fold.training_correct())
        below = fold.train.sum(axis=0)[:-1]
        rejected = np.searchsorted(below, below[best], "right") - 1  # the nearest training distance above the cut
        if below[best] == 0:
            threshold = fold.grid[rejected]
        else:
            accepted = fold.grid[best - 1]
            middle = accepted / 2 + fold.grid[rejected] / 2
            threshold = (
                max(middle, np.nextafter(accepted, np.inf)) if np.isfinite(middle) else np.nextafter(accepted, np.inf)
            )
        outcomes.append((fold.correct(threshold), threshold))
    return _collect(outcomes)


def facexzoo_rule(
    distances: NumpyArray, genuine: NumpyArray, folds: Folds, steps: int = 1000, *, ceiling: float = np.inf
) -> Accuracies:
    """Takes negated float32 scores, and chooses the loosest of 1,000 thresholds with the best TAR less FAR.

    A score exactly at the threshold is wrong for either class. The pairs from `ceiling` on stretch no step.
    """

    def grid(training: NumpyArray) -> NumpyArray:
        farthest = training.max(initial=distances.min(), where=training < ceiling)
        low = np.float32(-farthest)
        high = np.float32(-min(training.min(), farthest))
        return np.asarray(-(low + (high - low) / np.float32(steps) * np.arange(steps, 0, -1)))

    outcomes = []
    for fold in each_fold(distances, genuine, folds, grid):
        far, tar = quotient(fold.train[:, :-1], fold.train[:, -1:])
        threshold = fold.grid[::-1][np.argmax((tar - far)[::-1])]
        correct = np.where(fold.genuine, fold.distances < threshold, fold.distances > threshold)
        outcomes.append((correct, threshold))
    return _collect(outcomes)


def validation_rate(
    distances: Distances, genuine: NumpyArray, folds: Folds, grid: NumpyArray, far: float
) -> tuple[float, float, float]:
    """Returns facenet's VAL at the threshold interpolated to a training FAR: its mean and deviation, and the
    mean FAR.
    """
    rates: tuple[list[float], list[float]] = [], []
    for fold in each_fold(distances, genuine, folds, grid):
        fars = fold.train[0, :-1] / max(fold.train[0, -1], 1)
        beyond = int(np.searchsorted(fars, far, "right"))
        span = slice(max(beyond - 1, 0), beyond + 1)
        threshold = np.interp(far, fars[span], grid[span]) if fars[-1] >= far else 0.0
        accepted = fold.distances < threshold
        for found, members in zip(rates, (fold.genuine, ~fold.genuine), strict=True):
            if count := np.count_nonzero(members):
                found.append(np.count_nonzero(accepted & members) / count)
    if not all(rates):
        raise InputError("VAL needs both genuine and impostor pairs")
    return float(np.mean(rates[0])), float(np.std(rates[0])), float(np.mean(rates[1]))


def is_too_coarse(grid: NumpyArray, distances: NumpyArray, genuine: NumpyArray) -> bool:
    """Returns whether the grid's best threshold gets clearly fewer pairs right than the best of all thresholds.

    A few pairs are lost by chance on any grid. That counts only where all distances crowd into a few steps.
    """
    cells = cells_of(grid, distances)
    mates, others = (np.bincount(cells[side], minlength=len(grid) + 1) for side in (genuine, ~genuine))
    tolerated = MOST_GRID_LOSS * len(distances)
    gains = np.cumsum(mates - others)
    on_grid = gains[:-1].max()
    if (gains + others).max() - on_grid <= tolerated:  # even if one cell's pairs were all in the right order
        return False
    order = np.argsort(distances)
    ends = np.flatnonzero(np.diff(distances[order], append=np.inf))
    lost = np.cumsum(np.where(genuine[order], 1, -1))[ends].max() - on_grid
    crowded = np.ptp(np.quantile(cells, [0.05, 0.9])) < FEWEST_STEPS
    return bool(lost > tolerated and (crowded or lost > 2 * np.sqrt(len(distances))))
