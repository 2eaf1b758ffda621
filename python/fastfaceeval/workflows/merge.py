"""Joins the parts of a sharded run."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..engine.declaration import declaration_named
from ..engine.parts import read_part
from ..engine.sharded import Sharded, add_part
from ..errors import InputError
from ..io.files import PathLike
from ..result import Result


def merge_parts(sources: PathLike | Iterable[PathLike], *, analyse: bool | None = False) -> Result:
    """Returns the result of part files, or of folders of them. Missing, repeated or mismatched parts are refused."""
    given = list(map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources))
    paths = [path for one in given for path in (sorted(one.glob("part-*-of-*.npz")) if one.is_dir() else [one])]
    if not paths:
        raise InputError(f"there are no parts in {', '.join(map(str, given))}")
    parts = [read_part(paths[0])]
    protocol = declaration_named(parts[0].job.get("protocol"))
    if not issubclass(protocol, Sharded):
        raise InputError(f"{paths[0]}: this version cannot merge parts of {protocol.protocol_name!r}")
    for path in paths[1:]:
        add_part(protocol, parts, read_part(path))
    return protocol.result_of(protocol.merged_run(parts, analyse))
