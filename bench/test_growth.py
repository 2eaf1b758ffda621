"""Shapes in which time or memory could grow faster than the job. Each run is a whole process."""

import time

import numpy as np
import pytest

from features import people
from processes import peak_megabytes


@pytest.fixture
def measure(tmp_path, monkeypatch, record_property):
    """measure(title, command) gives its seconds and peak MB, and lists them."""
    monkeypatch.chdir(tmp_path)

    def run(title, command):
        start = time.perf_counter()
        megabytes = peak_megabytes(*command.split())
        seconds = time.perf_counter() - start
        record_property(title, f"{seconds:.1f} s, {megabytes} MB")
        return seconds, megabytes

    return run


def save(path, vectors, labels):
    np.savez(path, embs=vectors, labels=labels)


def test_identify_among_few_people(measure):
    vectors, labels = people(8, 3000, 512)
    save("p.npz", vectors[::2], labels[::2])
    save("g.npz", vectors[1::2], labels[1::2])
    assert measure("identify, 8 people, 12,000 x 12,000", "identify --probes p.npz --gallery g.npz")[1] < 500


def test_report_on_few_people(measure):
    save("e.npz", *people(10, 3000, 512))
    plain = measure("allpairs, 10 people x 3,000", "allpairs --embeddings e.npz")
    reported = measure("the same with --out", "allpairs --embeddings e.npz --out report")
    assert reported[1] < 2 * plain[1]


def test_report_on_many_people_against_few(measure):
    vectors, labels = people(300_000, 1, 128)
    save("e.npz", vectors, labels)
    save("a.npz", vectors[:100] + vectors[100:200], labels[:100])
    measure("allpairs, 300,000 against 100", "allpairs --embeddings e.npz --against a.npz")
    measure("the same with --out", "allpairs --embeddings e.npz --against a.npz --out report")


def test_all_shards_in_one_process(measure):
    save("e.npz", *people(20_000, 10, 128))
    whole = measure("allpairs of 200,000", "allpairs --embeddings e.npz")
    sharded = measure("the same as --shard all/32", "allpairs --embeddings e.npz --shard all/32 --parts parts")
    merged = measure("merge of those", "merge parts")
    assert max(sharded[1], merged[1]) < 2 * whole[1]


def test_merging_embeddings(measure):
    import fastfaceeval as ffe

    pictures = np.random.default_rng(0).integers(256, size=(100_000, 4, 4, 3), dtype=np.uint8)
    mixing = np.random.default_rng(1).standard_normal((48, 512), np.float32)
    model = ffe.Recogniser(lambda batch: batch.reshape(-1, 48) @ mixing, size=4, sample_check=False)
    for index in range(8):
        ffe.embed(pictures, model, shard=ffe.Shard(index, 8, "parts"))
    assert measure("merge of 410 MB of embeddings", "merge parts -o e.npz")[1] < 250


@pytest.mark.parametrize("form", ["labels.txt", "names.txt", "folders"])
def test_one_long_label(measure, tmp_path, form):
    vectors, numbers = people(500_000, 2, 16)
    np.savez("a.npz", embs=vectors[:100] + vectors[100:200], labels=[f"p{number}" for number in numbers[:100]])
    peaks = []
    for last in ("q", "q" * 250):
        labels = [*(f"p{number}" for number in numbers[:-1]), last]
        names = [f"{label}/{at}.jpg" for at, label in enumerate(labels)]
        short_names = [f"{at}.jpg" for at in range(len(labels))]
        command = "allpairs --embeddings e.npy --against a.npz --labels labels.txt"
        np.save("e.npy", vectors)
        (tmp_path / "labels.txt").write_text("\n".join(labels))
        if form != "labels.txt":
            (tmp_path / "labels.txt").write_text("\n".join(map(" ".join, zip(short_names, labels, strict=True))))
            rows = zip(names if form == "folders" else short_names, vectors[:, :4].round(3).tolist(), strict=True)
            (tmp_path / "e.csv").write_text("".join(f"{name},{str(values)[1:-1]}\n" for name, values in rows))
            np.savez("a.npz", embs=vectors[:100, :4] + 1, labels=labels[:100])
            command = "allpairs --embeddings e.csv --against a.npz" + " --labels labels.txt" * (form != "folders")
        peaks.append(measure(f"a million labels from {form}, the longest of {len(last)}", command)[1])
    assert peaks[1] < 1.2 * peaks[0]
