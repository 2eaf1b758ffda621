"""`embed` on a million packed images, against the same images in a folder. The model is tiny, so reading shows."""

import os
import shutil
import struct
import sys
import time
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


def unpacked(folder):
    for at in range(COUNT):
        if at % EACH == 0:
            (folder / name(at)).parent.mkdir()
        (folder / name(at)).write_bytes(image(at))


def embed(write, folder):
    """Returns the seconds, the peak megabytes and the embeddings."""
    (images := folder / "images").mkdir()
    write(images)
    os.sync()
    model = nw.write_onnx(folder / "model.onnx")
    start = time.perf_counter()
    peak = peak_megabytes("embed", images, "--model", model, "--no-cache", "-o", folder / "faces.npz")
    measured = time.perf_counter() - start, peak, np.load(folder / "faces.npz")["embs"]
    shutil.rmtree(folder)
    return measured


@pytest.fixture(scope="module")
def from_a_folder(tmp_path_factory):
    return embed(unpacked, tmp_path_factory.mktemp("unpacked"))


@pytest.mark.parametrize("write", [recordio, zip_archive, tar_archive, webdataset, parquet_files, arrow_files])
def test_a_million_images(record_property, from_a_folder, tmp_path, write):
    seconds, peak, embeddings = embed(write, tmp_path)
    folder_seconds, folder_peak, expected = from_a_folder
    record_property(write.__name__, f"{seconds:.0f} s, {peak} MB; a folder {folder_seconds:.0f} s, {folder_peak} MB")
    assert np.array_equal(embeddings, expected)
