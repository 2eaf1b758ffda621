"""The tables of verification over every pair."""

from ...engine.families import decisions, scored_pairs, verification
from ...engine.tables import Block
from ...errors import printable
from ...result import Result

MOST_PAIRS_SHOWN = 20
_LISTS = {"impostor": "Most alike impostor pairs", "genuine": "Least alike genuine pairs"}


class AllPairsFigures(scored_pairs.PairFigures):
    scores_from_kernels = True

    @classmethod
    def tables(cls, result: Result) -> list[Block]:
        blocks: list[Block] = [verification.table(result), *decisions.tables(result)]
        for kind, title in _LISTS.items():
            if pairs := result.worst[kind][:MOST_PAIRS_SHOWN]:
                lines = [printable(f"{pair['score']:9.6f}   {pair['first']}   {pair['second']}") for pair in pairs]
                blocks.append("\n".join([title, *lines]))
        return blocks
