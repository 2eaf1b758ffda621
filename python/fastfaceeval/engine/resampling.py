"""Figures with intervals over people, for protocols whose trials each belong to one person."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..arrays import NumpyArray
from ..errors import DeclarationError
from ..io.identities import Identities, number_people
from ..metrics.bootstrap import Figures, Tally, mean_draws, resample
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
        units = _units(people)
        draws = mean_draws(run.context, units, units, list(columns.values()))
        add_intervals(run, BY_SUBJECT, dict(zip(columns, draws, strict=True)), units)


def measure_weighted(run: Run, people: People, figures: Callable[[NumpyArray], Mapping[str, float]]) -> None:
    """Measures any figures that a function makes of a weight for each trial. Intervals call it 1,000 times more."""
    run.metrics |= figures(np.ones(len(people)))
    if not run.analysis(len(people)):
        return
    units = _units(people)
    distinct, owners = np.unique(units, return_inverse=True)

    def of_each_draw(weights: NumpyArray) -> Figures:
        found = [figures(one[owners]) for one in weights]
        return {name: np.array([one[name] for one in found], float) for name in found[0]}

    tally = Tally(distinct, distinct, np.arange(len(distinct)), len(distinct))
    add_intervals(run, BY_SUBJECT, resample(run.context, tally, of_each_draw), units)


def _units(people: People) -> NumpyArray:
    """Numbers the people. A trial of nobody is drawn by itself."""
    (numbers,) = number_people([Identities("the people", np.asarray(people))])
    return np.where(numbers < 0, -1 - np.arange(len(numbers)), numbers)
