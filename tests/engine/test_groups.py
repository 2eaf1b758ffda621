import json

import numpy as np
import pytest

import fastfaceeval as ffe
from fastfaceeval.io.groups import load_groups
from fastfaceeval.io.pair_lists import PairList
from fastfaceeval.io.pair_subjects import subjects_of
from fastfaceeval.protocols.all_pairs import search as all_pairs

RNG = np.random.default_rng(0)
PEOPLE = RNG.permutation(np.arange(240) // 4)
VECTORS = RNG.standard_normal((60, 12))[PEOPLE] + 0.7 * RNG.standard_normal((240, 12))
NAMES = [f"s{person}/{row}.jpg" for row, person in enumerate(PEOPLE)]
GROUP_OF = {f"s{person}": "abc"[person % 3] for person in range(60)}
LEFT, RIGHT = np.triu_indices(240, 1)
SCORES, SAME = ffe.pair_scores(VECTORS, LEFT, RIGHT), PEOPLE[LEFT] == PEOPLE[RIGHT]


def check(result, kept=True):
    accepted, sides = (
        result.metrics["group_threshold"] <= SCORES.astype(float),
        np.sort([PEOPLE[LEFT] % 3, PEOPLE[RIGHT] % 3], axis=0),
    )

    def cell(a, b):
        return (sides[0] == min(a, b)) & (sides[1] == max(a, b)) & kept

    far = [accepted[cell(a, b) & ~SAME].mean() for a in range(3) for b in range(3)]
    frr = np.array([1 - accepted[cell(a, a) & SAME].mean() for a in range(3)])
    assert result.curves["cross_group"]["far"] == pytest.approx(far)
    assert [result.metrics[f"frr_group_{name}"] for name in "abc"] == pytest.approx(frr)
    ginis = (3 / 2 * np.abs(np.subtract.outer(x, x)).sum() / (2 * 9 * np.mean(x)) for x in (far[::4], frr))
    assert result.metrics["garbe"] == pytest.approx(sum(ginis) / 2)
    assert result.metrics["fdr"] == pytest.approx(1 - np.ptp(far[::4]) / 2 - np.ptp(frr) / 2)


@pytest.mark.parametrize("shard", [None, ffe.Shard(None, 3)])
@pytest.mark.parametrize("choice", [{}, {"group_far": 0.05}, {"threshold": 0.2}, {"threshold": 0.8}])
@pytest.mark.parametrize("two_sets", [False, True])
def test_all_pairs(choice, shard, two_sets):
    first, second = (
        {"embs": VECTORS[rows], "names": NAMES[rows]} for rows in (slice(120 if two_sets else None), slice(120, None))
    )
    result = ffe.evaluate_all_pairs(
        first, far=[1e-2], against=second if two_sets else None, groups=GROUP_OF, shard=shard, **choice
    )
    check(result, (LEFT < 120) & (RIGHT >= 120) if two_sets else True)
    assert result.metrics["group_threshold"] == choice.get(
        "threshold", result.metrics.get(f"threshold_at_far_{'5e-2' if choice else '1e-3'}")
    )


def test_shards_that_count_and_shards_that_keep_add_up(monkeypatch):
    monkeypatch.setattr(all_pairs, "tail_depth", lambda _: int(np.count_nonzero(SCORES[~SAME] >= 0.5) / 6))
    check(
        ffe.evaluate_all_pairs(
            {"embs": VECTORS, "names": NAMES},
            far=[1e-4],
            groups=GROUP_OF,
            threshold=0.5,
            analyse=None,
            shard=ffe.Shard(None, 6),
        )
    )


def test_all_pairs_too_deep_to_keep(monkeypatch):
    monkeypatch.setattr(all_pairs, "MOST_KEPT", 10)
    check(
        ffe.evaluate_all_pairs(VECTORS, PEOPLE, groups=np.array(list("abc"))[PEOPLE % 3], group_far=0.05, analyse=True)
    )


def test_pairs_and_scores(tmp_path):
    (path := tmp_path / "pairs.txt").write_text(
        "".join(f"{NAMES[a]} {NAMES[b]} {int(same)}\n" for a, b, same in zip(LEFT, RIGHT, SAME, strict=True))
    )
    for groups in (GROUP_OF, {name: GROUP_OF[name.partition("/")[0]] for name in NAMES}):
        check(ffe.evaluate_pairs(path, {"embs": VECTORS, "names": NAMES}, groups=groups, threshold=0.5))
    rows = zip(PEOPLE[LEFT], PEOPLE[RIGHT], SCORES.tolist(), strict=True)
    path.write_text("subject_a,subject_b,score\n" + "".join(f"s{a},s{b},{score}\n" for a, b, score in rows))
    check(ffe.evaluate_scores(path, groups=GROUP_OF, group_far=0.02))
    with pytest.raises(ffe.InputError, match="no group for 's59'"):
        ffe.evaluate_scores(path, groups=dict(list(GROUP_OF.items())[:-1]))


def test_groups_without_pairs_or_errors_are_stated(tmp_path):
    rows = ["A,1,.1", "A,1,.9", "", "A,0,.8", "A,0,.2", "# a remark", '"B, b",1,.9', '"B, b",0,.1', "", "C,1,.9"]
    (path := tmp_path / "s.csv").write_text("group,label,distance\n" + "\n".join(rows).replace(",.", ",-."))
    result = ffe.evaluate_scores(path, threshold=-0.5, distance=True)
    assert result.curves["groups"]["group"].tolist() == ["A", "B, b", "C"]
    assert "left out of the summaries: C." in result.notes[0]
    assert "undefined: B, b." in result.notes[1]
    metrics = json.loads(result.to_json(), parse_constant=pytest.fail)["metrics"]
    assert [metrics[name] for name in ("garbe", "inequity_rate", "fdr", "ser", "far_group_C", "group_threshold")] == [
        1,
        None,
        0.5,
        None,
        None,
        -0.5,
    ]


@pytest.mark.parametrize(
    "text",
    [
        "s1 a\ns2 b",
        "subject,group\r\ns1,a\r\ns2,b\r\n",
        "\ufeffRace;ID\na;s1\nb;s2\n;\n",
        "note,subject,age,group\n,s1,30,a\nseen,s2,,b",
        "name\tgroup\ns1\ta\ns1\ta\ns2\tb",
    ],
)
def test_group_files(tmp_path, text):
    (path := tmp_path / "groups.csv").write_bytes(text.encode())
    found = load_groups(path).of(3, None, ["s2", "s1", "s2"])
    assert (found.names, found.members.tolist()) == (["a", "b"], [1, 0, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s1,a\ns1,b", "two groups"),
        ("s1,a\ns2,\ns3,b", "line 2"),
        ("s1\ns2", "and its group"),
        ("s1,a\ns2,A", "may be one group"),
        ("name,age,sex\ns1,1,f", 'columns="group='),
        ("s2,a", "no group for 's1'"),
    ],
)
def test_bad_group_files(tmp_path, text, message):
    (path := tmp_path / "groups.csv").write_text(text)
    with pytest.raises(ffe.InputError, match=message):
        load_groups(path).of(1, None, ["s1"])


@pytest.mark.parametrize(
    "pattern",
    ["{0}/{0}_000{1}.jpg", "Images/{0}/frontal/0{1}.jpg", "images/{0}_000{1}.jpg", "{1}7_{0}_3{1}_f.jpg", "{1}.jpg"],
)
def test_subjects_come_from_names_only_where_the_labels_agree(pattern):
    people = ["Ann", "Ann", "Ann", "Bo"]
    pairs = PairList("", "", np.array([True, False]), [pattern.format(name, at) for at, name in enumerate(people)])
    assert subjects_of(pairs) == (people if "{0}" in pattern else None)
