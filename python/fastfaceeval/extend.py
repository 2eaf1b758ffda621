"""What a protocol of your own is made from. docs/protocols.md shows how."""

from .engine.embeddings import Rows, WithSource
from .engine.functions import function_of
from .engine.metric import Metric
from .engine.options import Data, Rates, option
from .engine.parts import Arrays
from .engine.plots import Axis, Line, Panel, Plot
from .engine.protocol import Protocol
from .engine.resampling import measure_means, measure_weighted
from .engine.run import Run
from .engine.sharded import Sharded, Work
from .engine.shards import share
from .engine.tables import Table
from .errors import spell
from .io.files import PathLike, atomic_output
from .io.pair_lists import PairList
from .io.pair_protocols import read_protocol
from .io.sheets import Sheet, read_sheet

__all__ = [
    "Arrays",
    "Axis",
    "Data",
    "Line",
    "Metric",
    "PairList",
    "Panel",
    "PathLike",
    "Plot",
    "Protocol",
    "Rates",
    "Rows",
    "Run",
    "Sharded",
    "Sheet",
    "Table",
    "WithSource",
    "Work",
    "atomic_output",
    "function_of",
    "measure_means",
    "measure_weighted",
    "option",
    "read_protocol",
    "read_sheet",
    "share",
    "spell",
]
