"""The edge table: where it begins, which columns are its ends and its time, and whom they name."""

import itertools
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hgss_tune.errors import InputError, quoted, say
from hgss_tune.ingest.columns import Headings
from hgss_tune.ingest.tables import edge_layout as edge_layouts
from hgss_tune.ingest.tables.delimited_text import SPACES, TEXT, Layout, Preview
from hgss_tune.ingest.tables.edge_ends import Pair, find_ends, named_ends, runs_backwards
from hgss_tune.ingest.tables.numbers import NUMBER, whole_numbers
from hgss_tune.ingest.tables.table import Dialect, Table, name_key, read_table

# After an edge's ends, networkx writes its attributes as a Python dict.
_ATTRIBUTES = r"[ \t,;]\{('.*)?\} *$"
_EXCEL_ERROR = r"N/A|[A-Z/0]+[!?]"


@dataclass(frozen=True, eq=False)
class Edges:
    table: Table
    columns: Pair
    ends: np.ndarray
    """(2, edges): places in the node table."""

    @property
    def names(self) -> tuple[str, str] | None:
        """Of the ends, if the table gives them names that tell them apart."""
        start, end = (self.table.names[column] for column in self.columns)
        return Headings(source=start, target=end).end_names

    def time_column(self, named: str | None, node_time: str | None) -> int | None:
        """The named one or else, if the table has it, one that is called as the nodes' is."""
        if node_time is None:
            return None
        others = [name for n, name in enumerate(self.table.names) if n not in self.columns]
        if named is None and name_key(node_time) not in map(name_key, others):
            say("The edges have no time (--edge-time COL): each exists as soon as both ends do.")
            return None
        column = self.table.find(node_time if named is None else named)
        if column in self.columns:
            raise InputError(f"--edge-time {named} names an end of the edges in {self.table.path}.")
        say(f"The edges' times are in column {self.table.names[column]!r}.")
        return column


class _Nodes:
    def __init__(self, ids: pd.Series) -> None:
        self.ids = ids

    def places(self, cells: pd.Series) -> np.ndarray:
        """-1 for an unknown one. 7.0 finds 7, unless the node table has both."""
        found = _places(cells, self.ids)
        if (unknown := found < 0).any() and (whole := whole_numbers(self.ids)).is_unique:
            found = found.copy()
            found[unknown] = _places(whole_numbers(cells[unknown]), whole)
        return found

    def among(self, seen: Preview) -> set[str]:
        words = {cell for lines in seen.values() for cells in lines.values() for cell in cells[:50]}
        cells = pd.Series([*words], dtype=TEXT)
        return set(cells[self.places(cells.str.normalize("NFC")) >= 0])


def read_edges(
    path: Path,
    ids: pd.Series,
    nodes_path: Path,
    dialect: Dialect,
    source: str | None,
    target: str | None,
    directed: bool,
    usual: Headings | None = None,
) -> Edges:
    """`usual` has the ends of the table that a model was trained on."""
    if (source is None) != (target is None):
        raise InputError("Give both --source and --target, or neither.")
    nodes, asked = _Nodes(ids), [name for name in (source, target) if name is not None]
    usual = usual or Headings()
    table = read_table(path, partial(_layout, path, nodes, asked, usual), dialect)
    table = table.without_row_numbers()
    if len(table.names) < 2:
        raise InputError(
            f"{path} needs two columns, the ends of each edge, and it has {table.names}. If they "
            "are separated in an unusual way, set --sep."
        )
    if not (table.layout or asked or usual.source or named_ends(table.names)):
        first = pd.concat([own.iloc[:500] for own in table.columns], axis=1)
        lines = dict(zip(first.index, first.to_numpy().tolist(), strict=True))
        edge_layouts.refuse_other_layouts(path, lines, nodes.among({"": lines}), len(ids))
    if asked:
        columns = table.find(asked[0]), table.find(asked[1])
    else:
        columns = _ends(table, nodes, directed, usual)
    if columns[0] == columns[1]:
        raise InputError("--source and --target must name different columns.")
    edge_layouts.refuse_count_line(table, len(ids))
    start, end = (repr(table.names[column]) for column in columns)
    others = [name for n, name in enumerate(table.names) if n not in columns]
    say(f"Edges: from column {start} to {end}; others: {quoted(others) or 'none'}.")
    ends = np.stack([nodes.places(table.columns[column]) for column in columns])
    advice = ", or name the ends with --source and --target" * bool(others and not asked)
    for column, found in zip(columns, ends, strict=True):
        problem = f"is an unknown node: {nodes_path} has no such id. Add it there or correct it"
        table.refuse(column, found < 0, problem + advice)
    return Edges(table, columns, ends)


def _places(cells: pd.Series, ids: pd.Series) -> np.ndarray:
    return np.asarray(pc.index_in(pa.array(cells), pa.array(ids)).fill_null(-1))


def _ends(table: Table, nodes: _Nodes, directed: bool, usual: Headings) -> Pair:
    keys, names = [*map(name_key, table.names)], usual.end_names
    if usual.source and usual.target and (not names or {*map(name_key, names)} <= {*keys}):
        start, end = table.find(usual.source), table.find(usual.target)
        if directed and not names and named_ends(table.names) not in (None, (start, end)):
            raise InputError(
                f"The model's edges run from column {usual.source} to {usual.target}, and the "
                f"header of {table.path} says otherwise. Give --source and --target."
            )
        return start, end
    start, end = find_ends(table, nodes.places, directed)
    if not (directed and names):
        return start, end
    backwards = runs_backwards([table.names[start], table.names[end]], names)
    if backwards is None:
        raise InputError(
            f"The model's edges run from {names[0]!r} to {names[1]!r}, and {table.path} has the "
            f"columns {quoted(table.names)}. Say which is which with --source and --target."
        )
    return (end, start) if backwards else (start, end)


def _layout(path: Path, nodes: _Nodes, asked: list[str], usual: Headings, seen: Preview) -> Layout:
    """The separator is the one under which most lines name two nodes."""
    if not asked and usual.source and usual.target:
        wanted = {*map(name_key, usual.end_names or ())}
        first = (cells for lines in seen.values() for cells in [*lines.values()][:50])
        if any(wanted <= {*map(name_key, cells[:200])} for cells in first):
            asked = [usual.source, usual.target]
    known, ids = nodes.among(seen), nodes.ids
    marks = "".join(mark for mark in "#%" if not ids.str.startswith(mark).any())
    comment = f"[{marks}](?!{_EXCEL_ERROR}).*" if marks else ""

    def is_comment(cells: list[str]) -> bool:
        """A row may also begin with a hashtag, before its ends."""
        tag = re.fullmatch(r"[#%]\w+", cells[0]) and cells[0][1:] not in known
        tagged = (
            tag and len(cells) > 2 and len(known & {*cells}) > 1 and not cells[0][1:].isdecimal()
        )
        return bool(comment and re.match(comment, cells[0]) and not tagged)

    def score(mark: str) -> tuple[int, bool]:
        lines = [cells for cells in seen[mark].values() if not is_comment(cells)]
        pairs = sum(sum(cell in known for cell in cells) > 1 for cells in lines)
        return pairs, mark != SPACES and any(len(cells) > 1 for cells in lines[-1:])

    mark = max(seen, key=score)
    if not any(score(mark)):
        mark = SPACES if SPACES in seen else mark
    lines = {row: cells for row, cells in seen[mark].items() if any(cells)}
    rows = [row for row, cells in lines.items() if not is_comment(cells)]
    if not rows:
        raise InputError(f"{path} has no edges.")
    # An edge that lacks an end must not pass for a title.
    row = next(
        (
            r
            for r in rows
            if sum(map(bool, lines[r])) > 1 or (len(lines[r]) > 1 and known & {*lines[r]})
        ),
        rows[0],
    )
    titles = itertools.takewhile(lambda own: not known & {*lines[own]}, rows)
    row = next(
        (own for own in titles if named_ends(lines[own]) or (asked and {*asked} <= {*lines[own]})),
        row,
    )

    if next(iter(lines.values()))[0].startswith("%%MatrixMarket") and len(lines[row]) > 2:
        raise edge_layouts.count_line(f"{path}, row {row}")
    has_attributes = bool(re.search(_ATTRIBUTES, mark.join(lines[row]))) or (
        len(lines[row]) == 2 and any(re.search(_ATTRIBUTES, mark.join(lines[r])) for r in rows[:2])
    )
    if not (has_attributes or asked or named_ends(lines[row])):
        edge_layouts.refuse_other_layouts(
            path, {r: lines[r] for r in rows if r >= row}, known, len(ids)
        )
    header = _is_header(path, row, mark, {r: lines[r] for r in rows}, known, asked)
    comments = [
        " ".join(seen[SPACES][r]).lstrip("#% ").split()
        if mark == SPACES
        else [lines[r][0].lstrip("#% "), *lines[r][1:]]
        for r in lines
        if r < row and r not in rows
    ]
    names = None
    if not header:
        say(f"{path} has no header: its first row is an edge.")
        names = next(
            (own for own in comments[-1:] if not re.fullmatch(NUMBER, "".join(own[-1:]))), None
        )
    named = named_ends(lines[row])
    first_is_end = (
        {"0", "1", name_key(lines[row][0])} & {*map(name_key, asked)}
        if asked
        else not named or 0 in named
    )
    return Layout(
        row,
        mark,
        header,
        names,
        comment if first_is_end else "",
        _ATTRIBUTES * has_attributes,
        recognised=bool(named or (asked and header)),
    )


def _is_header(
    path: Path, row: int, mark: str, lines: dict[int, list[str]], known: set[str], asked: list[str]
) -> bool:
    """The first row is an edge if it names a node or holds numbers."""
    cells = lines[row]
    first = cells[:2]
    if named_ends(cells) or cells[:3] == ["", "0", "1"] or len(first) < 2:
        return True
    if first != ["0", "1"]:
        return not (known & {*first} or all(re.fullmatch(NUMBER, cell) for cell in first))
    if asked or not known & {*first}:
        return "0" in asked or not asked
    as_pandas = cells == [*map(str, range(len(cells)))]
    if not as_pandas or any(own[:2] == first for r, own in lines.items() if r > row):
        return False
    if mark in "\t " and len(cells) == 2:
        say(
            f"{path}, row {row}: 0 and 1 count as an edge. If pandas wrote them as a header, add "
            "--source 0 --target 1."
        )
        return False
    raise InputError(
        f"{path}, row {row}: '0' and '1' may be an edge, or the header that pandas writes. For an "
        "edge add --source 1 --target 2, and for a header --source 0 --target 1."
    )
