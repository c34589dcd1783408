"""The edge table: which columns are an edge's ends and its time, and which nodes they name."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hgss_tune.data.tables.attributes import NUMBER
from hgss_tune.data.tables.table import Table, name_key, read_table
from hgss_tune.errors import InputError, listed, say

_USUAL_EDGE_HEADERS = (["source", "target"], ["src", "dst"], ["from", "to"])


def read_edge_table(path: Path, ids: pd.Series, directed: bool) -> Table:
    def begins_table(cells: list[str]) -> bool:
        """An edge that lacks an end must not pass for a title."""
        filled = [cell.strip() for cell in cells if cell.strip()]
        return len(filled) > 1 or (len(cells) > 1 and bool(ids.isin(filled).any()))

    table = _with_header_settled(read_table(path, begins_table), ids).without_row_numbers()
    if len(table.names) < 2:
        raise InputError(
            f"{path} needs two columns, the ends of each edge, separated by commas, semicolons "
            f"or tabs. It has {table.names}."
        )
    if table.columns[0].empty:
        raise InputError(f"{path} has a header but no edges.")
    keys = [name_key(name) for name in table.names]
    for usual in _USUAL_EDGE_HEADERS:
        if {*usual} <= {*keys} and keys[:2] != usual and (directed or keys[1::-1] != usual):
            raise InputError(
                f"{path}: edges run from the first column to the second, but these are "
                f"{table.names[:2]}. Move {' and '.join(usual)} to the front, in that order."
            )
    return table


def edge_time_column(table: Table, named: str | None, node_time: str | None) -> int | None:
    """The named one or else, if the table has it, one that is called as the nodes' is."""
    if node_time is None:
        return None
    if named is None and name_key(node_time) not in map(name_key, table.names[2:]):
        say("The edges have no time (--edge-time COL): each exists as soon as both its ends do.")
        return None
    column = table.find(node_time if named is None else named)
    if column < 2:
        raise InputError(f"--edge-time {named} names an end of the edges in {table.path}.")
    say(f"The edges' times are in column {table.names[column]!r}.")
    return column


def edge_ends(table: Table, time: int | None, ids: pd.Series, nodes_path: Path) -> np.ndarray:
    source, target, *ignored = (repr(name) for n, name in enumerate(table.names) if n != time)
    say(f"Edges: from column {source} to {target}; ignored: {listed(ignored) or 'none'}.")
    ends = []
    for column in (0, 1):
        found = pc.index_in(pa.array(table.columns[column]), pa.array(ids))
        ends.append(np.asarray(found.fill_null(-1)))
        table.refuse(column, ends[-1] < 0, f"is an unknown node: {nodes_path} has no such id")
    return np.stack(ends)


def _with_header_settled(table: Table, ids: pd.Series) -> Table:
    """The first row is an edge, not a header, if it names a node or holds numbers."""
    first = table.names[:2]
    if table.header_row is None or len(first) < 2 or table.names[:3] == ["", "0", "1"]:
        return table
    is_edge = ids.isin(first).any() or all(re.fullmatch(NUMBER, name) for name in first)
    if not is_edge or [name_key(name) for name in first] in _USUAL_EDGE_HEADERS:
        return table
    if first == ["0", "1"]:
        if not ids.isin(first).any():
            return table
        raise InputError(
            f"{table.path}, row {table.header_row}: '0' and '1' may be an edge, or the header that "
            "pandas writes. Begin the file with a header such as source,target."
        )
    say(f"{table.path} has no header: its first row is an edge.")
    columns = [
        pd.concat([pd.Series([name], [table.header_row], cells.dtype), cells])
        for name, cells in zip(table.names, table.columns, strict=True)
    ]
    return replace(
        table, names=[str(number + 1) for number in range(len(columns))], columns=columns
    )
