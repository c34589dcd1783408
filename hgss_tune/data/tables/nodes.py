"""The node table: where it begins, and which of its rows are nodes."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from hgss_tune.data.tables.numbers import whole_numbers
from hgss_tune.data.tables.table import Dialect, Table, name_key, read_table
from hgss_tune.data.tables.text import SPACES, Layout, Preview
from hgss_tune.errors import InputError

_SUMMARY = (
    r"(?i:(grand |sub)?totals?|sum|summe|gesamt|average|avg\.?|mean|median|std|stdev|count|"
    r"overall):?"
)


def read_node_table(path: Path, wanted: Collection[str], dialect: Dialect) -> Table:
    """`wanted` are names that its header should have, or else places of columns."""
    table = read_table(path, partial(_layout, {name_key(name) for name in wanted}), dialect)
    if table.layout and (table.layout.names or not table.layout.header):  # as NumPy saves it
        savetxt = r"-?\d\.\d{18}e[-+]\d\d"
        columns = [whole_numbers(c) if c.str.fullmatch(savetxt).all() else c for c in table.columns]
        table = replace(table, columns=columns)
    return table


def node_ids(table: Table, column: int) -> pd.Series:
    ids = table.columns[column]
    if ids.empty:
        raise InputError(f"{table.path} has a header but no nodes.")
    table.refuse(column, ids == "", "is blank, and every node needs an id")
    for row in (
        ids.index[ids == table.names[column]] if not table.layout or table.layout.header else ()
    ):
        if [cells[row] for cells in table.columns] == table.names:
            table.refuse(column, ids.index == row, "repeats the header; remove the row")
    repeats = ids.duplicated()
    if repeats.any():
        first = ids.index[ids == ids[repeats].iloc[0]][0]
        table.refuse(column, repeats, f"is a duplicate id, first used in row {first}; correct one")
    return ids


def refuse_summary_rows(table: Table, column: int, ends: np.ndarray, labels: np.ndarray) -> None:
    """Such a row has no edge, and no label but, if labels are numbers, their sum or mean."""
    ids = table.columns[column]
    suspects = ids.str.fullmatch(_SUMMARY).to_numpy(bool, copy=True)
    numbered = ids.str.fullmatch(r"\d+").to_numpy(bool)
    suspects[-1] |= len(ids) > 10 and numbered[:-1].all() and not numbered[-1]
    for node in np.flatnonzero(suspects):
        if node not in ends and (labels[node] < 0 or (labels == labels[node]).sum() == 1):
            problem = "looks like a row of sums or means, not a node; remove it"
            table.refuse(column, ids == ids.iloc[node], problem)


def _layout(wanted: set[str], seen: Preview) -> Layout:
    """The first line with the most of the wanted names. A title may hold some of them too."""

    def names(cells: list[str]) -> set[str]:
        plain = {*map(name_key, cells)}
        is_data = all(map(str.isdecimal, cells)) and cells != [*map(str, range(len(cells)))]
        return set() if is_data else wanted & (plain | {name_key(cells[0].lstrip("#"))})

    lines = [(mark, row, cells) for mark in seen for row, cells in seen[mark].items() if cells]
    mark, row, cells = max(
        lines,
        key=lambda own: (
            len(own[2]) > 1 and len(names(own[2])),
            own[0] != SPACES,
            -own[1],
            len(own[2]),
        ),
    )
    by_place = all(map(str.isdecimal, wanted))
    if len(names(cells)) < (len(wanted) if by_place else 1):
        lines = [own for own in lines if any(own[2]) and not own[2][0].startswith("#")] or lines
        mark, row, cells = max(lines, key=lambda own: (len(own[2]) > 1, own[0] != SPACES, -own[1]))
        return Layout(row, mark, header=not by_place, recognised=False)
    if cells[0] == "#" and mark == SPACES:  # "# id label"
        later = min((own for own in seen[mark] if own > row), default=row + 1)
        return Layout(later, mark, header=False, names=cells[1:])
    if cells[0].startswith("#") and name_key(cells[0].lstrip("#")) in wanted:
        return Layout(row, mark, names=[cells[0].lstrip("# ")])
    return Layout(row, mark)
