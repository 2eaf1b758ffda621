"""How far two partitions agree, from the occupied cells of their table. docs/clusters.md has the formulas."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray
from ...metrics.bootstrap import Figures


class Cells(NamedTuple):
    """Cell i has `sizes[i]` items of the identity `people[i]` in the cluster `clusters[i]`."""

    people: NumpyArray
    clusters: NumpyArray
    sizes: NumpyArray

    @classmethod
    def of(cls, people: NumpyArray, clusters: NumpyArray) -> "Cells":
        """Takes a number for each item's identity and cluster, from 0 and below 2**31."""
        keys = people.astype(np.int64)
        keys <<= 32
        keys |= clusters
        keys.sort()
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        return cls(keys[starts] >> 32, keys[starts] & 0xFFFFFFFF, np.diff(starts, append=len(keys)))

    def take(self, kept: NumpyArray) -> "Cells":
        return Cells(*(column[kept] for column in self))

    @property
    def identity_sizes(self) -> NumpyArray:
        return np.bincount(self.people, self.sizes)

    @property
    def cluster_sizes(self) -> NumpyArray:
        return np.bincount(self.clusters, self.sizes)

    def terms(self) -> dict[str, NumpyArray]:
        """Returns what each cell adds to the sums that `figures` takes. Pairs count in both orders."""
        sizes = self.sizes.astype(np.float64)
        total = sizes.sum()
        identity = self.identity_sizes[self.people]
        cluster = self.cluster_sizes[self.clusters]
        return {
            "items": sizes,
            "right_pairs": sizes * (sizes - 1),
            "true_pairs": sizes * (identity - 1),
            "found_pairs": sizes * (cluster - 1),
            "precision": sizes**2 / cluster,
            "recall": sizes**2 / identity,
            "information": sizes * np.log(total * sizes / (identity * cluster)),
            "identity_entropy": sizes * np.log(total / identity),
            "cluster_entropy": sizes * np.log(total / cluster),
        }

    def figures(self) -> dict[str, float]:
        sums = {name: np.array([values.sum()]) for name, values in self.terms().items()}
        return {name: float(values[0]) for name, values in figures(sums).items()}


def figures(sums: Mapping[str, NumpyArray]) -> Figures:
    """A figure is NaN where it would divide by no pairs."""
    items, right, true, found = (sums[name] for name in ("items", "right_pairs", "true_pairs", "found_pairs"))
    entropies = sums["identity_entropy"], sums["cluster_entropy"]
    is_trivial = entropies[0] + entropies[1] == 0  # one identity in one cluster
    information = np.maximum(sums["information"], 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        precision = sums["precision"] / items
        recall = sums["recall"] / items
        by_chance = true * found / (items * (items - 1))
        geometric = np.where(information > 0, information / np.sqrt(entropies[0] * entropies[1]), 0)
        return {
            "pairwise_precision": right / found,
            "pairwise_recall": right / true,
            "pairwise_f": 2 * right / (true + found),
            "bcubed_precision": precision,
            "bcubed_recall": recall,
            "bcubed_f": 2 * precision * recall / (precision + recall),
            "nmi": np.where(is_trivial, 1, 2 * information / (entropies[0] + entropies[1])),
            "geometric_nmi": np.where(is_trivial, 1, geometric),
            "adjusted_rand": np.where(
                (right == true) & (right == found), 1, (right - by_chance) / ((true + found) / 2 - by_chance)
            ),
        }
