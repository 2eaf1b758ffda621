"""Results of the search protocols as text."""

from ..engine.common import RANKS
from ..metrics.rates import allowed_errors, rate_name
from ..result import Result
from .decisions import threshold_blocks
from .tables import percent, printable, rate_heads, table, threshold_text

MOST_PAIRS_SHOWN = 20


def search_blocks(result: Result) -> list[str]:
    return {"all_pairs": _all_pairs, "identify": _identify, "megaface": _megaface}[result.protocol](result)


def _all_pairs(result: Result) -> list[str]:
    blocks = threshold_blocks(result)
    for kind, title in (("impostor", "Most alike impostor pairs"), ("genuine", "Least alike genuine pairs")):
        pairs = result.worst[kind][:MOST_PAIRS_SHOWN]
        lines = [printable(f"{pair['score']:9.6f}   {pair['first']}   {pair['second']}") for pair in pairs]
        blocks += ["\n".join([title, *lines])] * bool(lines)
    return blocks


def _identify(result: Result) -> list[str]:
    metrics = result.metrics
    counts = result.counts
    fpirs = result.settings["fpir"]
    names = {key: key.replace("_", " ") for key in metrics if key.startswith("rank_")}
    names |= {key: title for key, title in (("published_map", "mAP, published rule"), ("map", "mAP")) if key in metrics}
    title = (
        f"{counts['probes']:,} probes ({counts['mated_probes']:,} with a mate) against {counts['gallery']:,} images of "
        f"{counts['identities']:,} people and {counts.get('distractors', 0):,} distractors; "
        f"ranked by {result.settings['rank_by']}"
    )
    blocks = [table(title, [["", *names.values()], ["%", *(percent(metrics[key]) for key in names)]])]
    if "tpir" in result.curves:
        tpirs, thresholds = (
            [metrics[f"{name}_at_fpir_{rate_name(rate)}"] for rate in fpirs] for name in ("tpir", "threshold")
        )
        unit = "distance" if result.settings.get("distance") else "cosine"
        rows = [
            ["TPIR %", *map(percent, tpirs)],
            [f"threshold ({unit})", *(threshold_text(result, one) for one in thresholds)],
        ]
        blocks.append(table("", [["FPIR", *rate_heads(result, "fpir", fpirs)], *rows]))
    return blocks


def _megaface(result: Result) -> list[str]:
    fars = result.settings["far"]
    counts = result.counts
    rows = [["Distractors", *(f"rank {rank}" for rank in RANKS), *(f"TAR at {rate_name(far)}" for far in fars)]]
    for size in result.settings["sizes"]:
        rows.append([f"{size:,}", *(percent(result.metrics[f"rank_{rank}_among_{size}"]) for rank in RANKS)])
        for far in fars:
            resolved = allowed_errors(far, counts["probes"] * counts[f"distractors_{size}"]) > 0
            rows[-1].append(percent(result.metrics[f"tar_at_far_{rate_name(far)}_among_{size}"]) + "*" * (not resolved))
    return [table(f"Identification of {2 * counts['genuine']:,} trials, %", rows)]
