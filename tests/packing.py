"""Packs images as archives and as AdaFace's memfiles."""

import io
import json
import tarfile
import zipfile
from pathlib import Path

import numpy as np

from stored.packed.write import HERE as PACKED
from stored.packed.write import PAIRS as PACKED_PAIRS

__all__ = ["PACKED", "PACKED_PAIRS", "bgr_planes", "write_memfile", "write_tar", "write_zip"]


def write_zip(path, files, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Path(path)


def write_tar(path, files, form=tarfile.PAX_FORMAT):
    compression = {".tgz": "gz", ".bz2": "bz2", ".xz": "xz"}.get(Path(path).suffix, "")
    with tarfile.open(path, f"w:{compression}", format=form) as archive:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return Path(path)


def bgr_planes(crops):
    return (crops[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32) / 255 - 0.5) / 0.5


def write_memfile(folder, crops, same):
    (folder / "memfile").mkdir(parents=True)
    planes = bgr_planes(crops)
    planes.tofile(folder / "memfile/mem_file.dat")
    (folder / "memfile/mem_file.dat.conf").write_text(json.dumps({"shape": planes.shape, "dtype": "float32"}))
    np.save(f"{folder}_list.npy", same)
    return folder
