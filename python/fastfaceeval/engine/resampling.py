"""Figures with intervals over people, for protocols whose trials each belong to one person."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..arrays import NumpyArray
from ..errors import DeclarationError
from ..io.identities import Identities, number_people
from ..io.labels import as_labels
from ..metrics.bootstrap import Figures, Tally, mean_draws, resample
from .fingerprints import UNITS
from .intervals import BY_SUBJECT, add_intervals
from .run import Run

People = NumpyArray | Sequence[str] | Sequence[int]


def measure_means(run: Run, people: People, values: Mapping[str, NumpyArray]) -> None:
    """Makes each array's mean a figure of that name. `people` labels each trial's person, who is drawn whole."""
    columns = {name: np.asarray(column) for name, column in values.items()}
    if uneven := [name for name, column in columns.items() if column.shape != (len(people),)]:
        raise DeclarationError(f"{uneven[0]} needs a value for each of the {len(people)} trials that have a person")
    run.metrics |= {name: float(column.mean(dtype=np.float64)) for name, column in columns.items()}
    if run.analysis(len(people)):
        units = _units(run, people, next(iter(columns)))
        # The sums are in float32, which a large mean would use up.
        centred = [column - run.metrics[name] for name, column in columns.items()]
        add_intervals(
            run, BY_SUBJECT, dict(zip(columns, mean_draws(run.context, units, units, centred), strict=True)), units
        )


def measure_weighted(run: Run, people: People, figures: Callable[[NumpyArray], Mapping[str, float]]) -> None:
    """Measures any figures that a function makes of a weight for each trial. Intervals call it 1,000 times more.

    The weights are whole numbers, and many are 0. A draw in which a figure is NaN or absent does not count for it.
    """
    observed = figures(np.ones(len(people)))
    run.metrics |= observed
    if not observed or not run.analysis(len(people)):
        return
    units = _units(run, people, next(iter(observed)))
    distinct, owners = np.unique(units, return_inverse=True)

    def of_one_draw(weights: NumpyArray) -> Mapping[str, float]:
        try:
            return figures(weights[owners])
        except ZeroDivisionError:  # the draw has left a class empty
            return {}

    def of_each_draw(weights: NumpyArray) -> Figures:
        found = list(map(of_one_draw, weights))
        return {name: np.array([one.get(name, np.nan) for one in found], float) for name in observed}

    tally = Tally(distinct, distinct, np.arange(len(distinct)), len(distinct))
    add_intervals(run, BY_SUBJECT, resample(run.context, tally, of_each_draw), units)


def _units(run: Run, people: People, figure: str) -> NumpyArray:
    """Numbers the people, and records them under one of their figures. A trial of nobody is drawn by itself."""
    (numbers,) = number_people([Identities("the people", as_labels(people, "the people"))])
    units = np.where(numbers < 0, -1 - np.arange(len(numbers)), numbers)
    run.fingerprint(**{f"{UNITS}of_{figure}": units})
    return units
