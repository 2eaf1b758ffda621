"""From the shards' arrays to the ranked lists and the figures."""

import numpy as np

from ...arrays import NumpyArray
from ...engine.parts import Arrays
from ...engine.resampling import measure_means
from ...engine.run import Run
from ...engine.tables import records_of
from ...result import Curve, ListedError
from .search import MOST_COMPARED_WHOLE, MOST_PAIRS_LISTED, highest_first

_SHOWN = 50
_PLOTTED = 300
# For each list on the page: its curve, and the column that each of an entry's keys comes from.
_PAGE_LISTS = {
    "suspect": (
        "suspect_images",
        {"first": "image", "second": "typical_image", "identity": "labelled_as", "other": "likelier_identity"},
    ),
    "duplicate": (
        "duplicate_identities",
        {"first": "example", "second": "same_as_example", "identity": "identity", "other": "same_as"},
    ),
    "copy": ("near_duplicates", {"first": "image", "second": "copy_of"}),
    "overlap": ("overlap", {"first": "example", "identity": "identity", "other": "in_other_set"}),
}


def _joined(parts: list[Arrays], key: str) -> NumpyArray:
    return np.concatenate([part[key] for part in parts])


def _list_of(parts: list[Arrays], kind: str, order: NumpyArray | slice) -> Curve:
    return {key.partition(".")[2]: _joined(parts, key)[order] for key in parts[0] if key.startswith(f"{kind}.")}


def _ranked_pairs(run: Run, parts: list[Arrays], kind: str, name: str) -> NumpyArray:
    """Makes a list of pairs, and returns the later member of each."""
    earlier, later = _joined(parts, f"{kind}_places").T
    order = highest_first(earlier, later, _joined(parts, f"{kind}.score"))
    run.curves[name] = _list_of(parts, kind, order)
    if len(order) == MOST_PAIRS_LISTED:
        run.note(f"The list of {name.replace('_', ' ')} has only the {MOST_PAIRS_LISTED:,} most alike pairs.")
    return np.asarray(later[order])


def _by_rank(scores: NumpyArray) -> Curve:
    ranks = np.unique(np.rint(np.geomspace(1, len(scores), _PLOTTED)).astype(np.int64))
    return {"rank": ranks, "score": scores[ranks - 1]}


def finish(run: Run, parts: list[Arrays]) -> None:
    settings = run.settings
    thresholds = ("threshold", "image_threshold", "copy_threshold", "overlap_threshold")
    run.metrics |= {name: settings[name] for name in thresholds if settings.get(name) is not None}
    _measure_images(run, parts)
    _measure_identities(run, parts)
    run.metrics["near_duplicates"] = len(np.unique(_ranked_pairs(run, parts, "copy", "near_duplicates")))
    if run.counts["images"] > MOST_COMPARED_WHOLE:
        run.note(
            "Near-duplicates were sought within each identity, between duplicate identities, and for suspect images."
        )
    if "overlap.score" in parts[0]:
        run.curves["overlap"] = _list_of(parts, "overlap", np.argsort(-_joined(parts, "overlap.score"), kind="stable"))
        run.metrics["overlapping_identities"] = len(run.curves["overlap"]["score"])
    for kind, (name, columns) in _PAGE_LISTS.items():
        top = records_of({title: column[:_SHOWN] for title, column in run.curves.get(name, {}).items()})
        run.worst[kind] = [_entry(row, columns) for row in top]


def _entry(row: dict[str, object], columns: dict[str, str]) -> ListedError:
    return {key: row[column] for key, column in {"score": "score", **columns}.items()}  # type: ignore[return-value]


def _measure_images(run: Run, parts: list[Arrays]) -> None:
    apart, with_itself, sizes = (parts[0][key] for key in ("apart", "with_itself", "sizes"))
    threshold = np.float64(run.settings["image_threshold"])
    checked = ~np.isnan(apart)
    run.curves["suspect_images"] = _list_of(parts, "suspect", slice(None))
    run.counts |= {"checked_images": int(checked.sum()), "identities_of_one_image": int((sizes == 1).sum())}
    if not checked.any():
        run.note("Every identity has one image, so no image could be checked against its label.")
        return
    run.metrics["suspect_images"] = len(run.curves["suspect_images"]["score"])
    run.metrics["published_outliers"] = int(np.count_nonzero(with_itself.astype(np.float64) < threshold))
    if alone := run.counts["identities_of_one_image"]:
        run.note(f"{alone:,} identities have one image, which cannot be checked against its label.")
    owners = np.repeat(np.arange(len(sizes)), sizes)
    measure_means(run, owners[checked], {"suspect_share": apart[checked].astype(np.float64) < threshold})
    run.curves["image_fit"] = _by_rank(np.sort(apart[checked]))


def _measure_identities(run: Run, parts: list[Arrays]) -> None:
    """Vec2Face counts an identity as unique unless an earlier one scores above the threshold."""
    count = run.counts["identities"]
    scores = np.full(count, -np.inf)
    scores[_joined(parts, "twin_people")] = _joined(parts, "twin_scores")
    _ranked_pairs(run, parts, "duplicate", "duplicate_identities")
    is_duplicate = scores >= run.settings["threshold"]
    run.metrics["duplicate_identities"] = int(is_duplicate.sum())
    run.metrics["unique_identities"] = int(np.count_nonzero(scores <= run.settings["threshold"]))
    measure_means(run, np.arange(count), {"duplicate_share": is_duplicate})
    if count > 1:
        run.curves["identity_likeness"] = _by_rank(np.sort(scores[1:])[::-1])
