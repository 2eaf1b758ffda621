"""Which columns of a text file of scores are which."""

import re

from ..errors import InputError, spell
from .cells import (
    are_numbers,
    are_pair_labels,
    are_reals,
    count_up,
    is_image_or_path,
    is_whole,
    mostly,
    pair_label,
    plain_title,
)
from .columns import Chooser, Input
from .labels import folded
from .pair_text import SIDE_TITLES, SUBJECT_TITLES, TITLES, fold_column, label_candidates, titled_label
from .sheets import Sheet, sample_sheet
from .table import Column, Kind, Table

BOB = "bob"
_SIMILARITIES = ("similarity", "similarities", "sim", "cosine", "cos", "cossim", "cosinesimilarity")
_DISTANCES = ("distance", "distances", "dist", "cosinedistance")
_PROBE_TITLES = (["probe"], ["probeid"], ["probetemplateid"], ["probekey"])
_TITLES = (*TITLES, "score", "scores", *_SIMILARITIES, *_DISTANCES, "group", "probe")
_KINDS: dict[str, Kind] = {"score": "score", "label": "label", "probe": "text"}
_BOB_LAYOUTS = {4: ("subject_a", "subject_b", "probe", "score"), 5: ("subject_a", "", "subject_b", "probe", "score")}


def score_titles(distance: bool) -> tuple[tuple[str, ...], ...]:
    """Returns the titles of a score, in tiers of which the first that a file has wins."""
    return ("score",), ("scores",), *((_DISTANCES, _SIMILARITIES) if distance else (_SIMILARITIES, _DISTANCES))


def _sample(source: Input) -> Sheet:
    sheet = sample_sheet(source, _TITLES)
    if not sheet.rows or not (sheet.titles or sheet.where(are_numbers) or sheet.where(are_pair_labels)):
        raise InputError(f"{source}: it has no scores")
    return sheet


def _table(sheet: Sheet, roles: dict[str, int | None]) -> Table:
    def kind(role: str, at: int) -> Kind:
        return "integer" if role == "fold" and mostly(is_whole, sheet.samples[at]) else _KINDS.get(role, "category")

    columns: dict[int, Column] = dict.fromkeys(sheet.index_columns, ("index", "skip"))
    return Table.of(sheet, columns | {at: (role, kind(role, at)) for role, at in roles.items() if at is not None})


def _require_score(sheet: Sheet, columns: Chooser) -> int:
    """Whole numbers are scores only where no column has fractions."""
    numbers = [at for at in sheet.where(are_numbers) if len(sheet.rows) < 4 or not count_up(sheet.cells(at)[:20])]
    advice = f", or with {spell('score_column', ...)}"
    try:
        return columns.require("score", sheet.where(are_reals), numbers, sheet.where(are_numbers))
    except InputError as error:
        raise InputError(f"{error}{advice}") from None


def score_table(source: Input, distance: bool, with_images: bool = False) -> tuple[str, Table]:
    """Returns the name of the file's format, and the table that reads its scores and labels."""
    sheet = _sample(source)
    if _is_from_bob(sheet):
        roles: dict[str, int | None] = {role: at for at, role in enumerate(_BOB_LAYOUTS[sheet.width]) if role}
        return f"{BOB}, {sheet.width} columns", _table(sheet, roles)
    if sheet.width - len(sheet.index_columns) == 1:
        raise InputError(
            f"{source}: it has one column. Give its labels with {spell('labels', ...)}, "
            f"or one file for each class with {spell('genuine', ...)} and {spell('impostor', ...)}"
        )
    columns = sheet.chooser(
        "score", "label", "fold", "group", "probe", *SUBJECT_TITLES, *(SIDE_TITLES if with_images else ())
    )
    roles = {role: columns.titled(role, titles) for role, titles in SUBJECT_TITLES.items()}
    has_subjects = None not in roles.values()
    roles |= {"fold": fold_column(sheet, columns), "group": columns.titled("group", ["group"])}
    roles |= _image_columns(sheet, columns) if with_images else {}
    roles["probe"] = columns.titled("probe", *_PROBE_TITLES)
    roles["score"] = columns.titled("score", *score_titles(distance))
    roles["label"] = titled_label(sheet, columns)
    if roles["label"] is None and not has_subjects:
        advice = f", or give subject_a and subject_b columns, or a file of labels with {spell('labels', ...)}"
        roles["label"] = columns.require("label", label_candidates(sheet, columns), advice=advice)
    if roles["score"] is None:
        roles["score"] = _require_score(sheet, columns)
    return _format_of(sheet, roles), _table(sheet, roles)


def _image_columns(sheet: Sheet, columns: Chooser) -> dict[str, int | None]:
    """Returns both sides' columns, or neither."""
    titled = {role: columns.titled(role, titles) for role, titles in SIDE_TITLES.items()}
    if None not in titled.values():
        return titled
    files = [at for at in sheet.where(lambda cells: mostly(is_image_or_path, cells)) if at in columns.free]
    if len(files) != 2 or set(titled.values()) != {None}:
        return {}
    columns.record("images", files)
    return dict(zip(SIDE_TITLES, files, strict=True))


def _format_of(sheet: Sheet, roles: dict[str, int | None]) -> str:
    if "biorefsubjectid" in map(plain_title, sheet.titles or ()):
        return f"{BOB} CSV"
    if any(plain_title(title) in _TITLES for title in sheet.titles or ()) or sheet.input.wanted:
        return "named columns"
    return f"{BOB}, 2 columns" if (sheet.width, roles["label"]) == (2, 0) else "score and label"


def _is_from_bob(sheet: Sheet) -> bool:
    """bob's forms have no header and no label: a pair is genuine if its two subjects are equal."""
    if sheet.titles or sheet.width not in _BOB_LAYOUTS or sheet.separator not in " \t" or sheet.input.wanted:
        return False
    layout = _BOB_LAYOUTS[sheet.width]
    first, second = (sheet.samples[layout.index(role)] for role in SUBJECT_TITLES)
    same = [folded(a) == folded(b) for a, b in zip(first, second, strict=True)]
    labels = [at for at in sheet.where(are_pair_labels) if len(set(map(pair_label, sheet.samples[at]))) > 1]
    if not are_numbers(sheet.samples[-1]) or (labels and not any(same)):
        return False
    if are_pair_labels(sheet.samples[-1]) and sheet.where(are_reals):
        return False
    if sheet.width - 2 in labels and list(map(pair_label, sheet.samples[-2])) != same:
        subjects = f"subject_a=1,subject_b={layout.index('subject_b') + 1}"
        raise InputError(
            f"{sheet.input}: column {sheet.width - 1} may hold labels, or bob's names of probes. Choose with "
            f"{spell('columns', f'label={sheet.width - 1}', subjects)}"
        )
    return True


def _may_have_decimal_commas(sheet: Sheet) -> bool:
    has_two_parts = sheet.separator == "," and sheet.width == 2 and not sheet.titles
    return has_two_parts and all(re.fullmatch(r"-?\d+", cell) for row in sheet.rows for cell in row)


def one_column_table(source: Input, role: str, distance: bool) -> Table:
    """Returns the table that reads only the scores, or only the labels. Without titles, pyeer's score comes last."""
    sheet = _sample(source)
    if role == "score" and role not in source.wanted and _may_have_decimal_commas(sheet):
        raise InputError(
            f"{source}: {','.join(sheet.rows[0])!r} may be one number with a decimal comma; write decimals with a point"
        )
    columns = sheet.chooser(role)
    only = columns.free if len(columns.free) == 1 else []
    if role == "label":
        at = titled_label(sheet, columns)
        at = columns.require(role, only, label_candidates(sheet, columns)) if at is None else at
    else:
        if not sheet.titles and role not in source.wanted and len(sheet.where(are_reals)) == sheet.width > 1:
            raise columns.refusal(role, columns.free, ", or write one score on each line")
        last = [sheet.width - 1] if not sheet.titles and are_reals(sheet.samples[-1]) else []
        if not sheet.titles and not sheet.where(are_reals) and not are_pair_labels(sheet.samples[-1]):
            last = [sheet.width - 1]
        at = columns.choose(role, *map(columns.with_title, score_titles(distance)), only, last)
        at = _require_score(sheet, columns) if at is None else at
    if sheet.width == 1 and not sheet.titles:
        source.taken.clear()
    return _table(sheet, {role: at})
