"""Joins the parts of a sharded run."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..engine.parts import read_part
from ..engine.shards import finish_parts
from ..errors import InputError
from ..io.files import PathLike
from ..protocols.all_pairs import protocol as all_pairs
from ..protocols.identify import protocol as identify
from ..protocols.megaface import protocol as megaface
from ..result import Result
from . import embed

FINISHERS = {
    "embed": embed.finish,
    "all_pairs": all_pairs.finish,
    "identify": identify.finish,
    "megaface": megaface.finish,
}


def merge_parts(sources: PathLike | Iterable[PathLike], *, analyse: bool | None = False) -> Result:
    """From part files, or folders of them. Missing, repeated or mismatched parts are refused."""
    given = list(map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources))
    parts = [
        read_part(path) for one in given for path in (sorted(one.glob("part-*-of-*.npz")) if one.is_dir() else [one])
    ]
    if not parts:
        raise InputError(f"there are no parts in {', '.join(map(str, given))}")
    if parts[0].job.get("protocol") not in FINISHERS:
        raise InputError(f"{given[0]}: this version cannot merge parts of {parts[0].job.get('protocol')!r}")
    return finish_parts(parts, FINISHERS[parts[0].job["protocol"]], analyse)
