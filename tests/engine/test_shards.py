import json
import os
import subprocess
import sys

import numpy as np
import pytest

import fastfaceeval as ffe
import megafaces as mega
import oracles
from fastfaceeval.cli import main
from fastfaceeval.protocols.all_pairs.search import Search


def labelled(path, rows, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(20 + 5 * seed, size=rows)
    vectors = oracles.adverse_vectors("ties", rng, rows, 6) + np.eye(40, 6)[labels] * 3
    np.savez(path, embs=vectors, names=[f"{label}/{seed}_{row}.jpg" for row, label in enumerate(labels)])
    return str(path)


@pytest.fixture
def commands(tmp_path):
    first, second = labelled(tmp_path / "a.npz", 150, 0), labelled(tmp_path / "b.npz", 9, 1)
    mega.write(tmp_path / "mega")
    distractors, probes, lists = map(str, mega.arguments(tmp_path / "mega"))
    return {
        "allpairs": ["allpairs", "--embeddings", first, "--far", "0", "1e-3", "0.2", "--threshold", "0.5"],
        "two sets": ["allpairs", "--embeddings", second, "--against", first, "--far", "0.05"],
        "identify": ["identify", "--probes", second, "--gallery", first],
        "megaface": ["megaface", distractors, probes, "_model.bin", "--lists", lists, "--far", "1e-6", "0.025"],
    }


def figures(text):
    document = json.loads(text)
    return {key: document[key] for key in ("metrics", "counts", "curves", "worst", "notes", "unresolved")}


@pytest.fixture
def run(capsys):
    def call(*arguments):
        capsys.readouterr()
        assert main([*map(str, arguments), "--json", "-"]) == 0
        return figures(capsys.readouterr().out)

    return call


@pytest.mark.parametrize("name", ["allpairs", "two sets", "identify", "megaface"])
@pytest.mark.parametrize("total", [2, 13])
def test_parts_merge_into_the_single_run(commands, run, tmp_path, name, total):
    for index in range(total):
        assert main([*commands[name], "--shard", f"{index}/{total}", "--parts", str(tmp_path / "parts")]) == 0
    assert run("merge", tmp_path / "parts") == run(*commands[name]) == run(*commands[name], "--shard", f"all/{total}")


def test_a_killed_run_resumes(commands, run, tmp_path, monkeypatch):
    expected, compute, done = run(*commands["allpairs"]), Search.compute, []

    def mortal(self, index, total):
        done.append(index)
        if len(done) == 3:
            raise KeyboardInterrupt
        return compute(self, index, total)

    monkeypatch.setattr(Search, "compute", mortal)
    sharded = [*commands["allpairs"], "--shard", "all/4", "--parts", str(tmp_path / "parts")]
    assert main(sharded) == 130
    assert run(*sharded) == expected
    assert done == [0, 1, 2, 2, 3]


def test_wrong_parts_are_refused(commands, tmp_path, capsys):
    def part(folder, shard, *more):
        assert main([*commands["allpairs"], *more, "--shard", shard, "--parts", str(tmp_path / folder)]) == 0
        return next((tmp_path / folder).glob(f"part-{shard[0]}-*"))

    first, second, third, other = part("a", "0/2"), part("a", "1/2"), part("b", "1/3"), part("c", "1/2", "--worst", "3")
    with np.load(tmp_path / "a.npz") as file:
        arrays = dict(file)
    arrays["embs"][77, 0] += 1e-3
    np.savez(tmp_path / "a.npz", **arrays)
    changed, damaged = part("d", "1/2"), tmp_path / "damaged.npz"
    damaged.write_bytes(second.read_bytes()[:-300])
    for parts, cause in (
        ([first], "1 of the 2 parts are missing: 1"),
        ([first, second, first], "given more than once: 0"),
        ([first, third], "number of shards"),
        ([first, other], "differ in settings"),
        ([first, changed], "differ in data"),
        ([first, damaged], "damaged"),
        ([tmp_path / "a.npz"], "not a part"),
    ):
        with pytest.raises(ffe.InputError, match=cause):
            ffe.merge_parts(parts)
    for options in (["0/2", "--parts", str(tmp_path / "a")], ["2/2", "--parts", str(tmp_path)], ["0/2"], ["half"]):
        assert main([*commands["allpairs"], "--shard", *options]) == 2
    assert "other data or options" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["allpairs", "identify"])
def test_two_processes_under_torchrun(commands, run, name):
    pytest.importorskip("torch")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "fastfaceeval"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [*launcher, *commands[name], "--json", "-"], capture_output=True, text=True, env=environment, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["settings"]["shards"] == 2
    assert figures(done.stdout) == run(*commands[name])
