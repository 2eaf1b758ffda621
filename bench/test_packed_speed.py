"""`embed` on a million packed images, against the same images in a folder. The model is tiny, so reading shows."""

import shutil
import struct
import sys
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

from processes import peak_megabytes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import networks as nw
from packing import write_tar, write_zip

COUNT, SHARDS, EACH = 1_000_000, 10, 50
JPEGS = [nw.encoded(crop, "JPEG") for crop in nw.crops()]


def image(at):
    """The bytes after a JPEG's end make each image distinct."""
    return JPEGS[at % len(JPEGS)] + b"%08d" % at


def name(at):
    return f"{at // EACH:07}/{at:08}.jpg"


def shards():
    return enumerate(range(first, first + COUNT // SHARDS) for first in range(0, COUNT, COUNT // SHARDS))


def table(rows):
    images = [{"bytes": image(at), "path": name(at)} for at in rows]
    return pyarrow.table({"image": images, "label": [at // EACH for at in rows]})


def recordio(folder):
    with open(folder / "train.rec", "wb") as records, open(folder / "train.idx", "w") as index:
        for at in range(COUNT):
            record = struct.pack("<IfQQ", 0, at // EACH, at, 0) + image(at)
            index.write(f"{at}\t{records.tell()}\n")
            records.write(struct.pack("<II", 0xCED7230A, len(record)) + record + bytes(-len(record) % 4))


def zip_archive(folder):
    write_zip(folder / "faces.zip", {name(at): image(at) for at in range(COUNT)})


def tar_archive(folder):
    write_tar(folder / "faces.tar", {name(at): image(at) for at in range(COUNT)})


def webdataset(folder):
    for shard, rows in shards():
        samples = (((f"{at:08}.cls", b"%d" % (at // EACH)), (f"{at:08}.jpg", image(at))) for at in rows)
        write_tar(folder / f"faces-{shard:03}.tar", dict(file for sample in samples for file in sample))


def parquet_files(folder):
    for shard, rows in shards():
        parquet.write_table(table(rows), folder / f"train-{shard:03}.parquet")


def arrow_files(folder):
    for shard, rows in shards():
        content = table(rows)
        with pyarrow.ipc.new_stream(str(folder / f"data-{shard:03}.arrow"), content.schema) as stream:
            stream.write_table(content, 1000)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    for at in range(COUNT):
        if at % EACH == 0:
            (folder / name(at)).parent.mkdir()
        (folder / name(at)).write_bytes(image(at))
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("write", [recordio, zip_archive, tar_archive, webdataset, parquet_files, arrow_files])
def test_a_million_images(race, record_property, unpacked, tmp_path, write):
    (packed := tmp_path / "packed").mkdir()
    write(packed)
    model = nw.write_onnx(tmp_path / "model.onnx")

    def embed(images, output):
        return peak_megabytes("embed", images, "--model", model, "--no-cache", "-o", tmp_path / output)

    peaks = race(lambda: embed(packed, "packed.npz"), lambda: embed(unpacked, "plain.npz"), 1, rounds=0)
    record_property(f"{write.__name__}: peak MB, and the folder's", peaks)
    assert np.array_equal(np.load(tmp_path / "packed.npz")["embs"], np.load(tmp_path / "plain.npz")["embs"])
    shutil.rmtree(tmp_path)
