"""The metrics, table and plot of a clustering."""

from collections.abc import Sequence

from ...engine.declaration import Declaration
from ...engine.metric import Metric
from ...engine.plots import Axis, Line, Panel, Plot
from ...engine.tables import Block, Table, percent
from ...result import Result

_HEADLINE = (
    Metric("pairwise_f", "Pairwise F", better="higher", headline=True),
    Metric("bcubed_f", "BCubed F", better="higher", headline=True),
    Metric("nmi", "NMI", better="higher", headline=True),
)
_OF_ALL_ITEMS = (
    *_HEADLINE,
    Metric("pairwise_precision", "Pairwise precision", better="higher"),
    Metric("pairwise_recall", "Pairwise recall", better="higher"),
    Metric("bcubed_precision", "BCubed precision", better="higher"),
    Metric("bcubed_recall", "BCubed recall", better="higher"),
    Metric("geometric_nmi", "NMI over the geometric mean of the entropies", better="higher"),
    Metric("adjusted_rand", "Adjusted Rand index", "number", "higher"),
)
SUBSETS = {"assigned": "without the unassigned", "grouped": "without clusters of one"}


def _sizes(results: Sequence[Result], labels: Sequence[str]) -> list[Panel]:
    truth = results[0].curves["identity_sizes"]
    lines = [
        Line(one.curves["sizes"]["rank"], one.curves["sizes"]["size"], labels[at], at) for at, one in enumerate(results)
    ]
    lines.append(Line(truth["rank"], truth["size"], "true identities", len(lines), dashed=True))
    return [Panel(Axis("Clusters, largest first", "log"), Axis("Items", "log"), lines, "upper right")]


class ClusterFigures(Declaration):
    metrics = (
        *_OF_ALL_ITEMS,
        *(
            Metric(f"{subset}_{one.name}", f"{one.title}, {words}", one.unit, one.better)
            for subset, words in SUBSETS.items()
            for one in _OF_ALL_ITEMS
        ),
        *(Metric(f"{subset}_share", f"Share of the items, {words}") for subset, words in SUBSETS.items()),
    )
    plots = (Plot("sizes", "The sizes of the clusters, beside those of the identities", panels=_sizes),)
    terms = {  # noqa: RUF012
        "Pairwise": "over all pairs of items, so that large identities count most",
        "BCubed": "the mean over items of how pure and how whole each one's cluster is",
        "NMI": "the mutual information of clusters and identities, over the mean of their entropies",
    }

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        metrics = result.metrics
        counts = result.counts
        columns = {"": "all items"} | {
            f"{name}_": words for name, words in SUBSETS.items() if f"{name}_share" in metrics
        }
        rows = [["%", *columns.values()], ["items", *(percent(metrics.get(f"{start}share", 1)) for start in columns)]]
        shown = [f"{kind}_{figure}" for kind in ("pairwise", "bcubed") for figure in ("precision", "recall", "f")]
        for metric in map(cls.catalogue.__getitem__, [*shown, "nmi"]):
            rows.append([metric.title, *(metric.show(metrics[start + metric.name]) for start in columns)])
        title = f"{counts['items']:,} items of {counts['identities']:,} identities in {counts['clusters']:,} clusters"
        return [Table(title, rows)]
