"""The Accumulator, and the kinds of sets that the Validator takes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.compat import adaface
from packing import PACKED, bgr_planes, write_memfile

CROPS = nw.crops()
VECTORS = nw.expected(CROPS).astype(np.float32)
PEOPLE = np.arange(24) // 4


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_batches_in_order_are_copied():
    accumulator = ffe.Accumulator(24)
    buffer = np.empty((8, nw.DIM), np.float32)
    for rows in np.arange(24).reshape(3, 8):
        buffer[:] = VECTORS[rows]
        accumulator.add(buffer, mirrored=-buffer, labels=PEOPLE[rows])
    gathered = accumulator.gather()
    assert np.array_equal(gathered["embs"], VECTORS)
    assert np.array_equal(gathered["embs_f"], -VECTORS)
    assert np.array_equal(gathered["labels"], PEOPLE)
    with pytest.raises(ffe.InputError, match="no batch"):
        accumulator.gather()


def test_indices_restore_the_order_and_drop_padding():
    accumulator = ffe.Accumulator(24)
    for rows in np.array_split(np.r_[np.random.default_rng(0).permutation(24), 0, 1], 5):
        accumulator.add(VECTORS[rows], rows)
    assert np.array_equal(accumulator.gather()["embs"], VECTORS)


@pytest.mark.parametrize(("count", "message"), [(20, "4 of the 24 images have no embedding"), (26, "index 24")])
def test_a_wrong_count(count, message):
    accumulator = ffe.Accumulator(24)
    accumulator.add(np.ones((count, 4)))
    with pytest.raises(ffe.InputError, match=message):
        accumulator.gather()


def test_loaders():
    data = pytest.importorskip("torch.utils.data")

    def gathered(**options):
        loader = data.DataLoader(VECTORS, **options)
        accumulator = ffe.Accumulator(loader)
        for batch in loader:
            accumulator.add(batch.requires_grad_())
        return accumulator.gather()["embs"]

    assert np.array_equal(gathered(batch_size=5), VECTORS)
    assert np.array_equal(gathered(batch_sampler=[list(range(10)), list(range(10, 24))]), VECTORS)
    with pytest.raises(ffe.InputError, match="give each batch's indices"):
        gathered(batch_size=5, shuffle=True)
    with pytest.raises(ffe.InputError, match="in_order=False"):
        gathered(batch_size=5, in_order=False)

    class Backwards(data.BatchSampler):
        def __iter__(self):
            return iter(list(super().__iter__())[::-1])

    class Fickle(data.RandomSampler):
        def set_epoch(self, epoch):
            pass

    assert np.array_equal(gathered(batch_sampler=Backwards(range(24), 5, False)), VECTORS)
    with pytest.raises(ffe.InputError, match="another order each time"):
        gathered(batch_size=5, sampler=Fickle(VECTORS))


RANKS = """
import time, numpy as np, torch
from torch.utils.data import DataLoader, DistributedSampler
import fastfaceeval as ffe

torch.distributed.init_process_group("gloo")
rows = np.arange(23 * 4, dtype=np.float32).reshape(23, 4)
loader = DataLoader(rows, 5, sampler=DistributedSampler(rows, shuffle=True))
accumulator = ffe.Accumulator(loader)
for epoch in range(2):
    loader.sampler.set_epoch(epoch)
    for batch in loader:
        accumulator.add(batch)
    loader.sampler.set_epoch(9)
    assert np.array_equal(accumulator.gather()["embs"], rows)
time.sleep(2)  # torch 2.6 can hang if its group is destroyed straight after any exchange
torch.distributed.destroy_process_group()
"""


def test_ranks_with_a_padded_sampler():
    pytest.importorskip("torch")
    Path("loop.py").write_text(RANKS)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    assert subprocess.run([*launcher, "--nproc-per-node=2", "loop.py"], timeout=200).returncode == 0


def test_the_validator_takes_arrays_folders_and_names():
    nw.write_folder(Path("people"), CROPS)
    Path("data").mkdir()
    single = ffe.evaluate_pairs(nw.write_bin(Path("data/cfp_fp.bin"), CROPS), model=ffe.Recogniser(nw.forward, size=16))
    sets = {
        "named": "cfp_fp",
        "pairs": (CROPS[np.ravel(nw.PAIRS)], nw.SAME),
        "labelled": (CROPS, PEOPLE),
        "folder": "people",
        "packed": PACKED / "train.rec",
    }
    validator = ffe.Validator(sets, data="data", size=16)
    metrics = validator(nw.forward)
    assert metrics["named/accuracy"] == metrics["pairs/accuracy"] == single.metrics["accuracy"]
    assert [key for key in metrics if key.startswith("named/")] == ["named/accuracy"]
    people = [validator.results[name].metrics for name in ("labelled", "folder", "packed")]
    assert people[0] == people[1] == people[2]
    assert "named/auc" in ffe.Validator(sets, data="data", size=16, all_metrics=True)(nw.forward)


@pytest.mark.parametrize("kind", [bool, int])
def test_a_flag_for_each_image_is_not_taken_for_a_person(kind):
    with pytest.raises(ffe.InputError, match="one for each pair"):
        ffe.Validator((CROPS[np.ravel(nw.PAIRS)], np.repeat(nw.SAME, 2).astype(kind)), size=16)


def test_a_name_needs_its_folder():
    with pytest.raises(ffe.InputError, match="give the folder"):
        ffe.Validator("lfw")


def test_adaface_gets_its_validation_data():
    large = CROPS.repeat(7, 1).repeat(7, 2)
    listed = large[np.ravel(nw.PAIRS)]
    for name in ("agedb_30", "cfp_fp", "cplfw", "calfw"):
        nw.write_bin(Path(f"{name}.bin"), large)
    write_memfile(Path("lfw"), listed, nw.SAME)
    for _ in ("made", "read again"):
        data = adaface.get_val_data(".")
        assert all(np.array_equal(data[at], bgr_planes(listed)) for at in (0, 1, 2, 6, 8))
        assert all(np.array_equal(data[at], nw.SAME) for at in (3, 4, 5, 7, 9))
