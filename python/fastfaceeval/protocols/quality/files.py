"""Qualities as users have them: in a table, in a file of arrays, in memory, or in Schlett's JSON with the scores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...arrays import NumpyArray, flat, to_numpy
from ...context import Context
from ...errors import InputError, spell
from ...io.cells import are_numbers, count_up, is_image_or_path, is_whole, mostly, plain_title
from ...io.columns import Chooser, Input
from ...io.containers import MOST_JSON_MEGABYTES, as_arrays, is_container, read_container
from ...io.fields import IMAGE_TITLES, LABEL_TITLES, Fields, plain_shape
from ...io.files import identity_of
from ...io.frames import columns_of, index_names, is_frame, split_names
from ...io.labels import as_text
from ...io.pair_text import side_titles
from ...io.sheets import Sheet, sample_sheet
from ...io.table import Column, Table
from ...io.text import read_json
from .comparisons import Comparisons

ROLE = "quality"
# OFIQ's overall measure comes before its many components.
_TITLE_TIERS = (["quality", "qualities"], ["qualityscore", "unifiedqualityscore", "pairquality"])
_NAME_TITLES = (*IMAGE_TITLES, "name", "names")
_TITLES = {*_NAME_TITLES, *(title for tier in _TITLE_TIERS for title in tier)}
_SIDE_TITLES = [side_titles(("quality", "q"), side) for side in (0, 1)]
_SCHLETT_SCORES = "similarity_scores"
_SCHLETT_QUALITIES = "quality_scores_by_sample_id_per_algorithm"


class Measure(NamedTuple):
    """Higher is better. Without `images`, the values follow the rows of the embeddings, or else the pairs."""

    name: str
    source: str
    values: NumpyArray
    images: list[str] | None = None
    by_pair: bool | None = None  # None leaves it to the number of values


def read_measures(context: Context, source: Input, scores: Input | None) -> list[Measure]:
    """If the table is that of the `scores` itself, its qualities are those of its pairs."""
    is_of_pairs = bool(
        scores and source.is_file and scores.is_file and identity_of(source.path) == identity_of(scores.path)
    )
    if source.is_file and not is_container(source.path):
        return _from_table(context, source, is_of_pairs)
    name = source.path.stem if source.is_file else source.option
    if source.is_file:
        wanted = map(plain_title, source.wanted.get(ROLE, "").split("+"))
        arrays = read_container(source.path, {*_TITLES, *wanted})
    elif is_frame(source.value):
        arrays = columns_of(source.value)
    elif isinstance(source.value, Mapping):
        arrays = as_arrays(source.value, source)
    else:
        return [_by_image(name, str(source), source.value)]
    if any(isinstance(one, Mapping) or index_names(one) for one in arrays.values()):
        return [_by_image(key, str(source), one) for key, one in arrays.items()]
    if "" not in arrays and not any(map(plain_shape, arrays.values())):
        return [_by_image(name, str(source), arrays)]
    return _from_arrays(source, name, arrays, is_of_pairs)


def _numbers(values: Any, source: object) -> NumpyArray:
    if isinstance(values, list):
        values = [np.nan if one is None else one for one in values]
    return to_numpy(flat(values, str(source)), str(source))


def _by_image(name: str, source: str, qualities: Any) -> Measure:
    """The qualities keep any names that they have."""
    images, values = split_names(qualities)
    return Measure(name, source, _numbers(values, source), images)


def _chosen(columns: Chooser, numeric: list[int]) -> list[int]:
    if columns.is_named(ROLE) and (named := columns.named(ROLE)):
        return named
    advice = ", or several joined by +"
    return [columns.require(ROLE, *map(columns.with_title, _TITLE_TIERS), numeric, advice=advice)]


def _from_arrays(source: Input, name: str, arrays: Mapping[str, Any], is_of_pairs: bool) -> list[Measure]:
    if list(arrays) == [""] and not is_of_pairs:
        return [Measure(name, str(source), _numbers(arrays[""], source))]
    keys = list(arrays)
    columns = Fields.chooser_of(source, arrays, "name", ROLE)
    texts = [
        at for at in columns.free if plain_shape(arrays[keys[at]]) and isinstance(next(iter(arrays[keys[at]]), 0), str)
    ]
    labels = columns.with_title(LABEL_TITLES)
    names_at = columns.choose("name", columns.with_title(_NAME_TITLES), [at for at in texts if at not in labels])
    images = None if names_at is None else list(map(as_text, arrays[keys[names_at]]))
    numeric = [at for at in columns.free if len(plain_shape(arrays[keys[at]])) == 1 and at not in labels]
    is_listing = isinstance(source.value, Mapping) and not columns.is_named(ROLE)  # each of its keys is a measure
    measures = []
    for at in numeric if is_listing else _chosen(columns, [] if is_of_pairs else numeric):
        values = _numbers(arrays[keys[at]], source)
        if images is not None and len(images) != len(values):
            raise InputError(f"{source}: it has {len(images):,} names, but {len(values):,} values of {keys[at]}")
        measures.append(Measure(keys[at], str(source), values, images))
    return measures


def _name_column(sheet: Sheet, columns: Chooser) -> int | None:
    files = sheet.where(lambda cells: mostly(is_image_or_path, cells))
    words = sheet.where(lambda cells: any(cells) and not are_numbers(cells))
    return columns.choose("name", columns.with_title(_NAME_TITLES), files, words)


def _refuse_ids(sheet: Sheet, columns: Chooser, chosen: list[int]) -> None:
    """Qualities without names are taken in order, which a column of whole numbers may belie."""
    whole = [at for at in sheet.where(lambda cells: all(map(is_whole, cells))) if at not in chosen]
    if ids := [at for at in whole if not count_up(sheet.cells(at)[:50])]:
        raise columns.refusal("name", ids, ", or name=none if the rows are in the order of the embeddings or pairs")


def _from_table(context: Context, source: Input, is_of_pairs: bool) -> list[Measure]:
    sheet = sample_sheet(source, _TITLES)
    if not sheet.rows:
        raise InputError(f"{source}: expected lines of an image and its quality, like 'a.jpg 0.71'")
    columns = sheet.chooser("name", ROLE)
    names_at = None if is_of_pairs else _name_column(sheet, columns)
    sides = [at for titles in _SIDE_TITLES for at in columns.with_title(titles)]
    has_sides = is_of_pairs and len(sides) == 2 and not columns.is_named(ROLE)
    # Among scores and labels, only a title shows a quality.
    chosen = sides if has_sides else _chosen(columns, [] if is_of_pairs else sheet.where(are_numbers))
    if names_at is None and not is_of_pairs and not columns.is_named("name"):
        _refuse_ids(sheet, columns, chosen)
    layout: dict[int, Column] = {at: (f"{ROLE} in column {at + 1}", "score") for at in chosen}
    table = Table.of(sheet, layout if names_at is None else layout | {names_at: ("name", "category")})
    read = table.read(context)
    values = [read[role] for role, _ in layout.values()]
    if has_sides:
        return [Measure(ROLE, str(source), np.minimum(*values), by_pair=True)]
    images = None if names_at is None else [table.spellings["name"][key] for key in read["name"].tolist()]
    titles = [sheet.titles[at] if sheet.titles else f"column {at + 1}" for at in chosen]
    if len(chosen) == 1 and (not sheet.titles or titles[0].lower() in (ROLE, "score")):
        titles = [source.path.stem]
    return [
        Measure(title, str(source), column, images, is_of_pairs or None)
        for title, column in zip(titles, values, strict=True)
    ]


def read_schlett(source: Input, distance: bool) -> tuple[Comparisons, list[Measure]] | None:
    """Returns None for any other file."""
    if not source.is_file or source.path.suffix.lower() != ".json":
        return None
    document = read_json(source.path, MOST_JSON_MEGABYTES)
    if not isinstance(document, dict) or _SCHLETT_SCORES not in document:
        return None
    if distance:
        raise InputError(f"{source}: its scores are similarities, so drop {spell('distance', True)}")
    try:
        by_pair = document[_SCHLETT_SCORES]["scores_by_pair_ids"]
        is_mated = {"mated": True, "nonmated": False}[document[_SCHLETT_SCORES]["type"].replace("-", "")]
        scores = _numbers(list(by_pair.values()), source).astype(np.float64)
        measures = [_by_image(name, str(source), one) for name, one in document.get(_SCHLETT_QUALITIES, {}).items()]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{source}: it lacks a part of Schlett's format, or has a wrong one ({error!r:.100})"
        ) from None
    if odd := [
        key for key, score in zip(by_pair, scores, strict=True) if key.count("-") != 1 or not np.isfinite(score)
    ]:
        raise InputError(f"{source}: {odd[0]!r:.100} must be two ids joined by one dash, and have a finite score")
    images, places = np.unique([name for key in by_pair for name in key.split("-")], return_inverse=True)
    genuine = np.full(len(scores), is_mated)
    return Comparisons(str(source), scores, genuine, places[0::2], places[1::2], images.tolist()), measures
