"""Input past a stated limit is refused without being read into memory, and a full disk loses nothing."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest

import networks as nw

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

CAPPED = """
import resource, signal, sys
import numpy, onnx, onnxruntime
from fastfaceeval.cli import main
kind, allowance = sys.argv[1], int(sys.argv[2])
in_use = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize() if kind == "DATA" else 0
resource.setrlimit(getattr(resource, "RLIMIT_" + kind), (in_use + allowance,) * 2)
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
sys.exit(main([*sys.argv[3:], "--threads", "2", "--device", "cpu"]))
"""


def capped(folder, kind, allowance, command):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, kind, str(allowance), *command.split()],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


def sparse(path, start, size):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(size)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("scores line.csv", "4096"),
        ("pairs promise.bin --embeddings wide.npy", "labels (EOFError"),
        ("pairs huge.txt --embeddings wide.npy", "at most 256 MiB"),
        ("allpairs --embeddings wide.npy --labels labels.txt", "65536"),
        ("allpairs --embeddings bomb.npz", "more than 64 GiB"),
        ("allpairs --embeddings promise.npy", "cut short"),
        ("embed pixels.pgm --model m.onnx -o out/a.npz", "limit is 80,000,000"),
        ("embed bytes.jpg --model m.onnx -o out/a.npz", "at most 256 MiB"),
        ("wider -p . -g huge.json", "at most 2048 MiB"),
        ("compare huge.json huge.json", "at most 512 MiB"),
    ],
)
def test_past_a_limit(tmp_path, command, message):
    (tmp_path / "line.csv").write_text("label,score\n1,0.5\n0," + "1" * 10_000_000 + "\n")
    for name in ("huge.txt", "huge.json", "bytes.jpg"):
        sparse(tmp_path / name, b"10 300\n", 10 << 30)
    sparse(tmp_path / "pixels.pgm", b"P5 9400 9400 255\n", 90_000_000)
    (tmp_path / "promise.bin").write_bytes(b"\x80\x05\x96" + (10 << 30).to_bytes(8, "little"))
    np.save(tmp_path / "wide.npy", np.ones((3, 65_537), np.float32))
    (tmp_path / "labels.txt").write_text("a\na\nb\n")
    with open(tmp_path / "promise.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": True, "shape": (10**9, 512)})
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "promise.npy", "embs.npy")
        archive.getinfo("embs.npy").file_size = 3 << 40
    nw.write_onnx(tmp_path / "m.onnx")
    assert message in capped(tmp_path, "DATA", 200 << 20, command)


@pytest.mark.parametrize(
    "command", ["pairs set.bin --model m.onnx --json kept.json", "embed set.bin --model m.onnx -o kept.npz"]
)
def test_a_write_that_fails_leaves_the_old_file(tmp_path, command):
    nw.write_onnx(tmp_path / "m.onnx")
    nw.write_bin(tmp_path / "set.bin", nw.crops())
    (kept := tmp_path / command.split()[-1]).write_text("old")
    assert kept.name in capped(tmp_path, "FSIZE", 16_000, command)
    assert (kept.read_text(), len(list(tmp_path.iterdir()))) == ("old", 3)
