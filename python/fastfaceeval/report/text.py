"""Results as text for a terminal."""

import re
from collections.abc import Sequence

from ..engine.common import FPIRS, RANKS
from ..metrics.rates import rate_name
from ..protocols.ijb.search import CLOSED_SET_FARS, GALLERIES
from ..result import Result
from .decisions import accuracy_block, protocols_table, score_blocks, threshold_blocks
from .names import UNRESOLVED_NOTE, label, pooling_options
from .search import search_blocks
from .summary import comparison_table, group_tables, headline_table, verdicts
from .tables import percent, printable, rate_heads, table, threshold_text


def render(results: Sequence[Result]) -> str:
    if results[0].protocol == "compare":
        blocks = [block for one in results for block in (table(*comparison_table(one)), "\n".join(verdicts(one)))]
    elif len(results) == 1:
        blocks = _single(results[0])
    elif results[0].protocol == "ijb":
        blocks = _ablation(results)
    else:
        blocks = [protocols_table(results), *(block for one in results for block in threshold_blocks(one, label(one)))]
    blocks += [table(*one) for result in results for one in group_tables(result)]
    if len(results) == 1 and results[0].intervals:
        blocks.append(table(*headline_table(results)))
    if "model" in results[0].settings:
        from .inference import model_line

        blocks.append(model_line(results[0]))
    if choices := list(dict.fromkeys(line for result in results for line in column_lines(result))):
        blocks.append("\n".join(choices))
    notes = list(dict.fromkeys(printable(note) for result in results for note in result.notes))
    if any(re.search(r"\d\*", block) for block in blocks):
        notes.insert(0, UNRESOLVED_NOTE)
    return "\n\n".join(blocks + ["\n".join(notes)] * bool(notes))


def column_lines(result: Result) -> list[str]:
    """Says which column or array was taken for each role, where its title did not."""
    return [
        printable(f"In {one.get('path') or option}: " + "; ".join(f"{role} from {at}" for role, at in taken.items()))
        for source in result.compared or [result]
        for option, one in source.inputs.items()
        if (taken := one.get("columns"))
    ]


def _at(result: Result, prefix: str, rates: Sequence[float]) -> list[float]:
    return [result.metrics[f"{prefix}_{rate_name(rate)}"] for rate in rates]


def _ranks(result: Result, prefix: str = "") -> list[str]:
    return [percent(result.metrics[f"{prefix}rank_{rank}"]) for rank in RANKS]


def _single(result: Result) -> list[str]:
    blocks = [f"{label(result)} ({result.settings['device']}, {sum(result.timings.values()):.2f} s)"]
    if result.protocol != "scores" and (failures := result.counts.get("failures_to_acquire")):
        blocks[0] += f"\nFailures to acquire: {failures:,} images"
    if result.protocol == "wider":
        from .detection import detection_blocks

        blocks += detection_blocks(result)
    if result.protocol in ("embed", "check"):
        from .inference import candidate_blocks, embed_line

        blocks += [embed_line(result)] if result.protocol == "embed" else candidate_blocks(result)
    if "accuracy" in result.metrics:
        blocks.append(accuracy_block(result))
    if "genuine" in result.counts:
        blocks.append(_verification(result))
    if result.protocol == "scores":
        blocks += score_blocks(result)
    elif result.protocol == "pairs":
        blocks += threshold_blocks(result)
    elif result.protocol in ("all_pairs", "identify", "megaface"):
        blocks += search_blocks(result)
    elif "rank_1" in result.metrics:
        blocks += _identification(result)
    return blocks


def _verification(result: Result) -> str:
    fars = result.settings["far"]
    counts = result.counts
    unit = "distance" if result.settings.get("distance") else "score" if "distance" in result.settings else "cosine"
    rows = [["FAR", *rate_heads(result, "far", fars)]]
    if result.protocol == "ijb":
        rows.append(["TAR %, published rule", *map(percent, _at(result, "published_tar_at_far", fars))])
    rows.append(["TAR %, FAR not exceeded", *map(percent, _at(result, "tar_at_far", fars))])
    rows.append(
        [f"  threshold ({unit})", *(threshold_text(result, one) for one in _at(result, "threshold_at_far", fars))]
    )
    for title, name, style in (
        ("achieved FAR", "achieved_far", ".2e"),
        ("false accepts", "false_accepts", ","),
        ("false rejects", "false_rejects", ","),
    ):
        rows.append([f"  {title}", *(format(value, style) for value in _at(result, f"{name}_at_far", fars))])
    text = table(f"1:1 verification of {counts['genuine']:,} genuine and {counts['impostor']:,} impostor pairs", rows)
    if "auc" not in result.metrics:
        return text
    return f"{text}\nAUC {result.metrics['auc']:.6f}   EER {100 * result.metrics['eer']:.3f} %"


def _identification(result: Result) -> list[str]:
    counts = result.counts
    rank_heads = [f"rank {rank}" for rank in RANKS]
    scopes = [("both galleries", ""), *((f"  {name.replace('_', ' ')}", f"{name}_") for name in GALLERIES)]
    fpirs = result.settings.get("fpir", FPIRS)
    rates = [["FPIR", *rate_heads(result, "fpir", fpirs)]]
    for rule, name in (("published rule", "published_tpir"), ("FPIR not exceeded", "tpir")):
        for title, prefix in scopes:
            values = _at(result, f"{prefix}{name}_at_fpir", fpirs)
            rates.append([title if prefix else f"TPIR %, {rule}", *map(percent, values)])
    closed = _ranks(result, "closed_set_") + list(map(percent, _at(result, "closed_set_pr_at_far", CLOSED_SET_FARS)))
    return [
        table(
            f"1:N open set: {counts['probes']:,} probes against galleries of {counts['gallery_1']:,} "
            f"and {counts['gallery_2']:,}",
            [["Found %", *rank_heads], *([title, *_ranks(result, prefix)] for title, prefix in scopes)],
        ),
        table("", rates),
        table(
            "1:N closed set: the galleries merged",
            [["Found %", *rank_heads, *(f"pr at {rate_name(far)}" for far in CLOSED_SET_FARS)], ["merged", *closed]],
        ),
    ]


def _ablation(results: Sequence[Result]) -> list[str]:
    first = results[0]
    blocks = []
    dataset = first.settings["dataset"]
    if "auc" in first.metrics:
        fars = first.settings["far"]
        rows = [["FAR", *rate_heads(first, "far", fars), "AUC"]]
        for result in results:
            tars = map(percent, _at(result, "published_tar_at_far", fars))
            rows.append([pooling_options(result), *tars, f"{result.metrics['auc']:.6f}"])
        blocks.append(table(f"{dataset} 1:1 verification: TAR %, published rule", rows))
    if "rank_1" in first.metrics:
        fpirs = first.settings.get("fpir", FPIRS)
        rows = [
            ["", *(f"rank {rank}" for rank in RANKS), *(f"FPIR {head}" for head in rate_heads(first, "fpir", fpirs))]
        ]
        for result in results:
            tpirs = map(percent, _at(result, "published_tpir_at_fpir", fpirs))
            rows.append([pooling_options(result), *_ranks(result), *tpirs])
        blocks.append(table(f"{dataset} 1:N open set: found % and TPIR %, published rule", rows))
    return blocks
