"""`embed` on a million packed images, against the same images in a folder. The model is tiny, so reading shows."""

import os
import shutil
import struct
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from processes import peak_megabytes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import networks as nw
from packing import write_tar, write_zip

COUNT, SHARDS, EACH = 1_000_000, 10, 50
ROUNDS = 3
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


def embed(images, output):
    """Returns the peak megabytes and the embeddings' checksum."""
    model = nw.write_onnx(output.with_name("model.onnx"))
    peak = peak_megabytes("embed", images, "--model", model, "--no-cache", "-o", output)
    with zipfile.ZipFile(output) as arrays:
        return peak, arrays.getinfo("embs.npy").CRC


@contextmanager
def written(write, folder):
    write(folder)
    os.sync()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def loose_files(tmp_path_factory):
    with written(unpacked, tmp_path_factory.mktemp("unpacked")) as folder:
        yield folder


@pytest.mark.parametrize("write", [recordio, zip_archive, tar_archive, webdataset, parquet_files, arrow_files])
def test_packed_images_against_a_folder(race, record_property, loose_files, tmp_path_factory, tmp_path, write):
    output = tmp_path / "faces.npz"
    with written(write, tmp_path_factory.mktemp("packed")) as packed:
        ours, folder = race(lambda: embed(packed, output), lambda: embed(loose_files, output), 1, rounds=ROUNDS)
    record_property(f"Peak of {write.__name__}", f"{ours[0]} MB; a folder {folder[0]} MB")
    assert ours[1] == folder[1]
