"""How often the 95 % intervals hold the true rate."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from populations import coverage


@pytest.mark.parametrize(
    ("people", "genuine", "impostor", "far", "known"),
    [
        (4000, 3000, 3000, 1e-2, True),
        (4000, 3000, 3000, 1e-3, True),
        (200, 2000, 20_000, 1e-3, True),
        (40, 1000, 780, 1e-1, True),
        (10**6, 3000, 3000, 1e-2, False),
    ],
)
def test_coverage(record_property, people, genuine, impostor, far, known):
    shares = coverage(people, genuine, impostor, far, known, runs=300)
    record_property(
        f"{people} people, {genuine} + {impostor} pairs, FAR {far}",
        {name: round(share, 3) for name, share in shares.items()},
    )
    assert min(shares.values()) > 0.85
