"""The node table: where it begins, and which of its rows are nodes."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from hgss_tune.errors import InputError
from hgss_tune.ingest.tables.delimited_text import SPACES, Layout, Preview
from hgss_tune.ingest.tables.numbers import GAP, NUMBER, whole_numbers
from hgss_tune.ingest.tables.table import Dialect, Table, name_key, read_table

_Line = tuple[str, int, list[str]]
"""A separator, a row and its cells."""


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


def _layout(wanted: set[str], seen: Preview) -> Layout:
    """The first line with the most of the wanted names. A title may hold some of them too."""

    def names(cells: list[str]) -> set[str]:
        return wanted & {*map(name_key, cells), name_key(cells[0].lstrip("#"))}

    def fit(line: _Line) -> tuple[int, ...]:
        mark, row, cells = line
        found = len(cells) > 1 and len(names(cells))
        return found, mark != SPACES, not cells[0].startswith("#"), -row, len(cells)

    lines = [(mark, row, cells) for mark in seen for row, cells in seen[mark].items() if cells]
    mark, row, cells = max(lines, key=fit)
    by_place = all(map(str.isdecimal, wanted))
    if by_place or not names(cells):
        lines = [own for own in lines if any(own[2]) and not own[2][0].startswith("#")] or lines
        mark, row, cells = max(lines, key=lambda own: (len(own[2]) > 1, own[0] != SPACES, -own[1]))
        below = [own for later, own in seen[mark].items() if later > row]
        header = not by_place or _is_header(cells, below, wanted)
        return Layout(row, mark, header, recognised=by_place and header)
    if cells[0] == "#" and mark == SPACES:  # "# id label"
        later = min((own for own in seen[mark] if own > row), default=row + 1)
        return Layout(later, mark, header=False, names=cells[1:])
    if cells[0].startswith("#") and name_key(cells[0].lstrip("#")) in wanted:
        return Layout(row, mark, names=[cells[0].lstrip("# ")])
    return Layout(row, mark)


def _is_header(cells: list[str], below: list[list[str]], places: set[str]) -> bool:
    """Of a table whose columns are asked for by number, which pandas also uses as names."""
    named = [cell for cell in cells if cell]
    if named == [*map(str, range(len(named)))]:
        return places <= {*named} and places != {"1"}

    def is_number(cell: str) -> bool:
        return bool(re.fullmatch(f"(?:{NUMBER}|{GAP})", cell))

    columns = zip(*(own for own in below if len(own) == len(cells)), strict=True)
    over_numbers = (all(map(is_number, own)) for own in columns)
    words = not any(cell and is_number(cell) for cell in cells)
    return words and ("id" in map(name_key, cells) or any(over_numbers))
