"""The metrics, table and plots of BLUFR."""

from ...engine.declaration import Declaration
from ...engine.metric import Metric
from ...engine.plots import Plot
from ...engine.tables import Block, Table, percent, rate_heads
from ...metrics.rates import rate_name
from ...result import Result

# Each figure's words, the rate that it is taken at, and what it is a share of.
FIGURES = {"vr": ("VR", "far", "genuine"), "dir": ("DIR", "fpir", "mated_probes")}


def _metrics(figure: str, words: str, rate: str, trials: str) -> tuple[Metric, ...]:
    name = f"{figure}_at_{rate}_{{{rate}:rate}}"
    title = f"{words} at {rate.upper()} {{{rate}}}"
    return (
        Metric(f"published_{name}", f"{title}, mean less deviation", better="higher", headline=True, trials=(trials,)),
        Metric(f"mean_{name}", f"{title}, mean of the trials", better="higher"),
        Metric(f"std_{name}", f"{title}, standard deviation of the trials"),
    )


class BlufrFigures(Declaration):
    metrics = tuple(metric for figure, facts in FIGURES.items() for metric in _metrics(figure, *facts))
    plots = (
        Plot("vr", "Verification", "far", "published", "FAR", "VR, mean less deviation", log_x=True),
        Plot("dir", "Open-set search at rank 1", "fpir", "published", "FPIR", "DIR, mean less deviation", log_x=True),
        Plot("dir_by_rank", "Open-set search at FPIR 1e-2", "rank", "published", "Rank", "DIR", log_x=True),
    )
    terms = {  # noqa: RUF012
        "VR": "the share of the genuine pairs that are accepted",
        "FAR": "the share of the impostor pairs that are accepted",
        "DIR": "the share of the searches for known people whose mate is first and accepted",
        "FPIR": "the share of the searches for strangers that return a match",
        "published": "the mean of the trials less their standard deviation",
    }
    defining_settings = ("missing",)
    scores_from_kernels = True

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        blocks: list[Block] = []
        for figure, (words, kind, _) in FIGURES.items():
            rates = result.settings[kind]
            rows = [[kind.upper(), *rate_heads(result, kind, rates)]]
            for start, title in (("published", f"{words} %, published"), ("mean", "  mean"), ("std", "  deviation")):
                names = (f"{start}_{figure}_at_{kind}_{rate_name(rate)}" for rate in rates)
                rows.append([title, *(percent(result.metrics[name]) for name in names)])
            blocks.append(Table("" if blocks else f"{result.counts['trials']} trials", rows))
        return blocks
