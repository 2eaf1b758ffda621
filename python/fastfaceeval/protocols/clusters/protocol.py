"""The declaration of the quality of a clustering."""

from typing import TYPE_CHECKING

import numpy as np

from ...arrays import NumpyArray
from ...engine.functions import function_of
from ...engine.options import Data, option
from ...engine.protocol import Protocol
from ...engine.run import Run
from ...errors import InputError, spell
from .agreement import Cells, figures
from .figures import ClusterFigures
from .files import ROLE, read_partitions

if TYPE_CHECKING:
    from ...result import Curve

_CURVE_POINTS = 500
_CHANCE_AGREEMENT = 0.01  # of the adjusted Rand index


class Clusters(ClusterFigures, Protocol, name="clusters"):
    """Pairwise F, BCubed F and NMI of a clustering. Each item with the cluster -1 is a cluster of its own.

    docs/clusters.md has the formats and the formulas.
    """

    example = "predicted.meta --labels truth.meta"
    column_roles = (ROLE,)

    predictions: Data = option(
        "Each item's cluster, or lines of a name and a cluster.", role="input", kw_only=False, flags=["predictions"]
    )
    labels: Data = option("Each item's identity, or lines of a name and an identity.", role="input", kw_only=False)
    unlabelled: str | None = option(
        "Items whose identity is -1 or missing are left out (skip), or are each a person of their own (distinct).",
        default=None,
        choices=("skip", "distinct"),
    )

    def measure(self, run: Run) -> None:
        with run.stage("read"):
            people, clusters, names = read_partitions(run.context, run.input("predictions"), run.input("labels"))
        run.settings["dataset"] = run.input("labels").path.stem if run.input("labels").is_file else "clusters"
        run.fingerprint(people=people, images=names)
        people, clusters = self._settle_unlabelled(run, people, clusters)
        with run.stage("metrics"):
            first_unassigned = int(clusters.max()) + 1
            cells = Cells.of(people, _each_by_itself(clusters))
            run.metrics |= cells.figures()
            _count(run, cells, int(np.count_nonzero(clusters < 0)))
            _measure_subset(run, "assigned", cells, cells.clusters < first_unassigned)
            _measure_subset(run, "grouped", cells, cells.cluster_sizes[cells.clusters] > 1)
        if run.metrics["adjusted_rand"] < _CHANCE_AGREEMENT and run.counts["clusters"] not in (1, len(people)):
            run.note("The clusters agree with the identities no better than chance. Are the rows in the same order?")
        if run.analysis(len(people)):
            with run.stage("analyse"):
                _add_intervals(run, cells)

    def _settle_unlabelled(self, run: Run, people: NumpyArray, clusters: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        if not (count := int(np.count_nonzero(people < 0))):
            return people, clusters
        if self.unlabelled is None or (self.unlabelled == "skip" and len(people) - count < 2):
            raise InputError(
                f"{run.input('labels')}: {count:,} of its {len(people):,} items have no identity, such as -1. Leave "
                f"them out, or make each a person, with {spell('unlabelled', 'skip', 'distinct')}; "
                "or if this is the clustering, swap the two"
            )
        run.counts["unlabelled"] = count
        return (
            (people[people >= 0], clusters[people >= 0])
            if self.unlabelled == "skip"
            else (_each_by_itself(people), clusters)
        )


def _each_by_itself(labels: NumpyArray) -> NumpyArray:
    """Gives each -1 a new label, after all the others."""
    alone = np.flatnonzero(labels < 0)
    labels = labels.copy()
    labels[alone] = labels.max() + 1 + np.arange(len(alone))
    return labels


def _count(run: Run, cells: Cells, unassigned: int) -> None:
    identities, clusters = (np.sort(one[one > 0])[::-1] for one in (cells.identity_sizes, cells.cluster_sizes))
    items = int(cells.sizes.sum())
    run.counts |= {"items": items, "identities": len(identities), "clusters": len(clusters), "unassigned": unassigned}
    run.curves |= {"sizes": _by_rank(clusters), "identity_sizes": _by_rank(identities)}
    if unassigned:
        run.note(f"{unassigned:,} items are unassigned, and each counts as a cluster of its own.")


def _by_rank(sizes: NumpyArray) -> "Curve":
    ranks = np.unique(np.geomspace(1, len(sizes), _CURVE_POINTS).round().astype(np.int64))
    return {"rank": ranks, "size": sizes[ranks - 1].astype(np.int64)}


def _measure_subset(run: Run, name: str, cells: Cells, kept: NumpyArray) -> None:
    """Some papers leave items out, which flatters them."""
    if kept.any() and not kept.all():
        rest = cells.take(kept)
        run.metrics |= {f"{name}_{figure}": value for figure, value in rest.figures().items()}
        run.metrics[f"{name}_share"] = float(rest.sizes.sum() / cells.sizes.sum())


def _add_intervals(run: Run, cells: Cells) -> None:
    """Each identity is drawn with what it adds to the sums, while the clusters stay as they are."""
    from ...engine.intervals import BY_SUBJECT, add_intervals
    from ...metrics.bootstrap import Tally, resample

    terms = cells.terms()
    people, owners = np.unique(cells.people, return_inverse=True)
    amounts = np.concatenate([np.bincount(owners, values) for values in terms.values()])
    units = np.tile(people, len(terms))
    tally = Tally(units, units, np.repeat(np.arange(len(terms)), len(people)), len(terms), amounts)
    draws = resample(run.context, tally, lambda sums: figures(dict(zip(terms, sums.T, strict=True))))
    add_intervals(run, BY_SUBJECT, {name: draws[name] for name in run.declaration.catalogue.headline(draws)}, people)


evaluate_clusters = function_of(Clusters, "evaluate_clusters")
