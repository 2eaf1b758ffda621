import numpy as np
import pytest

import fastfaceeval as ffe
import megafaces as mega
import oracles


def check(result, features, left_out=()):
    probes, same = [features[name] for name in mega.PROBES], mega.PEOPLE[:, None] == mega.PEOPLE
    genuine = oracles.cosines(probes, probes)
    for size, names in mega.LISTS.items():
        impostor = oracles.cosines(probes, [features[name] for name in names if name not in left_out])
        ahead = np.array([np.sum(impostor[a] > genuine[a, b]) for a, b in np.argwhere(same) if a != b])
        assert result.curves["cmc"][f"rate_{size}"].tolist() == [np.mean(ahead < rank) for rank in range(1, 101)]
        rejected, _, false_rejects = oracles.at_far(genuine[np.triu(same, 1)], impostor.ravel(), 0.025)
        assert result.metrics[f"tar_at_far_2.5e-2_among_{size}"] == (45 - false_rejects) / 45
    assert result.metrics["threshold_at_far_2.5e-2"] == pytest.approx(rejected, abs=1e-6)
    assert 0 < result.metrics["rank_1"] == result.metrics["rank_1_among_300"] < result.metrics["rank_1_among_10"]


@pytest.mark.parametrize("ending", ["_model.bin", ".npy"])
def test_matches_brute_force(device, tmp_path, ending):
    features = mega.write(tmp_path, ending)
    check(ffe.evaluate_megaface(*mega.arguments(tmp_path), ending=ending, far=[0.025], device=device), features)


def test_intervals_do_not_depend_on_the_shards(tmp_path):
    features = mega.write(tmp_path)
    options = {"ending": "_model.bin", "far": [0.025], "analyse": True}
    single, sharded = (
        ffe.evaluate_megaface(*mega.arguments(tmp_path), shard=shard, **options) for shard in (None, ffe.Shard(None, 3))
    )
    check(single, features)
    assert single.intervals == sharded.intervals
    assert all(
        single.intervals[name][0] <= single.metrics[name] < single.intervals[name][1]
        for name in ("rank_1", "tar_at_far_2.5e-2")
    )


def test_noise_lists(tmp_path):
    features = mega.write(tmp_path)
    (tmp_path / "probes.txt").write_text("# comment\r\nP_1_7.png\r\nNobody_1.png\r\n")
    (tmp_path / "others.txt").write_text(f"{mega.DISTRACTORS[30]}\n0.9\t{mega.DISTRACTORS[100]}\n")
    noise = {"probe_noise": tmp_path / "probes.txt", "distractor_noise": tmp_path / "others.txt"}
    result = ffe.evaluate_megaface(*mega.arguments(tmp_path), ending="_model.bin", far=[0.025], **noise)
    features[mega.PROBES[7]] = oracles.unit([features[mega.PROBES[row]] for row in (6, 8, 9, 10, 11)]).sum(axis=0)
    check(result, features, left_out=(mega.DISTRACTORS[30], mega.DISTRACTORS[100]))
    assert [note[:16] for note in result.notes] == ["1 of the 2 entri", "2 of the 2 entri"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        (lambda path: path.write_bytes(b""), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes() + b"\0"), "differs"),
        (lambda path: path.write_bytes(path.read_bytes()[:16] + bytes(32)), "all zeros"),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("row", [0, 277])
def test_a_bad_feature_file_is_named(tmp_path, spoil, cause, row):
    mega.write(tmp_path)
    spoil(tmp_path / "megaface" / f"{mega.DISTRACTORS[row]}_model.bin")
    with pytest.raises(ffe.InputError, match=f"/{row}_0.jpg_model.bin: .*{cause}"):
        ffe.evaluate_megaface(*mega.arguments(tmp_path), ending="_model.bin")
