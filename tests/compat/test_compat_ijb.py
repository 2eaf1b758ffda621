import subprocess
import sys

import numpy as np
import pytest

import fastfaceeval as ffe
import oracles
from fastfaceeval.compat import ijb_evals, insightface


@pytest.fixture
def run(release, capsys, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")

    def call(*flags):
        assert ijb_evals.main(["-d", str(release[0].parent), *map(str, flags)]) == 0
        return capsys.readouterr().out

    return call


def test_scores_travel_both_ways(release, run, tmp_path):
    with np.load(release[1]) as file:
        before = dict(file)
    untouched = release[1].read_bytes()
    run("-R", release[1], "-B")
    assert release[1].read_bytes() == untouched

    table = run("-R", release[1], "-B", "-E", "-L")
    with np.load(release[1]) as file:
        saved = dict(file)
    assert saved["names"][[0, 1, 4, 7]].tolist() == [f"IJBC_N{code}" for code in ("1D1F1", "1D1F0", "0D1F1", "0D0F0")]
    assert (saved["scores"].shape, saved["scores"].dtype, saved["label"].dtype) == ((8, 1590), np.float64, np.int64)
    np.testing.assert_array_equal(saved["embs_f"], before["embs_f"])
    np.testing.assert_array_equal(saved["scores"][4], ffe.evaluate_ijb(*release).scores)
    np.testing.assert_array_equal(saved["scores"][1], ffe.evaluate_ijb(*release, normalize=True, flip=False).scores)
    assert run("-P", release[1]) == table

    np.save(tmp_path / "IJBC.npy", saved["scores"][4])
    assert run("-P", f"{tmp_path}/*.npy,", release[0] / "meta/ijbc_template_pair_label.txt") == run("-R", release[1])


def test_one_to_n(release, run):
    metrics, out = ffe.evaluate_ijb(*release, task="identify").metrics, run("-R", release[1], "-N", "-E")
    assert f"[Mean] top1: {metrics['rank_1']:f}, top5: {metrics['rank_5']:f}" in out
    with np.load(release[1]) as file:
        assert (file["scores"].shape, file["scores"][0, 1, 75]) == ((1, 2, 101), metrics["published_tpir_at_fpir_1e-1"])
    assert f"{metrics['published_tpir_at_fpir_1e-1']:g}" in run("-N", "-P", release[1])


def test_one_to_n_plots(release, run, monkeypatch):
    from matplotlib import pyplot

    run("-R", release[1], "-N", "-E")
    shown = []
    monkeypatch.setattr(pyplot, "get_backend", lambda: "a window")
    monkeypatch.setattr(pyplot, "show", lambda: shown.extend(pyplot.gca().lines))
    run("-N", "-P", release[1])
    pyplot.close("all")
    assert shown


def test_names_are_used_and_kept(release, run):
    table, arrays = run("-R", release[1]), dict(np.load(release[1]))
    arrays["names"] = np.loadtxt(next(release[0].glob("meta/*tid_mid.txt")), str, usecols=0)
    np.savez(release[1], **{key: values[::-1] for key, values in arrays.items()})
    assert run("-R", release[1], "-E") == run("-R", release[1]) == table


def test_it_needs_a_model_or_embeddings():
    done = subprocess.run([sys.executable, "-m", "fastfaceeval.compat.ijb_evals"], capture_output=True, text=True)
    assert (done.returncode, "-R" in done.stderr) == (2, True)


def test_template_functions():
    rng = np.random.default_rng(0)
    features, templates, media = rng.standard_normal((50, 8)), rng.choice([40, 7, 900], 50), rng.integers(3, size=50)
    pooled, ids = insightface.image2template_feature(features, templates, media)
    np.testing.assert_allclose(pooled, oracles.pooled(features, templates, media), atol=1e-6)
    for order in (np.s_[:], np.s_[::-1]):
        scores = insightface.verification(pooled[order], ids[order], [7, 900], [40, 7])
        np.testing.assert_allclose(scores, [pooled[0] @ pooled[1], pooled[2] @ pooled[0]], atol=1e-6)
    chosen, chosen_ids, subjects = insightface.image2template_feature(
        features, templates, media, [900, 900, 7], [2, 2, 5]
    )
    assert (chosen.tolist(), chosen_ids.tolist(), subjects.tolist()) == (pooled[[0, 2]].tolist(), [7, 900], [5, 2])
    with pytest.raises(ffe.InputError, match="template 8 has no images"):
        insightface.verification(pooled, ids, [8], [7])
