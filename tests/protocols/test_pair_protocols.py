import json
import os
import pickle

import numpy as np
import pytest
import safetensors.numpy
from scipy.io import savemat

import fastfaceeval as ffe
import fold_oracles
import oracles
import scenes as sc
from fastfaceeval.cli import main
from fastfaceeval.io.bin_files import read_bin
from fastfaceeval.io.pair_protocols import read_protocol

VECTORS, SAME = fold_oracles.paired_embeddings(0, pairs=60)
PEOPLE = [(f"P{at}", f"P{at}" if same else f"Q{at}") for at, same in enumerate(SAME)]
PAIRS = [(f"{a}/{a}_0001.jpg", f"{b}/{b}_0002.jpg", int(same)) for (a, b), same in zip(PEOPLE, SAME, strict=True)]
NAMES = [name for pair in PAIRS for name in pair[:2]]
SOURCE = {"embs": VECTORS, "names": NAMES}
GENUINE_FIRST = sorted(enumerate(PAIRS), key=lambda one: -one[1][2])
FOLDS = fold_oracles.grid(lambda _: ((VECTORS[0::2] - VECTORS[1::2]) ** 2).sum(axis=1), SAME, 10)[0][:, 0].tolist()


def lfw_lines(between):
    return [between.join([a, "1", "2"] if a == b else [a, "1", b, "2"]) for a, b in PEOPLE]


TEXTS = {
    "LFW": ["10\t3", *lfw_lines("\t")],
    "RFW": lfw_lines("\t"),
    "Kaggle": ["name,imagenum1,imagenum2,", *(line + "," * (line.count(",") == 2) for line in lfw_lines(","))],
    "CALFW": [
        f"{name.split('/')[1]} {label * (at // 6 + 1)}" for at, (*names, label) in GENUINE_FIRST for name in names
    ],
    "CPLFW": ["name same_person", *(f"{name} {label}" for _, (*names, label) in GENUINE_FIRST for name in names)],
    "SLLFW": NAMES,
    "label last": [f"{a} {b} {label}" for _, (a, b, label) in GENUINE_FIRST],
    "minus one": [f"/data/{a}\t/data/{b}\t{2 * label - 1}" for a, b, label in PAIRS],
    "label first": ["10 3", *(f"{label} {a} {b}" for a, b, label in PAIRS)],
    "spreadsheet": [
        "\ufeffMy pairs for 2027;;",
        ";;",
        "First;Second;Same",
        *(f'"C:\\my faces\\{a}";{b};{str(bool(label)).upper()}'.replace("/", "\\") for a, b, label in PAIRS),
    ],
    "comma and space": [f"{a}, {b}, {label}" for a, b, label in PAIRS],
    "pandas": [line.replace(",2", ",2.0") for line in lfw_lines(",")],
    "spaces in paths": [f"my faces/{a}\tmy faces/{b}\t{label}" for a, b, label in PAIRS],
}


def folds_of(protocol, source=SOURCE, **options):
    return ffe.evaluate_pairs(protocol, source, **options).curves["folds"]["accuracy"].tolist()


def written(path, lines, end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(end.join(lines).encode())
    return path


@pytest.mark.parametrize("form", TEXTS)
@pytest.mark.parametrize("end", ["\n", "\r\n\r\n"])
def test_every_text_form_gives_the_same_folds(tmp_path, form, end):
    assert folds_of(written(tmp_path / "list.txt", TEXTS[form], end)) == FOLDS


@pytest.mark.parametrize(
    ("form", "line", "text", "cause"),
    [
        ("label last", 0, "a.jpg b.jpg", "line 1: expected 'a.jpg b.jpg 1'"),
        ("label last", 7, "a.jpg b.jpg 2", "line 8: expected"),
        ("RFW", 0, "P0\t1", "line 1: expected"),
        ("Kaggle", 1, "P0,NaN,2,", "line 2: expected"),
        ("CALFW", 4, "", "line 7: .* is a line missing"),
        ("SLLFW", 119, "", "line 119: this image has no partner"),
    ],
)
def test_no_pair_is_dropped(tmp_path, form, line, text, cause):
    with pytest.raises(ffe.InputError, match=cause):
        read_protocol(written(tmp_path / "list.txt", [*TEXTS[form][:line], text, *TEXTS[form][line + 1 :]]))


def test_development_lists_find_their_other_halves(tmp_path):
    for part, lines in (("Train", lfw_lines(",")[:40]), ("Test", lfw_lines(",")[40:])):
        written(tmp_path / f"pairsDev{part}.txt", [str(len(lines) // 2), *lines[0::2], *lines[1::2]])
        written(tmp_path / f"matchpairsDev{part}.csv", ["name,imagenum1,imagenum2", *lines[0::2]])
        written(tmp_path / f"mismatchpairsDev{part}.csv", ["name,imagenum1,name,imagenum2", *lines[1::2]])
    expected = ffe.evaluate_pairs(tmp_path / "pairsDevTest.txt", SOURCE, train=tmp_path / "pairsDevTrain.txt").metrics
    for name in ("pairsDevTest.txt", "matchpairsDevTest.csv", "mismatchpairsDevTest.csv"):
        assert ffe.evaluate_pairs(tmp_path / name, SOURCE).metrics == expected


def test_cfp_and_the_table_of_several_protocols(tmp_path, capsys):
    frontal, profile = ([f"{at:03d}/{view}/01.jpg" for at in range(120)] for view in ("frontal", "profile"))
    for letter, names in (("F", frontal), ("P", profile)):
        written(
            tmp_path / f"cfp/Protocol/Pair_list_{letter}.txt",
            [f"{at + 1} ../Data/Images/{name}" for at, name in enumerate(names)],
        )
    for views, fold, kind in np.ndindex(2, 10, 2):
        lines = [f"{2 * at + 1},{2 * at + 2}" for at in range(6 * fold + kind, 6 * fold + 6, 2)]
        written(tmp_path / f"cfp/Protocol/Split/F{'FP'[views]}/{fold + 1:02d}/{('same', 'diff')[kind]}.txt", lines)
    np.savez(tmp_path / "e.npz", embs=np.vstack([VECTORS, VECTORS + 0.2]), names=frontal + profile)
    assert main(["pairs", str(tmp_path / "cfp"), "--embeddings", str(tmp_path / "e.npz"), "--json", "-"]) == 0
    out, err = capsys.readouterr()
    both = json.loads(out)
    assert [one["settings"]["dataset"] for one in both] == ["CFP-FF", "CFP-FP"]
    assert both[0]["curves"]["folds"]["accuracy"] == FOLDS != both[1]["curves"]["folds"]["accuracy"]
    assert f"{50 * sum(one['metrics']['accuracy'] for one in both):.3f}" in next(
        line for line in err.splitlines() if line.startswith("mean")
    )
    with pytest.raises(ffe.InputError, match="60 of the images have no embedding"):
        folds_of(tmp_path / "cfp/Protocol/Split/FP", {"embs": VECTORS, "names": frontal})


def test_agedb(tmp_path):
    def fold(first):
        images = sc.cells([{"name": name[:-4].split("/")[1], "age": 30} for name in NAMES[2 * first : 2 * first + 12]])
        return {"pairs": images.reshape(6, 2).T, "labels": np.where(SAME[None, first : first + 6], 1, -1)}

    savemat(tmp_path / "agedb.mat", {"splits": sc.cells([fold(first) for first in range(0, 60, 6)])})
    assert folds_of(tmp_path / "agedb.mat") == FOLDS


ITEMS = {
    "bytes": lambda data: data,
    "bytearray": bytearray,
    "column": lambda data: np.frombuffer(data, np.uint8).reshape(-1, 1).copy(),
    "vector": lambda data: np.frombuffer(data, np.uint8).copy(),
}


@pytest.mark.parametrize("version", range(6))
@pytest.mark.parametrize("item", ITEMS)
def test_bin_files(tmp_path, version, item):
    images = [b"\xff\xd8" + bytes([at]) for at in range(120)]
    labels = {"bytes": SAME.tolist(), "column": SAME}.get(item, list(SAME))
    (tmp_path / "lfw.bin").write_bytes(pickle.dumps((list(map(ITEMS[item], images)), labels), version))
    assert read_bin(tmp_path / "lfw.bin")[0] == images
    assert folds_of(tmp_path / "lfw.bin", VECTORS) == FOLDS


def test_bin_from_python_2_and_bin_of_embeddings(tmp_path):
    (tmp_path / "old.bin").write_bytes(b"\x80\x02](U\x02\xff\xd8U\x01\xe9e]\x88a\x86.")
    assert read_bin(tmp_path / "old.bin")[0] == [b"\xff\xd8", b"\xe9"]
    (tmp_path / "temp.bin").write_bytes(pickle.dumps((np.asfortranarray(VECTORS), SAME.tolist())))
    assert folds_of(tmp_path / "temp.bin", tmp_path / "temp.bin") == FOLDS
    with pytest.raises(ffe.InputError, match=r"needs the shape \(120, dimensions\)"):
        folds_of(tmp_path / "temp.bin", VECTORS[2:])


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_bin_files_run_no_code(tmp_path):
    for content, cause in (
        ([Trap(tmp_path / "ran")] * 2, "mkdir.*never run"),
        ([np.array([None])] * 2, "damaged"),
        ([9**9] * 2, "damaged"),
    ):
        (tmp_path / "bad.bin").write_bytes(pickle.dumps((content, [True])))
        with pytest.raises(ffe.InputError, match=cause):
            read_bin(tmp_path / "bad.bin")
    assert not (tmp_path / "ran").exists()


def test_damaged_bin_files_are_refused_or_read(tmp_path):
    whole, rng, refused = pickle.dumps(([np.zeros(3, np.uint8), b"ab"], [np.True_]), 3), np.random.default_rng(0), 0
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] = rng.integers(256)
        (tmp_path / "bad.bin").write_bytes(damaged)
        try:
            assert len(read_bin(tmp_path / "bad.bin")[0]) == 2
        except ffe.InputError:
            refused += 1
    assert refused > 300


def test_other_embedding_containers(tmp_path):
    protocol = written(tmp_path / "list.txt", TEXTS["LFW"])
    savemat(tmp_path / "cells.mat", {"features": VECTORS, "names": sc.cells(NAMES)})
    savemat(tmp_path / "padded.mat", SOURCE)
    safetensors.numpy.save_file({"embeddings": VECTORS}, tmp_path / "one.safetensors", {"names": json.dumps(NAMES)})
    safetensors.numpy.save_file(dict(zip(NAMES, VECTORS, strict=True)), tmp_path / "each.safetensors")
    for name in ("cells.mat", "padded.mat", "one.safetensors", "each.safetensors"):
        assert folds_of(protocol, tmp_path / name) == FOLDS
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
        with pytest.raises(ffe.InputError, match="damaged"):
            folds_of(protocol, tmp_path / name)


def test_torch_containers(tmp_path):
    torch, protocol = pytest.importorskip("torch"), written(tmp_path / "list.txt", TEXTS["LFW"])
    tensor = torch.tensor(VECTORS)
    for content in (tensor, {"embs": tensor, "names": NAMES}, dict(zip(NAMES, tensor[:, None], strict=True))):
        torch.save(content, tmp_path / "e.pt")
        assert folds_of(protocol, tmp_path / "e.pt") == FOLDS
    torch.save({"embs": Trap(tmp_path / "ran")}, tmp_path / "e.pt")
    with pytest.raises(ffe.InputError, match="more than tensors"):
        folds_of(protocol, tmp_path / "e.pt")
    assert not (tmp_path / "ran").exists()
    pytest.importorskip("safetensors.torch").save_file({"embs": tensor.bfloat16()}, tmp_path / "e.safetensors")
    scores = [ffe.evaluate_pairs(protocol, source).scores for source in (tmp_path / "e.safetensors", tensor.bfloat16())]
    np.testing.assert_array_equal(*scores)


VIDEOS = [f"{person}/{side}" for pair in PEOPLE for side, person in enumerate(pair)]
FRAMES = [vector + np.random.default_rng(at).normal(0, 0.2, (at % 12 + 1, 12)) for at, vector in enumerate(VECTORS)]


def splits(tmp_path, corrected=False):
    lines = [
        f"{at // 6 + 1}, {at % 6 + 1}, {VIDEOS[2 * at]}, {VIDEOS[2 * at + 1]}, {'0, ' * corrected}{int(same)}"
        for at, same in enumerate(SAME)
    ]
    return written(
        tmp_path / "splits.txt", ["split number, pair number in split, first name, second name, is same:", *lines]
    )


def video_cosines(pooling, limit=None):
    frames = [oracles.unit(video[:limit]) for video in FRAMES]
    if pooling == "pooled":
        frames = [oracles.unit([video.mean(axis=0)]) for video in frames]
    reduce = {"min": np.min, "max": np.max}.get(pooling, np.mean)
    return [1 - reduce(2 - 2 * a @ b.T) / 2 for a, b in zip(frames[0::2], frames[1::2], strict=True)]


@pytest.mark.parametrize("pooling", ["pooled", "min", "mean", "max"])
@pytest.mark.parametrize("limit", [None, 3])
def test_video_frames(tmp_path, pooling, limit):
    names = [
        f"aligned\\{video}\\0.{8 + at}.jpg"
        for video, frames in zip(VIDEOS, FRAMES, strict=True)
        for at in range(len(frames))
    ]
    order = np.argsort(names)
    source = {"embs": np.vstack(FRAMES)[order], "names": np.array(names)[order]}
    result = ffe.evaluate_pairs(splits(tmp_path), source, video_pooling=pooling, max_frames=limit)
    np.testing.assert_allclose(result.scores, video_cosines(pooling, limit), rtol=0, atol=1e-6)
    expected = fold_oracles.grid(lambda _: 2 - 2 * np.array(video_cosines(pooling, limit)), SAME, 10)[0][:, 0]
    np.testing.assert_array_equal(result.curves["folds"]["accuracy"], expected)


def test_youtube_faces_other_files(tmp_path):
    by_video = {"embs": VECTORS, "names": VIDEOS}
    assert folds_of(splits(tmp_path, corrected=True), by_video) == FOLDS
    assert "corrected" in ffe.evaluate_pairs(tmp_path / "splits.txt", by_video).notes[0]
    table = np.column_stack([np.arange(1.0, 121).reshape(60, 2), SAME]).reshape(10, 6, 3).transpose(1, 2, 0)
    savemat(tmp_path / "meta.mat", {"Splits": table, "video_names": sc.cells(VIDEOS)})
    assert folds_of(tmp_path / "meta.mat", by_video) == FOLDS
    for video, frames in zip(VIDEOS, FRAMES, strict=True):
        (tmp_path / "descriptors" / video).parent.mkdir(parents=True, exist_ok=True)
        savemat(
            tmp_path / "descriptors" / f"{video.replace('/', '/aligned_video_')}.mat", {"VID_DESCS_CSLBP": frames.T}
        )
    result = ffe.evaluate_pairs(tmp_path / "meta.mat", tmp_path / "descriptors", descriptor="CSLBP", max_frames=5)
    np.testing.assert_allclose(result.scores, video_cosines("pooled", 5), rtol=0, atol=1e-6)
