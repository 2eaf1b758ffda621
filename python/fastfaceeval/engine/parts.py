"""The partial result of one shard: an .npz with a JSON description of the job."""

import json
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..errors import InputError
from ..io.files import PathLike
from ..io.numpy_files import read_arrays

FORMAT = 1


@dataclass(frozen=True)
class Part:
    """`job` is the same in every part of a run; `record` says where and how this one was computed."""

    job: dict[str, Any]
    record: dict[str, Any]
    index: int
    total: int
    arrays: dict[str, NumpyArray]

    def write(self, file: BinaryIO) -> None:
        header = {"format": FORMAT, "job": self.job, "record": self.record, "index": self.index, "total": self.total}
        arrays: dict[str, Any] = self.arrays | {"header": np.array(json.dumps(header))}
        np.savez_compressed(file, **arrays)  # compressed members have their checksums verified when read


def part_name(index: int, total: int) -> str:
    return f"part-{index:0{len(str(total))}}-of-{total}.npz"


def read_part(path: PathLike) -> Part:
    stored = read_arrays(path)
    arrays = {key: to_numpy(value, str(path)) for key, value in stored.items()}
    try:
        header = json.loads(arrays.pop("header").item())
        if header["format"] != FORMAT:
            raise InputError(f"{path}: it has part format {header['format']}, and this version reads {FORMAT}")
        return Part(header["job"], header["record"], int(header["index"]), int(header["total"]), arrays)
    except (KeyError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path}: this is not a part of a sharded run") from None
