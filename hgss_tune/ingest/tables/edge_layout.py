"""Files that hold a graph's edges in another way than one to a row. Each is refused by name."""

import re
from pathlib import Path

import numpy as np

from hgss_tune.errors import InputError, say
from hgss_tune.ingest.tables.table import Table

_OTHERWISE = "If each row is one edge after all, name its ends with --source and --target."
_FEWEST_SORTED = 10


def refuse_other_layouts(
    path: Path, lines: dict[int, list[str]], known: set[str], nodes: int
) -> None:
    """From the first lines. `known` are their cells that name a node."""
    if not lines:
        return
    rows = [[cell for cell in cells if cell] for cells in lines.values()]
    where, width = f"{path}, row {min(lines)}", max(map(len, lines.values()))
    zeros = [
        own == "" or bool(re.fullmatch(r"0(\.0*(e\+00)?)?|(?i:false)", own))
        for own in [*lines.values()][-1]
    ]
    square = width - 1 <= len(rows) <= width + 1 or width in (nodes, nodes + 1)
    if (
        width > 3
        and square
        and len(rows) > 3
        and (np.mean(zeros) >= 0.5 or (width in (nodes, nodes + 1) and nodes >= 10))
    ):
        raise InputError(
            f"{where}: this looks like an adjacency matrix. Save one edge to a row, as "
            f"numpy.argwhere(matrix) gives them. {_OTHERWISE}"
        )
    of_nodes = [cells for cells in rows if known.issuperset(cells[:50])]
    if width > 3 and len(rows) <= 3 and all(known.issuperset(cells[1:50]) for cells in rows[-2:]):
        raise InputError(
            f"{where}: this looks like a 2 × E edge_index, with the sources in one row and the "
            f"targets in another. Transpose it. {_OTHERWISE}"
        )
    lengths, firsts = {len(cells) for cells in of_nodes}, {cells[0] for cells in of_nodes}
    if len(lengths - {2}) > 1 and len(firsts) == len(of_nodes) >= len(rows) - 1:
        raise InputError(
            f"{where}: each row names several nodes. If this is an adjacency list, save one edge "
            f"to a row. {_OTHERWISE}"
        )


def refuse_count_line(table: Table, nodes: int) -> None:
    """Some formats begin with the numbers of nodes and edges, which may well be ids too."""
    if not table.layout or table.layout.header or table.columns[0].empty:
        return
    first, rest = [column.iloc[0] for column in table.columns], table.columns[0].iloc[1:]
    if first[0] != str(nodes):
        return
    numbers = rest.astype(np.int64) if rest.str.fullmatch(r"\d{1,18}").all() else rest.iloc[:0]
    ordered = len(numbers) >= _FEWEST_SORTED and numbers.is_monotonic_increasing
    where = f"{table.path}, row {table.columns[0].index[0]}: {' '.join(first)[:80]!r}"
    if str(len(rest)) in first[1:] or (ordered and numbers.iloc[0] < nodes):
        raise count_line(where)
    say(f"Warning: {where} is read as an edge. If it counts the nodes and edges, remove it.")


def count_line(where: str) -> InputError:
    return InputError(
        f"{where} looks like a line that counts the nodes and edges. Remove it or, if it is an "
        "edge, begin the file with a header such as source,target."
    )
