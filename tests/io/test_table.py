from dataclasses import replace

import numpy as np
import pytest

from fastfaceeval import InputError
from fastfaceeval.context import Context
from fastfaceeval.io import sheets
from fastfaceeval.io.table import Table

COLUMNS = [("image", "skip"), ("id", "integer"), ("score", "real"), ("label", "label")]
THREE_NUMBERS = [(role, "integer") for role in "abc"]
CLEAN = "a.jpg 7 0.5 1\nb.jpg 123456 0.25 0\nc.jpg 0 1 0\n"


def table_of(path, columns=COLUMNS):
    return Table.with_layout(path, columns, {role: [role] for role, _ in columns})


def read(tmp_path, text, columns=COLUMNS, threads=2, **options):
    path = tmp_path / "table.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    arrays = replace(table_of(path, columns), **options).read(Context(threads))
    return [arrays[role] for role, kind in columns if kind != "skip"]


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare carriage returns": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1),
    "no last newline": CLEAN.strip(),
    "byte order mark": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(" ", "\t"),
    "aligned": CLEAN.replace(" ", " \t  ").replace("b.jpg", "  b.jpg"),
    "trailing spaces": CLEAN.replace("\n", " \n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n") + "\n",
    "commas": CLEAN.replace(" ", ","),
    "commas and spaces": CLEAN.replace(" ", ", "),
    "semicolons and empty cells": CLEAN.replace(" ", ";").replace("\n", ";;\n") + ";;;;;\n",
    "quotes": '"a b.jpg" "7" "0.5" "1"\n' + CLEAN.partition("\n")[2],
    "header": "image id score label\n" + CLEAN,
    "title and header": "Exported by us, version two\n\nimage,id,score,label\n" + CLEAN.replace(" ", ","),
    "comments": "# 3 rows\n" + CLEAN + "# 3 4 5 6\n",
    "savetxt": "a 7.000000000000000000e+00 5e-1 1.0\nb 1.234560000000000000e+05 .25 0.0\nc 0 +1 0\n",
    "utf-16": CLEAN.encode("utf-16"),
    "other order": "label,score,image,id\n1,0.5,a.jpg,7\n0,0.25,b.jpg,123456\n0,1,c.jpg,0\n",
    "pandas": ",image,id,score,label\n0,a.jpg,7,0.5,1\n1,b.jpg,123456,0.25,0\n2,c.jpg,0,1.0,0\n",
    "accents": CLEAN.replace("a.jpg", "Zoë.jpg"),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(instruction_set, tmp_path, form):
    assert [column.tolist() for column in read(tmp_path, SAVED[form])] == [[7, 123456, 0], [0.5, 0.25, 1], [1, 0, 0]]


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n"])
@pytest.mark.parametrize("digits", [8, 18])
def test_many_pieces(instruction_set, tmp_path, threads, line_end, digits):
    rng = np.random.default_rng(digits)
    ids = rng.integers(10**digits, size=30_000) // 10 ** rng.integers(digits, size=30_000)
    ids[20_000] = -5
    scores, labels = rng.random(len(ids), np.float32), rng.integers(2, size=len(ids))
    lines = [f"x {one} {score!s} {label}{line_end}" for one, score, label in zip(ids, scores, labels, strict=True)]
    lines[9000] += "\n"
    for column, expected in zip(read(tmp_path, "".join(lines), threads=threads), (ids, scores, labels), strict=True):
        np.testing.assert_array_equal(column, expected)


@pytest.mark.parametrize("shift", range(8))
def test_lines_on_every_side_of_a_piece_boundary(tmp_path, shift):
    text = "1" * (shift + 1) + " 1\n" + "22 1\n" * 26_216
    assert read(tmp_path, text.strip(), [("id", "integer"), ("label", "label")])[0].tolist()[1:] == [22] * 26_216


def test_seeded_damage_is_refused_or_read_as_python_reads_it(instruction_set, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        text = bytearray(b"5 6 7\n" + b"12 345 1\n" * 12)
        for at in rng.integers(6, len(text), size=rng.integers(1, 3)):
            text[at] = rng.choice(list(b"09 \n\n\t-/:,!\xb1"))
        try:
            rows = [[int(field) for field in line.split()] for line in text.splitlines() if line.strip()]
            expected = np.array(rows).reshape(len(rows), 3)
        except ValueError:
            refused += 1
            with pytest.raises(InputError, match="line"):
                read(tmp_path, bytes(text), THREE_NUMBERS)
        else:
            np.testing.assert_array_equal(np.transpose(read(tmp_path, bytes(text), THREE_NUMBERS)), expected)
    assert 50 < refused < 290


@pytest.mark.parametrize("keys", [[9, 3, 3, 5], [9, 3, 5, 1 << 60, 5]], ids=["close", "far apart"])
def test_keys(tmp_path, keys):
    options = {"columns": [("id", "key"), ("label", "label")], "keys": np.array(keys), "unknown_key": "is unknown"}
    assert read(tmp_path, "9 1\n3 0\n5 -1\n", **options)[0].tolist() == [2, 0, 1]
    with pytest.raises(InputError, match="line 2: id '4' is unknown"):
        read(tmp_path, "9 1\n4 0\n", **options)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("x 1 0.5", "expected 4 fields .* found 3"),
        ("x 1 0.5 1 1", "found 5"),
        ("x 1 0.5 2", "label '2' is not 1"),
        ("x 1.5 0.5 1", "id '1.5' is not a whole number"),
        ("x 11.000 0.5 1", "id '11.000'"),
        ("x 1.23E+11 0.5 1", "id '1.23E"),
        ("x 99999999999999999999 0.5 1", "whole number"),
        ("x 1 nan 1", "not a finite number"),
        ("x 1 0,5 1", "write decimals with a point"),
        ("x \x1b[31m 0.5 1", r"'\?\[31m'"),
        ("x" * 300_000, "longer than 4096"),
    ],
    ids=lambda value: value[:20],
)
def test_first_bad_line_is_named(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"table.txt, line 30002: .*{cause}"):
        read(tmp_path, "\n" + CLEAN * 10_000 + line + "\n" + CLEAN * 10_000 + "also bad\n", threads=4)


@pytest.mark.parametrize("first", ["a.jpg seven 0.5 1", "1.jpg", "1.jpg NaN NaN NaN"])
def test_a_bad_first_row_is_not_taken_for_a_header(tmp_path, first):
    with pytest.raises(InputError, match="line 1: "):
        read(tmp_path, f"{first}\n{CLEAN}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "no rows"),
        (b"\n\n", "no rows"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
    ],
)
def test_bad_files(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_line_of_a_row(tmp_path):
    read(tmp_path, "image id score label\n" + (CLEAN + "\n") * 9000)
    assert table_of(tmp_path / "table.txt").place(3 * 8000 + 1).endswith(f"line {4 * 8000 + 3}")


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_a_grid_holds_the_rows_that_splitting_each_line_gives(monkeypatch, separator):
    rng, grids = np.random.default_rng(0), 0
    for _ in range(300):
        widths = rng.integers(1, 4) + (rng.random(rng.integers(1, 6)) < 0.2)
        words = (rng.choice(["a", " b ", "1", "c", ""], width, p=[0.3, 0.3, 0.2, 0.15, 0.05]) for width in widths)
        lines = list(enumerate(map(separator.join, words)))
        rows = sheets.split_lines("", lines, separator)[1]
        with monkeypatch.context() as patch:
            patch.setattr(sheets, "as_grid", lambda *_: None)
            expected = sheets.split_lines("", lines, separator)[1]
        assert list(rows) == expected
        if isinstance(rows, sheets.Grid):
            grids += 1
            assert rows[::-1].column(0) == [row[0] for row in expected[::-1]]
            assert rows.column(-1) == [row[-1] for row in expected]
            for part in (np.s_[:], np.s_[1:], np.s_[::2], np.s_[9:]):
                columns = [rows[part].column(at) for at in range(rows.width + 1)]
                assert list(map(list, zip(*columns, strict=True))) == [[*row, ""] for row in expected[part]]
    assert 50 < grids < 250
