"""Files that hold a graph's edges in another way than one to a row. Each is refused by name."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hgss_tune.data.tables.table import Table, name_key
from hgss_tune.errors import InputError, say

_OTHERWISE = "If each row is one edge after all, name its ends with --source and --target."
_NO_ENDS = ("weight", "type", "edge id", "edge", "index", "label", "rating", "time")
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
        raise _adjacency_list(where)


def paired_names(names: list[str]) -> tuple[int, int] | None:
    """The first two columns that are called alike, as node1 and node2 or u and v are."""
    seen: dict[str, int] = {}
    for place, name in enumerate(map(name_key, names)):
        stem = re.sub(r"\d|\b[abijuv]\b|head|tail|left|right|first|second", "*", name)
        if "*" in stem and not name.isdecimal() and seen.setdefault(stem, place) != place:
            return seen[stem], place
    return None


def refuse_three_node_columns(
    table: Table, share_of_nodes: Callable[[int], float], nodes: int
) -> None:
    """A third column of small numbers may be weights, so it takes more than that."""
    if len(table.names) < 3 or len(table.columns[0]) < 4 or share_of_nodes(2) < 1:
        return
    first, second, third = (column.iloc[:10_000] for column in table.columns[:3])
    where = f"{table.path}, row {first.index[0]}"
    if name_key(table.names[0]) in _NO_ENDS:
        raise InputError(
            f"{where}: the first column, {table.names[0]!r}, is hardly an end of the edges. Name "
            "the ends with --source and --target."
        )
    varied = 2 * third.nunique() > max(second.nunique(), 5)
    if not varied or name_key(table.names[2]) in _NO_ENDS:
        return
    unnamed = all(map(str.isdecimal, table.names))
    lists = unnamed or paired_names(table.names) or name_key(table.names[0]) == "id"
    if lists and (first.is_unique or len(table.columns[0]) == nodes):
        raise _adjacency_list(where)
    if first.is_unique or third.nunique() > 2 * min(first.nunique(), second.nunique()):
        say(
            f"Warning: {table.path}: the column {table.names[2]!r} also holds node ids. If the "
            "ends are not the first two columns, name them with --source and --target."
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


def _adjacency_list(where: str) -> InputError:
    return InputError(
        f"{where}: each row names several nodes. If this is an adjacency list, save one edge to a "
        "row. If the first column numbers the edges, or another holds weights, name the ends with "
        "--source and --target."
    )
