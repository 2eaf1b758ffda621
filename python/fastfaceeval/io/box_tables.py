"""Boxes in a text table: labels or detections, with a row for each box."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell
from .box_files import MOST_MEGABYTES
from .cells import (
    are_numbers,
    are_reals,
    count_up,
    is_image_or_path,
    is_missing,
    is_number,
    is_whole,
    mostly,
    number,
    pair_label,
)
from .columns import Chooser, Input
from .faces import Category, GroundTruth, choose_category, offsets_of, to_corners
from .fields import IMAGE_TITLES
from .labels import tidy
from .sheets import Sheet, filled_lines, read_sheet, sheet_of, split_lines
from .text import read_text

MOST_TABLE_MEGABYTES = 1024
_COORDINATES = {
    "x1": ("x1", "xmin", "minx", "left", "xtl"),
    "y1": ("y1", "ymin", "miny", "top", "ytl"),
    "x2": ("x2", "xmax", "maxx", "right", "xbr"),
    "y2": ("y2", "ymax", "maxy", "bottom", "ybr"),
    "x": ("x", "bboxx", "boxx", "facex"),
    "y": ("y", "bboxy", "boxy", "facey"),
    "cx": ("cx", "xc", "xcenter", "xcentre", "centerx", "centrex"),
    "cy": ("cy", "yc", "ycenter", "ycentre", "centery", "centrey"),
}
_SIZES: dict[str, tuple[tuple[str, ...], ...]] = {
    "w": (("bboxw", "bboxwidth", "boxw", "boxwidth", "facewidth"), ("w",), ("width",)),
    "h": (("bboxh", "bboxheight", "boxh", "boxheight", "faceheight"), ("h",), ("height",)),
}
_SCORE_TITLES = ("score", "scores", "confidence", "conf", "prob", "probability")
_CLASS_TITLES = (("class", "classname", "category"), ("label", "labelname", "classid", "categoryid", "cls"))
_IGNORE_TITLES = ("ignore", "difficult", "iscrowd", "invalid")
_TITLES = (*IMAGE_TITLES, *_SCORE_TITLES, "name", *(title for titles in _COORDINATES.values() for title in titles))
_FORMS = (
    (("x1", "y1", "x2", "y2"), "xyxy"),
    (("x1", "y1", "w", "h"), "xywh"),
    (("cx", "cy", "w", "h"), "cxcywh"),
    (("x", "y", "w", "h"), None),
)
_BOX_ROLES = ("x1", "y1", "x2", "y2", "x", "y", "w", "h")
_ROLES = ("name", "score", "class", *_BOX_ROLES)
_SAMPLED_FILES = 8


@dataclass(frozen=True)
class Layout:
    """`box_format` is None where the titles do not say it."""

    box: list[int]
    box_format: str | None
    score: int | None = None
    category: int | None = None


def _titled_box(sheet: Sheet, columns: Chooser) -> Layout | None:
    """The user's columns win. Where the titles go on to x3, those from x0 to y2 are landmarks."""
    points = columns.with_title(("x0", "y0", "x1", "y1", "x2", "y2")) if columns.with_title(["x3"]) else []
    columns.set_aside(points)
    zeros = [columns.with_title([title]) for title in ("x0", "y0", "x1", "y1")]
    if all(zeros) and not any(map(columns.is_named, _BOX_ROLES)):
        return Layout([at[0] for at in zeros], "xyxy")
    tiers = {role: (titles,) for role, titles in _COORDINATES.items()} | _SIZES
    present = {role for role in tiers if columns.is_named(role) or any(map(columns.with_title, tiers[role]))}
    named = set(filter(columns.is_named, tiers))
    forms = [(roles, box_format) for roles, box_format in _FORMS if named <= set(roles) <= present]
    # A width beside two corners may be the image's, but a second point of reference is a second box.
    if len({roles[0] for roles, _ in forms}) != 1:
        if points or present - set(_SIZES):
            raise _box_refusal(sheet)
        return None
    roles, box_format = forms[0]
    return Layout([columns.require(role, *map(columns.with_title, tiers[role])) for role in roles], box_format)


def _box_refusal(sheet: Sheet) -> InputError:
    corners, sizes = (",".join(f"{sheet.input.option}.{role}=NAME" for role in _FORMS[at][0]) for at in (0, -1))
    return InputError(
        f"{sheet.input}: it is not clear which four columns are the box, of {sheet.chooser().listing()}. "
        f"Name them by title or number with {spell('columns', corners, sizes)}"
    )


def _are_shares(cells: list[str]) -> bool:
    values = [number(cell) for cell in cells if is_number(cell)]
    return all(0 <= value <= 1 for value in values) and any(values)


def _are_classes(cells: list[str]) -> bool:
    return all(map(is_whole, cells)) and len(set(cells)) <= max(len(cells) // 4, 1)


def _name_column(sheet: Sheet, columns: Chooser) -> int:
    files = sheet.where(lambda cells: mostly(is_image_or_path, cells))
    return columns.require(
        "name", columns.with_title(IMAGE_TITLES), files, columns.with_title(["name"]), columns.free[:1]
    )


def _class_column(sheet: Sheet, columns: Chooser) -> int | None:
    words = [] if sheet.titles else sheet.where(lambda cells: any(cells) and not are_numbers(cells))
    return columns.choose("class", *map(columns.with_title, _CLASS_TITLES), words)


def _are_pixels(columns: list[list[str]]) -> bool:
    return any(abs(number(cell)) > 2 for cells in columns for cell in cells if is_number(cell))


def _score_candidates(sheet: Sheet, numeric: list[int]) -> list[list[int]]:
    """Returns tiers of the columns before and after a box. Beside a box in pixels, a score is from 0 to 1."""
    if not _are_pixels([sheet.samples[at] for at in numeric[:4]]):
        return [[numeric[0], numeric[4]]]
    shares = [at for at in (numeric[0], *numeric[4:]) if _are_shares(sheet.samples[at])]
    return [[at for at in shares if are_reals(sheet.samples[at])], shares]


def _detection_layout(sheet: Sheet, columns: Chooser, score_last: bool) -> Layout:
    """Without titles, four numbers in a row are the box, and the score and any class are beside them."""
    layout = _titled_box(sheet, columns)
    category = _class_column(sheet, columns)
    score = columns.titled("score", _SCORE_TITLES)
    numeric = [at for at in sheet.where(are_numbers) if at in columns.free]
    if len(numeric) > 4 + (score is None) and len(sheet.rows) > 3 and count_up(sheet.cells(numeric[0])):
        numeric.pop(0)  # the rows' numbers
    has_one_more = layout is None and category is None and len(numeric) == 6 - (score is not None)
    if has_one_more and _are_classes(sheet.samples[numeric[0]]):
        category = columns.choose("class", [numeric.pop(0)])
    if score is None and layout is None and len(numeric) >= 5:
        score = columns.require("score", *([numeric[-1:]] if score_last else _score_candidates(sheet, numeric)))
    elif score is None:
        score = columns.require("score", numeric)
    numeric = [at for at in numeric if at != score]
    if layout is None and len(numeric) < 4:
        raise _box_refusal(sheet)
    if has_one_more and category is None and len(numeric) > 4 and _are_classes(sheet.samples[numeric[4]]):
        category = columns.choose("class", [numeric[4]])
    return replace(layout or Layout(numeric[:4], None), score=score, category=category)


def _classes(sheet: Sheet, column: int | None) -> list[Category | None]:
    cells = [None] * len(sheet.rows) if column is None else map(tidy, sheet.cells(column))
    return [int(number(cell)) if cell and is_whole(cell) else cell or None for cell in cells]


def _filled_rows(sheet: Sheet, box: list[int]) -> list[int]:
    """A row without a box lists an image that has none."""
    cells = zip(*(sheet.cells(at) for at in box), strict=True)
    return [at for at, row in enumerate(cells) if not all(map(is_missing, row))]


def _finite(sheet: Sheet, columns: list[int], rows: list[int]) -> NumpyArray:
    values = sheet.numbers(columns, rows)
    if len(bad := np.argwhere(~(np.abs(values) <= 1e9))):
        raise sheet.bad_row(rows[bad[0, 0]], "a box of finite numbers")
    return values


def _by_image(names: list[str], rows: list[int]) -> dict[str, list[int]]:
    """Returns every listed image with its places among the rows."""
    places: dict[str, list[int]] = {name: [] for name in names}
    for place, row in enumerate(rows):
        places[names[row]].append(place)
    return places


def _read_table(source: Input) -> tuple[Sheet, Chooser, list[str]]:
    sheet = read_sheet(source, MOST_TABLE_MEGABYTES, _TITLES)
    if not sheet.rows:
        raise InputError(f"{source}: it has no boxes")
    sheet.check_widths()
    columns = sheet.chooser(*_ROLES)
    names = sheet.filled_cells(_name_column(sheet, columns), "an image's name")
    if len(names) > 1 and not is_image_or_path(names[-1]) and all(map(is_image_or_path, names[:-1])):
        raise sheet.bad_row(-1, "an image's name as on the other lines")  # such as a row of totals
    return sheet, columns, names


def read_truth_table(source: Input, category: Category | None) -> GroundTruth:
    sheet, columns, names = _read_table(source)
    layout = _titled_box(sheet, columns)
    if layout is None:  # corners and sizes look alike
        raise _box_refusal(sheet)
    classes = _classes(sheet, _class_column(sheet, columns))
    rows = _filled_rows(sheet, layout.box)
    present = {classes[at] for at in rows}
    faces = choose_category(source, present, category)
    rows = [at for at in rows if classes[at] in faces]
    places = _by_image(names, rows)
    rows = [rows[place] for mine in places.values() for place in mine]
    boxes = to_corners(_finite(sheet, layout.box, rows), layout.box_format or "xywh")
    if len(inverted := np.argwhere(boxes[:, 2:] < boxes[:, :2])):
        raise sheet.bad_row(rows[inverted[0, 0]], "a box whose second corner is not before its first")
    flags = [sheet.cells(at) for at in columns.with_title(_IGNORE_TITLES)]
    return GroundTruth(
        source=str(source),
        format="CSV",
        names=list(places),
        offsets=offsets_of(list(map(len, places.values()))),
        boxes=boxes,
        membership=np.array([not any(pair_label(one[at]) for one in flags) for at in rows], np.uint8),
        plus_one=False,
        relative=bool(boxes.max(initial=0) <= 2),
    )


def read_detection_table(
    source: Input, category: Category | None, score_last: bool
) -> tuple[dict[str, NumpyArray], str | None]:
    """Returns each listed image's rows of box and score, and the boxes' format if the titles say it."""
    sheet, columns, names = _read_table(source)
    layout = _detection_layout(sheet, columns, score_last)
    classes = _classes(sheet, layout.category)
    rows = _filled_rows(sheet, layout.box)
    faces = choose_category(source, {classes[at] for at in rows}, category, "pred_category")
    rows = [at for at in rows if classes[at] in faces]
    assert layout.score is not None
    values = _finite(sheet, [*layout.box, layout.score], rows)
    return {name: values[mine] for name, mine in _by_image(names, rows).items()}, layout.box_format


def sample_of_folder(source: Input, files: Sequence[str]) -> Sheet | None:
    """Returns some rows of a folder's files, unless they are the usual box and then score."""
    lines = []
    for name in files[:: len(files) // _SAMPLED_FILES + 1]:
        with open(source.path / name, "rb") as file:
            head = file.read(1024)
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            head = read_text(source.path / name, MOST_MEGABYTES)[:1024].encode()
        text = head.decode("utf-8-sig", "replace").replace("\r", "\n")
        whole_lines = filled_lines(text)[: -1 if len(head) >= 1024 else None][:8]
        lines += [line for line in whole_lines if len(line[1].replace(",", " ").replace(";", " ").split()) >= 5]
    if not lines or any("\0" in line or line.count('"') % 2 for _, line in lines):
        return None
    sheet = sheet_of(source, lines, _TITLES)
    if source.wanted.keys() & set(_ROLES) or sheet.width < 5:
        return sheet if sheet.width >= 5 else None
    if sheet.titles:
        return sheet if any(map(sheet.chooser().with_title, _COORDINATES.values())) else None
    fractions = [_are_shares(cells) and not any(map(is_whole, cells)) for cells in sheet.samples]
    in_pixels = _are_pixels(sheet.samples[:4])
    score_first = in_pixels and not _are_shares(sheet.samples[4]) and any(fractions[:2])
    class_then_score = in_pixels and sheet.width == 6 and set(sheet.samples[4]) <= {"0", "1"} and fractions[5]
    named_class = sheet.width > 5 and not any(map(is_number, sheet.samples[0])) and are_numbers(sheet.samples[1])
    return sheet if score_first or class_then_score or named_class else None


def read_detection_folder(
    sample: Sheet, files: Sequence[str], category: Category | None, score_last: bool
) -> tuple[dict[str, NumpyArray], str | None]:
    """Reads a file for each image as `read_detection_table` does, with the layout of the sample."""
    layout = _detection_layout(sample, sample.chooser(*_ROLES), score_last)
    assert layout.score is not None
    sheets = {name: _rows_of(sample, sample.input.path / name) for name in files}
    classes = {name: _classes(sheet, layout.category) for name, sheet in sheets.items()}
    present = {one for found in classes.values() for one in found}
    faces = choose_category(sample.input, present, category, "pred_category")
    found = {}
    for name, sheet in sheets.items():
        rows = [at for at, one in enumerate(classes[name]) if one in faces]
        found[name] = _finite(sheet, [*layout.box, layout.score], rows)
    return found, layout.box_format


def _rows_of(sample: Sheet, path: Path) -> Sheet:
    """Leaves out the header, and a name line and a count line."""
    lines = [line for line in filled_lines(read_text(path, MOST_MEGABYTES)) if not line[1].startswith("# ")]
    numbers, rows = split_lines(path, lines, sample.separator)
    first = next((at for at, row in enumerate(rows[:3]) if len(row) > 1 and row not in sample.above), min(len(rows), 3))
    counts = [row[0] for row in rows[:first] if len(row) == 1 and is_whole(row[0]) and row[0] != path.stem]
    if counts and number(counts[-1]) != len(rows) - first:
        raise InputError(f"{path}: the count is {counts[-1]} but {len(rows) - first} rows follow")
    return Sheet(sample.input.for_file(path), sample.separator, sample.titles, rows[first:], numbers[first:], [])
