"""Results as text for a terminal."""

import re
import textwrap
from collections.abc import Sequence

from ..engine.declaration import declaration_of
from ..engine.model_record import model_line
from ..engine.tables import Block, Table
from ..errors import printable
from ..result import Result
from .summary import UNRESOLVED_NOTE, explained_terms, headline_table, own_notes, section_tables
from .tables import plain

_WIDTH = 100
_MORE_FIGURES = "--details prints more figures, and --out DIR writes a report."
_MORE_WITH_INTERVALS = "--details adds intervals and more figures, and --out DIR writes a report."


def render(results: Sequence[Result], details: bool = False) -> str:
    """The results are those of one command, and so of one protocol."""
    first = results[0]
    is_brief = not details and declaration_of(first).has_brief()
    blocks = [*_own_blocks(results, is_brief), *section_tables(results, 1 if is_brief else None)]
    if len(results) == 1 and first.intervals and not is_brief:
        blocks.append(headline_table(results))
    blocks.append("\n".join(explained_terms(first, blocks)))
    blocks.append(model_line(first))
    blocks.append("\n".join(dict.fromkeys(line for result in results for line in _column_lines(result))))
    paragraphs = [plain(block) if isinstance(block, Table) else block for block in blocks]
    notes = own_notes(results)
    if any(re.search(r"\d\*", paragraph) for paragraph in paragraphs):
        notes.insert(0, UNRESOLVED_NOTE)
    if is_brief and len(results) == 1:
        notes.append(_MORE_FIGURES if first.intervals else _MORE_WITH_INTERVALS)
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(notes)]))


def _own_blocks(results: Sequence[Result], is_brief: bool) -> list[Block]:
    declaration = declaration_of(results[0])
    if len(results) > 1 and (joint := declaration.joint_tables(results)) is not None:
        return joint
    blocks: list[Block] = []
    for one in results:
        opening = "\n".join(textwrap.fill(printable(text), _WIDTH) for text in declaration.opening(one))
        tables = declaration.brief(one) if is_brief else declaration.tables(one)
        blocks += ["\n".join(declaration.heading(one)), opening, *tables]
    return blocks


def _column_lines(result: Result) -> list[str]:
    """Says which column or array was taken for each role, where its title did not."""
    lines = []
    for source in result.compared or [result]:
        for option, record in source.inputs.items():
            if taken := record.get("columns"):
                choices = "; ".join(f"{role} from {column}" for role, column in taken.items())
                lines.append(printable(f"In {record.get('path') or option}: {choices}"))
    return lines
