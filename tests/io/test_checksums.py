import zipfile
import zlib

import numpy as np
import pytest

import fastfaceeval as ffe
from fastfaceeval.context import Context
from fastfaceeval.stored import Checksum, StoredMatrix


def flip_a_bit(path, key, share):
    """Changes the last bit of one value of a stored member."""
    with zipfile.ZipFile(path) as archive:
        member = archive.getinfo(f"{key}.npy")
    content = bytearray(path.read_bytes())
    values = content.index(b"\x93NUMPY", member.header_offset) + 128
    content[values + int(share * (member.file_size - 132)) // 4 * 4] ^= 1
    path.write_bytes(content)


def test_crc_equals_zlib(instruction_set, tmp_path):
    content = np.random.default_rng(0).bytes(3_000_000)
    (path := tmp_path / "bytes").write_bytes(content)
    with open(path, "rb") as file:
        for rows, dim in [(1 + at % 5, at) for at in range(1, 400)] + [(2900, 512), (20, 65_535)]:
            start = dim % 7
            right = zlib.crc32(content[: start + 2 * rows * dim])
            matrices = (
                StoredMatrix(file.fileno(), start, (rows, dim), np.dtype("f2"), Checksum("e", crc, header))
                for crc in (right, right ^ 1)
                for header in [zlib.crc32(content[:start])]
            )
            next(matrices).verify(Context(3))
            with pytest.raises(ffe.InputError, match="checksum"):
                next(matrices).verify(Context(3))


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize("key", ["embs", "embs_f"])
@pytest.mark.parametrize("task", ["verify", "identify"])
def test_pooling_notices_one_bit(device, release, task, key, share):
    ffe.evaluate_ijb(*release, task=task, device=device)
    flip_a_bit(release[1], key, share)
    with pytest.raises(ffe.InputError, match="damaged"):
        ffe.evaluate_ijb(*release, task=task, device=device)


READERS = {
    "pairs": lambda path: ffe.evaluate_pairs(np.arange(100) % 2, path),
    "allpairs": ffe.evaluate_all_pairs,
    "identify": lambda path: ffe.evaluate_identification(path, path, copies="keep"),
    "failures": lambda path: ffe.evaluate_all_pairs(path, missing="skip"),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("order", "CF")
def test_every_command_notices_one_bit(tmp_path, reader, order):
    embs = np.random.default_rng(0).standard_normal((200, 2000), np.float32)
    np.savez(path := tmp_path / "e.npz", embs=np.asarray(embs, order=order), labels=np.arange(200) // 4)
    READERS[reader](path)
    flip_a_bit(path, "embs", 0.7)
    with pytest.raises(ffe.InputError, match="damaged"):
        READERS[reader](path)


def test_scores_are_verified(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(path := tmp_path / "s.npz", scores=rng.random((3, 9000), np.float32)[0], label=np.arange(9000) % 2)
    ffe.evaluate_scores(path)
    flip_a_bit(path, "scores", 0.9)
    with pytest.raises(ffe.InputError, match="damaged"):
        ffe.evaluate_scores(path)
