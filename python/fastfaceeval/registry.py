"""The protocols by name. Each is imported only when it is asked for, which keeps a command's start short."""

import importlib
import os
import sys
from typing import NamedTuple

from .errors import DeclarationError

ENTRY_POINTS = "fastfaceeval.protocols"


class Entry(NamedTuple):
    """`name` is what a Result records. The `module` holds the declaration and its `function`."""

    name: str
    module: str
    function: str
    summary: str

    @property
    def command(self) -> str:
        return self.name.replace("_", "")


BUILT_IN = (
    Entry("ijb", "protocols.ijb.protocol", "evaluate_ijb", "IJB-B or IJB-C, 1:1 and 1:N"),
    Entry("pairs", "protocols.pairs.protocol", "evaluate_pairs", "accuracy on LFW, CFP, AgeDB, YouTube Faces and more"),
    Entry("scores", "protocols.scores.protocol", "evaluate_scores", "curves and error rates from a file of scores"),
    Entry("all_pairs", "protocols.all_pairs.protocol", "evaluate_all_pairs", "verification over every pair of a set"),
    Entry("identify", "protocols.identify.protocol", "evaluate_identification", "1:N search, closed or open set"),
    Entry("megaface", "protocols.megaface.protocol", "evaluate_megaface", "MegaFace challenge 1"),
    Entry("wider", "protocols.wider.protocol", "evaluate_wider", "a detector's AP, on WIDER FACE or your own boxes"),
    Entry("fddb", "protocols.fddb.protocol", "evaluate_fddb", "a detector's ROC on FDDB"),
    Entry("blufr", "protocols.blufr.protocol", "evaluate_blufr", "BLUFR: verification and search over all of LFW"),
    Entry(
        "clusters", "protocols.clusters.protocol", "evaluate_clusters", "pairwise F, BCubed F and NMI of a clustering"
    ),
    Entry("spoof", "protocols.spoof.protocol", "evaluate_spoof", "APCER, BPCER and ACER of an anti-spoofing model"),
    Entry("quality", "protocols.quality.protocol", "evaluate_quality", "the errors that a quality measure can discard"),
    Entry(
        "conditions", "protocols.conditions.protocol", "evaluate_conditions", "errors under blur, noise, masks and more"
    ),
    Entry("audit", "protocols.audit.protocol", "audit", "wrong labels, duplicates and overlap in a labelled set"),
    Entry("embed", "workflows.embed", "embed", "run a model on images and save the embeddings"),
    Entry("check", "workflows.check.protocol", "check_preprocessing", "find a model's colour order and scaling"),
)
COMMANDS = {entry.command: entry.name for entry in BUILT_IN}
# A comparison is a kind of result too, though it is no protocol.
_MODULES = {entry.name: entry.module for entry in BUILT_IN} | {"compare": "workflows.differences"}
_declared: dict[str, type] = {}
_files: dict[str, str] = {}  # of the declarations that are not built in


def register(name: str, declaration: type) -> None:
    """A file may declare its own name again, as when it is run twice. It may not take another's."""
    if name in _MODULES:
        is_taken = declaration.__module__ != f"{__package__}.{_MODULES[name]}"
    else:
        is_taken = _files.setdefault(name, _origin(declaration)) != _origin(declaration)
    if is_taken:
        raise DeclarationError(f"there is a protocol named {name!r} already, in {_files.get(name, __package__)}")
    _declared[name] = declaration


def _origin(declaration: type) -> str:
    file = getattr(sys.modules.get(declaration.__module__), "__file__", None)
    return os.path.realpath(file) if file else declaration.__module__


def file_of(name: str) -> str | None:
    """Returns the file that declares a protocol, unless it is built in or has none."""
    return _files[name] if os.path.isfile(_files.get(name, "")) else None


def find(name: str) -> type | None:
    """Returns the declaration that is built in, is defined already, or that an installed package offers."""
    if name not in _declared:
        if name in _MODULES:
            importlib.import_module(f".{_MODULES[name]}", __package__)
        else:
            _load_installed()
    return _declared.get(name)


def outside() -> dict[str, type]:
    """Returns the declarations that are not built in."""
    _load_installed()
    return {name: declaration for name, declaration in _declared.items() if name not in _MODULES}


def names() -> list[str]:
    return [*(entry.name for entry in BUILT_IN), *outside()]


def _load_installed() -> None:
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=ENTRY_POINTS):
        entry_point.load()
