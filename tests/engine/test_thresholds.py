"""A printed threshold gives the printed errors, and a grid of thresholds never hides a model's accuracy."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import people
from fastfaceeval.cli import main

COMMANDS = {
    "scores": "scores s.csv",
    "distances": "scores s.csv --distance",
    "allpairs": "allpairs --embeddings e.npz",
    "euclidean": "allpairs --embeddings e.npz --metric euclidean",
    "pairs": "pairs p.txt --embeddings e.npz",
    "euclidean pairs": "pairs p.txt --embeddings e.npz --metric euclidean",
}


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("offset", [0, 30], ids=["spread", "crowded"])
def test_a_printed_threshold_typed_back_in(tmp_path, monkeypatch, capsys, name, offset):
    monkeypatch.chdir(tmp_path)
    faces = people.make(30, noise=1.2)
    faces["embs"] += offset
    np.savez("e.npz", **faces)
    left, right, listed = people.pairs_of(faces, 2000)
    Path("p.txt").write_text("".join(f"{a} {b} {int(same)}\n" for a, b, same in listed))
    scores = people.cosines(faces["embs"], faces["embs"])[left, right]
    scores = 1 - scores if name == "distances" else scores
    Path("s.csv").write_text("".join(f"{score},{1 - at % 2}\n" for at, score in enumerate(scores)))

    def run(*more):
        assert main([*COMMANDS[name].split(), "--far", "0.1", "--json", "out.json", *more]) == 0
        return json.loads(Path("out.json").read_text())["metrics"], capsys.readouterr().out

    metrics, printed = run()
    typed = re.search(r"is at (?:least|most) (\S+)\. That", " ".join(printed.split()))[1]
    assert re.search(rf"^1e-1 .* {typed} ", printed, re.MULTILINE)
    again, printed = run("--threshold", typed, "--details")
    assert again["false_accepts"] == metrics["false_accepts_at_far_1e-1"]
    assert again["recall"] == metrics["tar_at_far_1e-1"]
    assert f"At the threshold {typed}" in printed


def test_the_exact_rule_replaces_a_grid_that_is_too_coarse():
    faces = people.make(30, noise=0.1)
    listed = people.pairs_of(faces, 600)[2]
    assert ffe.evaluate_pairs(listed, faces).settings["rule"] == "insightface"
    faces["embs"] += 100
    result = ffe.evaluate_pairs(listed, faces)
    assert (result.settings["rule"], result.metrics["auc"]) == ("exact", 1)
    assert result.metrics["accuracy"] > 0.99
    assert ffe.evaluate_pairs(listed, faces, rule="insightface").metrics["accuracy"] == 0.5


def test_a_printed_threshold_is_short(tmp_path, capsys):
    (path := tmp_path / "s.csv").write_text("score,label\n0.1,0\n0.5243,0\n0.4,1\n0.9,1\n")
    assert main(["scores", str(path), "--far", "0", "--details"]) == 0
    assert re.search(r"threshold \(score\) +0.524301\n", capsys.readouterr().out)
