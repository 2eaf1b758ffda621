"""The native reader of JSON lists, against Python's own parser."""

import json

import numpy as np
import pytest

from fastfaceeval import InputError
from fastfaceeval.io.json_records import read_records

WORDS = [1, 1.5, -7, "a", 'b\\"]}', "é/\\", "", True, None, 10**30]
OTHERS = [[], {"box": [[1, {"id": "]"}]], "x": '"'}, float("nan"), "{", None]


def read(tmp_path, text, member=""):
    (path := tmp_path / "a.json").write_text(text, "utf-8")
    return read_records(path, 1, member, {"box": 2, "score": 1}, ["id"], "records")


@pytest.mark.parametrize("seed", range(20))
def test_any_layout(tmp_path, seed):
    rng, records = np.random.default_rng(seed), []
    for _ in range(seed):
        numbers = (rng.standard_normal(3) * 10.0 ** rng.integers(-30, 30, 3)).tolist()
        members = [("box", numbers[:2]), ("score", numbers[2]), ("id", WORDS[rng.integers(len(WORDS))])]
        members.append(("other", OTHERS[rng.integers(len(OTHERS))]))
        records.append(dict(members[at] for at in rng.permutation(4)[: rng.integers(5)]))
    document = {"before": OTHERS[1], "list": records, "after": "é"} if seed % 2 else records
    text = json.dumps(document, indent=[None, 0, "\t"][seed % 3], ensure_ascii=seed < 10)
    found = read(tmp_path, text, "list" * (seed % 2))
    for key, absent in (("box", [np.nan] * 2), ("score", np.nan)):
        np.testing.assert_array_equal(found.numbers[key].ravel(), np.ravel([one.get(key, absent) for one in records]))
    assert [found.words["id"].values[at] for at in found.words["id"].places] == [one.get("id") for one in records]
    assert found.rest == (document | {"list": []} if seed % 2 else [])


def test_text_that_is_cut_short_anywhere(tmp_path):
    text = json.dumps([{"box": [1, 2.5], "id": 'a\\"', "other": OTHERS[1]}, {"score": "0.5"}])
    assert read(tmp_path, text).numbers["score"][1] == 0.5
    for end in range(len(text)):
        with pytest.raises(InputError, match=r"a\.json"):
            read(tmp_path, text[:end])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[{}]\n[{}]", "line 2: this is not valid JSON"),
        ('[{"score": 1 2}]', "not valid JSON"),
        ('[{"id": word}]', "not valid JSON"),
        ('[\n{"box": [1, 2, 3]}]', "line 2: expected records, but a box has 3 numbers"),
        ('[{"score": "high"}]', "'high' is no number"),
        ('[{"id": [1]}]', "one id is"),
        ("{}", "expected records"),
    ],
)
def test_faults(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
