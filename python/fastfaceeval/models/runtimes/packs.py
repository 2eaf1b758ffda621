"""A folder of ONNX files, such as InsightFace's buffalo_l. Their graphs show which is which."""

import math
import os
from dataclasses import replace
from typing import Literal

from ...errors import InputError, first_few
from ...io.files import find_files
from ..network import Network, Request
from . import onnx_files

Role = Literal["recogniser", "detector", "other"]
_MOST_FILES = 32
_LANDMARK_INPUT = [3, 192, 192]
_FEWEST_DIMENSIONS = 16


def is_pack(name: str) -> bool:
    return os.path.isdir(name) and bool(find_files(name, (".onnx",)))


def _role_of(path: str) -> Role:
    """The others find dense landmarks in crops of 192 pixels, tell age and gender, or swap faces."""
    from .onnx_graphs import Graph, declared_shape

    graph = Graph(onnx_files.read_onnx(path, with_weights=False))
    inputs = list(map(declared_shape, graph.inputs))
    outputs = list(map(declared_shape, graph.model.graph.output))
    if not inputs or len(inputs[0]) != 4:
        return "other"
    if len(outputs) >= 6 or any(len(shape) != 2 and shape[2:] != [1, 1] for shape in outputs):
        return "detector" if len(inputs) == 1 else "other"
    widest = max((math.prod(side or 1 for side in shape[1:]) for shape in outputs), default=0)
    return "recogniser" if widest >= _FEWEST_DIMENSIONS and inputs[0][1:] != _LANDMARK_INPUT else "other"


def _members(folder: str) -> dict[Role, list[str]]:
    files = find_files(folder, (".onnx",))
    if len(files) > _MOST_FILES:
        raise InputError(f"{folder}: it has {len(files):,} .onnx files, so it is no model pack. Name one of them")
    members: dict[Role, list[str]] = {"recogniser": [], "detector": [], "other": []}
    for file in files:
        members[_role_of(os.path.join(folder, file))].append(file)
    return members


def _only(folder: str, members: dict[Role, list[str]], role: Role) -> str:
    if len(files := members[role]) > 1:
        raise InputError(f"{folder}: it holds several {role}s. Name one of them: {first_few(files, 8)}")
    if not files:
        others = first_few([file for files in members.values() for file in files], 8)
        raise InputError(f"{folder}: none of its .onnx files is a {role}" + f": {others}" * bool(others))
    return os.path.join(folder, files[0])


def detector_in(folder: str) -> str:
    return _only(folder, _members(folder), "detector")


def load(folder: str, request: Request) -> Network:
    members = _members(folder)
    network = onnx_files.load(_only(folder, members, "recogniser"), request)
    return replace(network, detectors=[os.path.join(folder, file) for file in members["detector"]])
