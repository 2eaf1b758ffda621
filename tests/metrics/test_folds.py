import numpy as np
import pytest

from fastfaceeval.metrics.folds import ACCURACY_GRID, VAL_GRID, cells_of


@pytest.mark.parametrize(
    "grid",
    [ACCURACY_GRID, VAL_GRID, [0.5], [1, 1], [0, 1, 1, 1, 3], [-2, 0.1, 0.11, np.inf], np.geomspace(1e-3, 4, 50)],
)
def test_a_guessed_cell_is_the_one_that_a_search_finds(grid):
    grid = np.array(grid, float)
    near = [np.nextafter(grid, side) for side in (-np.inf, np.inf)]
    values = np.concatenate([grid, *near, np.random.default_rng(0).normal(2, 3, 500), [np.inf, -np.inf, 1e300, np.nan]])
    np.testing.assert_array_equal(cells_of(grid, values), np.searchsorted(grid, values, "right"))
