"""Each item's identity and cluster, as numbers in one order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...errors import InputError, spell
from ...io.cells import is_whole
from ...io.columns import Input
from ...io.containers import is_container
from ...io.files import identity_of
from ...io.identities import Identities, number_people
from ...io.label_lists import TITLES, LabelList, read_labels
from ...io.labels import as_labels, as_text
from ...io.sheets import sample_sheet
from ...io.table import Table

ROLE = "cluster"
_TITLES = ("cluster", "clusters", "clusterid", "clusterlabel", "pred", "preds", "prediction", "predicted", "predlabel")


class Partitions(NamedTuple):
    """Both have -1 for an item without a label."""

    people: NumpyArray
    clusters: NumpyArray
    names: list[str] | None


def read_partitions(context: Context, predicted: Input, truth: Input) -> Partitions:
    labelled = _read(context, truth, is_clustering=False)
    found = _read(context, predicted, is_clustering=True)
    is_one_file = truth.is_file and predicted.is_file and identity_of(truth.path) == identity_of(predicted.path)
    if is_one_file and "label" not in found.source.wanted and found.source.taken != {}:
        raise InputError(f"{predicted}: say which column holds the clusters, with {spell('columns', 'cluster=NAME')}")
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
    return Partitions(_numbered(labelled), _numbered(found)[rows], labelled.names)


def _numbered(listed: LabelList) -> NumpyArray:
    """Returns numbers that stay below the count of the items."""
    labels = listed.labels
    if labels.dtype.kind not in "iu":
        return number_people([Identities(str(listed.source), labels)])[0]
    if labels.min() >= -1 and labels.max() < len(labels):
        return labels.astype(np.int32)
    return np.where(labels == -1, -1, np.unique(labels, return_inverse=True)[1]).astype(np.int32)


def _read(context: Context, source: Input, is_clustering: bool) -> LabelList:
    if not source.is_file:
        values = source.value
        if isinstance(values, Mapping) or (hasattr(values, "items") and values.index.dtype.kind not in "iu"):
            names, labels = zip(*values.items(), strict=True) if len(values) else ((), ())
            return LabelList(source, list(map(as_text, names)), as_labels(list(labels), source))
        return LabelList(source, None, as_labels(values, source))
    column = source.wanted.get(ROLE) if is_clustering else None
    if not is_container(source.path):
        sheet = sample_sheet(source, (*TITLES, *_TITLES))
        if sheet.rows and sheet.width == 1 and all(map(is_whole, sheet.samples[0])) and not source.wanted:
            return LabelList(source, None, Table.of(sheet, {0: ("label", "integer")}).read(context)["label"])
        if is_clustering and column is None:
            columns = sheet.chooser(ROLE)
            column = None if (at := columns.titled(ROLE, _TITLES)) is None else columns.name_of(at)
    if column is not None:  # the shared reader knows only labels
        source.used.add(ROLE)
        source = replace(source, wanted=source.wanted | {"label": column})
    return read_labels(source, None)
