"""BLUFR, against whole score matrices and the original's figures."""

import json

import numpy as np
import pytest

import fastfaceeval as ffe
import made_up
import networks as nw
from fastfaceeval.cli import main

RNG = np.random.default_rng(0)
PEOPLE = np.repeat(np.arange(90), RNG.integers(1, 7, 90))
VECTORS = np.float32(RNG.standard_normal((90, 24))[PEOPLE] + 0.8 * RNG.standard_normal((len(PEOPLE), 24)))
NAMES = np.array([f"P{person}/P{person}_{row:04}.jpg" for row, person in enumerate(PEOPLE)])
TRIALS = list(made_up.blufr_trials(PEOPLE))
RATES = {"far": [1e-6, 1e-3, 0.05], "fpir": [1e-4, 0.1, 0.5]}


def plain_share(genuine, impostors, rate, is_first=True):
    """A pair that failed has -inf."""
    errors = int(rate * len(impostors) + 0.5)
    accepted = genuine >= np.sort(impostors)[-errors] if errors else genuine > impostors.max()
    return (accepted & is_first & np.isfinite(genuine)).mean()


def plain_trials(trials=TRIALS, failed=()):
    units = VECTORS / np.linalg.norm(VECTORS.astype(float), axis=1, keepdims=True)
    scores, same = units @ units.T, np.equal.outer(PEOPLE, PEOPLE)
    scores[failed, :] = scores[:, failed] = -np.inf
    for test, gallery, probes in trials:
        pairs = tuple(test[side] for side in np.triu_indices(len(test), 1))
        row = [plain_share(scores[pairs][same[pairs]], scores[pairs][~same[pairs]], rate) for rate in RATES["far"]]
        found, mates = scores[np.ix_(probes, gallery)], same[np.ix_(probes, gallery)]
        mated = mates.any(axis=1)
        is_first = found[mated].argmax(axis=1) == mates[mated].argmax(axis=1)
        yield row + [plain_share(found[mates], found[~mated].max(axis=1), rate, is_first) for rate in RATES["fpir"]]


def by_trial(result):
    return np.column_stack(list(result.curves["trials"].values())[1:])


@pytest.fixture
def config(tmp_path):
    return made_up.write_blufr(tmp_path / "blufr_lfw_config.mat", NAMES, PEOPLE)


@pytest.mark.parametrize("analyse", [None, True])
def test_each_trial_and_the_published_figure(config, device, analyse):
    rows = RNG.permutation(len(NAMES))
    embeddings = {"embs": VECTORS[rows], "names": NAMES[rows]}
    result = ffe.evaluate_blufr(config, embeddings=embeddings, **RATES, device=device, analyse=analyse)
    plain = np.array(list(plain_trials()))
    assert by_trial(result) == pytest.approx(plain)
    published = plain.mean(axis=0) - plain.std(axis=0, ddof=1)
    for name, value in (("published_vr_at_far_1e-3", published[1]), ("published_dir_at_fpir_1e-1", published[4])):
        assert result.metrics[name] == pytest.approx(value)
        assert not analyse or result.intervals[name][0] < value < result.intervals[name][1]


def test_images_without_a_face(config):
    kept = np.arange(len(NAMES)) % 11 > 0
    options = {"embeddings": {"embs": VECTORS[kept], "names": NAMES[kept]}, **RATES}
    with pytest.raises(ffe.InputError, match=r"images are not in it, such as 'P0_0000\.jpg'"):
        ffe.evaluate_blufr(config, **options)
    rest = [[rows[kept[rows]] for rows in trial] for trial in TRIALS]
    for missing, plain in (("skip", plain_trials(rest)), ("reject", plain_trials(failed=np.flatnonzero(~kept)))):
        found = ffe.evaluate_blufr(config, **options, missing=missing, analyse=True)
        assert by_trial(found) == pytest.approx(np.array(list(plain)))


def test_a_model_and_a_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = nw.write_folder(tmp_path / "data/lfw", nw.crops())
    made_up.write_blufr(tmp_path / "data/blufr_lfw_config.mat", names, np.arange(24) // 4)
    nw.write_onnx(tmp_path / "m.onnx")
    assert main(["embed", "data/lfw", "--model", "m.onnx", "-o", "e.npz"]) == 0
    stored = ffe.evaluate_blufr("data/blufr_lfw_config.mat", embeddings="e.npz")
    (cell,) = ffe.run(models={"m": "m.onnx"}, benchmarks=["blufr"], data="data", out="out")
    assert cell.metrics == stored.metrics


@pytest.mark.parametrize(
    ("arrays", "flags", "message"),
    [
        ({"embs": VECTORS}, [], "the rows need their images' names"),
        ({"embs": VECTORS, "names": np.char.add("x/y", np.char.replace(NAMES, "/", ""))}, [], "its names are like"),
        ({"embs": VECTORS, "names": NAMES}, ["--far", "0.5"], "FAR may be at most"),
    ],
)
def test_bad_input(config, tmp_path, capsys, arrays, flags, message):
    np.savez(tmp_path / "e.npz", **arrays)
    assert main(["blufr", str(config), "--embeddings", str(tmp_path / "e.npz"), *flags]) == 2
    assert message in capsys.readouterr().err


def test_a_config_that_counts_from_zero(tmp_path):
    path = made_up.write_blufr(tmp_path / "c.mat", NAMES, PEOPLE, [[rows - 1 for rows in trial] for trial in TRIALS])
    with pytest.raises(ffe.InputError, match=r"c\.mat.*not listed"):
        ffe.evaluate_blufr(path, embeddings={"embs": VECTORS, "names": NAMES})


def test_lfw(data):
    expected = json.loads((data.parent / "expected/blufr.json").read_text())
    rates = {"far": expected["verification_fars"][1:-1], "fpir": expected["open_set_fars"][1:]}
    result = ffe.evaluate_blufr(data / "blufr/blufr_lfw_config.mat", embeddings=data / "lfw/mobilefacenet.npz", **rates)
    verification, search = np.hsplit(by_trial(result), [5])
    one_pair = 1 / result.counts["genuine"]
    assert verification == pytest.approx(np.array(expected["vr_by_trial"])[:, 1:-1], abs=one_pair)
    assert search == pytest.approx(np.array(expected["dir_rank_1_by_trial"])[:, 1:], abs=1e-12)
    at_rank_10 = np.mean(expected["dir_rank_10_by_trial"], axis=0)[2]
    assert result.curves["dir_by_rank"]["mean"][9] == pytest.approx(at_rank_10, abs=1e-12)
    headline = [result.metrics[name] for name in ("published_vr_at_far_1e-3", "published_dir_at_fpir_1e-2")]
    assert headline == pytest.approx([0.9934, 0.9598], abs=5e-5)
