"""What a protocol of your own is made from. docs/protocols.md shows how."""

from .engine.embeddings import WithSource
from .engine.functions import function_of
from .engine.intervals import add_mean_intervals
from .engine.metric import Metric
from .engine.options import Data, Rates, option
from .engine.parts import Arrays
from .engine.plots import Plot
from .engine.protocol import Protocol
from .engine.run import Run
from .engine.sharded import Sharded, Work
from .engine.shards import share
from .engine.tables import Table
from .errors import spell
from .io.files import PathLike, atomic_output
from .io.sheets import read_sheet

__all__ = [
    "Arrays",
    "Data",
    "Metric",
    "PathLike",
    "Plot",
    "Protocol",
    "Rates",
    "Run",
    "Sharded",
    "Table",
    "WithSource",
    "Work",
    "add_mean_intervals",
    "atomic_output",
    "function_of",
    "option",
    "read_sheet",
    "share",
    "spell",
]
