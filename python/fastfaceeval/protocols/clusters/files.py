"""Each item's identity and cluster, as numbers in one order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...errors import InputError, spell
from ...io.cells import is_whole
from ...io.columns import Input
from ...io.containers import is_container, read_container
from ...io.fields import Fields
from ...io.identities import Identities, number_people
from ...io.label_lists import TITLES, LabelList, read_labels
from ...io.sheets import sample_sheet
from ...io.table import Table

ROLE = "cluster"
_TITLES = ("cluster", "clusters", "clusterid", "clusterlabel", "pred", "preds", "prediction", "predicted", "predlabel")
_EVERY_TITLE = (*TITLES, *_TITLES)
_MOST_SPARSE = 2  # numbers for each item; sparser labels are numbered afresh


class Partitions(NamedTuple):
    """Both have -1 for an item without a label."""

    people: NumpyArray
    clusters: NumpyArray
    names: list[str] | None


def read_partitions(context: Context, predicted: Input, truth: Input) -> Partitions:
    labelled = _read(context, truth)
    column, has_others = _cluster_column(predicted)
    if column is not None:  # the shared reader knows only labels
        predicted = replace(predicted, wanted=predicted.wanted | {"label": column})
    found = _read(context, predicted)
    if len(found.labels) != len(labelled.labels):
        raise InputError(
            f"{predicted}: it has {len(found.labels):,} items, but {truth} has {len(labelled.labels):,}. "
            "Give an item that is in no cluster the label -1"
        )
    if len(found.labels) < 2:
        raise InputError(f"{predicted}: a clustering needs at least two items")
    rows: NumpyArray | slice = slice(None)
    if found.names is not None and labelled.names is not None:
        rows = found.rows_of(labelled.names)
        if np.bincount(rows).max() > 1:
            raise InputError(f"{truth}: it lists {found.names[int(np.bincount(rows).argmax())]!r} twice")
    if column is None and has_others and np.array_equal(found.labels[rows], labelled.labels):
        option = spell("columns", f"{ROLE}=NAME")
        raise InputError(f"{predicted}: its labels are the true identities. Name its clusters with {option}")
    return Partitions(_numbered(labelled), _numbered(found)[rows], labelled.names)


def _numbered(listed: LabelList) -> NumpyArray:
    """Returns numbers that are few enough to count in an array."""
    labels = listed.labels
    if labels.dtype.kind not in "iu":
        return number_people([Identities(str(listed.source), labels)])[0]
    if labels.min() >= -1 and labels.max() < min(_MOST_SPARSE * len(labels), 2**30):
        return labels.astype(np.int32)
    return np.where(labels == -1, -1, np.unique(labels, return_inverse=True)[1]).astype(np.int32)


def _cluster_column(source: Input) -> tuple[str | None, bool]:
    """Returns the column or array that is named or titled as the clusters, and whether there are several."""
    if not source.is_file:
        return None, False
    if is_container(source.path):
        columns = Fields.chooser_of(source, read_container(source.path, _EVERY_TITLE), ROLE)
    else:
        columns = sample_sheet(source, _EVERY_TITLE).chooser(ROLE)
    has_others = len(columns.free) > 1
    at = columns.titled(ROLE, _TITLES)
    return None if at is None else columns.name_of(at), has_others


def _read(context: Context, source: Input) -> LabelList:
    if source.is_file and not is_container(source.path):
        sheet = sample_sheet(source, _EVERY_TITLE)
        if sheet.rows and sheet.width == 1 and all(map(is_whole, sheet.samples[0])):
            return LabelList(source, None, Table.of(sheet, {0: ("label", "integer")}).read(context)["label"])
    return read_labels(source, None)
