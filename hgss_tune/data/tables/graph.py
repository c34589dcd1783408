"""A node table and an edge table as a graph. What could be misread is refused or reported."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hgss_tune.data.columns import side_by_side
from hgss_tune.data.raw import RawGraph, check_classes
from hgss_tune.data.splits import PARTS, Part
from hgss_tune.data.tables.attributes import (
    NO_VALUE,
    NUMBER,
    encode_columns,
    listed,
    read_feature_file,
)
from hgss_tune.data.tables.table import Table, name_key, read_table
from hgss_tune.errors import InputError, say

_PART_WORDS = {
    "": Part.NONE,
    **dict.fromkeys(("train", "training"), Part.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), Part.VALIDATION),
    **dict.fromkeys(("test", "testing"), Part.TEST),
}
_USUAL_EDGE_HEADERS = (["source", "target"], ["src", "dst"], ["from", "to"])
# The row numbers that pandas and R add when they save a table.
_ROW_NUMBERS = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")


def read_tables(
    edges: Path,
    nodes: Path,
    id_column: str,
    label_column: str,
    split_column: str | None = None,
    features: Path | None = None,
    directed: bool = False,
) -> RawGraph:
    wanted = [id_column, label_column] + ([] if split_column is None else [split_column])
    table = read_table(
        nodes, lambda names: len(names) > 1 and name_key(id_column) in map(name_key, names)
    )
    roles = [_find_column(table, name) for name in wanted]
    if len(set(roles)) < len(roles):
        raise InputError("--id, --label and --split must name different columns.")
    ids = _ids(table, roles[0])
    labels, class_names = _labels(table, roles[1])
    splits = None if split_column is None else _split(table, roles[2], labels)

    # By name, so that moving a column changes nothing.
    others = sorted({*range(len(table.names))} - {*roles}, key=lambda i: name_key(table.names[i]))
    blocks = encode_columns(_without_row_numbers(table.keeping(others)))
    if features is not None:
        blocks.append(read_feature_file(features, len(ids)))
    if not blocks:
        say(f"{nodes} has no feature columns: every node gets the one feature 1.")
        blocks.append(np.ones((len(ids), 1), np.float32))
    ends = _edges(edges, ids, nodes, directed)
    is_sum = ids.str.fullmatch(r"(?i:(grand )?totals?:?|sum)").to_numpy(bool)
    for node in np.flatnonzero(is_sum):
        # The sum of numeric labels looks like a class of one node.
        if node not in ends and (labels[node] < 0 or (labels == labels[node]).sum() == 1):
            table.refuse(roles[0], ids == ids.iloc[node], "looks like a row of sums; remove it")
    return RawGraph(ends, side_by_side(blocks), labels, splits, directed, ids.tolist(), class_names)


def _find_column(table: Table, wanted: str) -> int:
    matches = [i for i, name in enumerate(table.names) if name_key(name) == name_key(wanted)]
    exact = [column for column in matches if table.names[column] == wanted]
    if len(exact or matches) != 1:
        raise InputError(
            f"{table.path} has {len(matches) or 'no'} columns named {wanted!r}. Its columns are "
            f"{listed([repr(name) for name in table.names], 30)}."
        )
    return (exact or matches)[0]


def _without_row_numbers(table: Table) -> Table:
    unnamed = [i for i, name in enumerate(table.names) if _ROW_NUMBERS.fullmatch(name)]
    if any((table.columns[column] != "").any() for column in unnamed):
        say(f"{table.path}: ignored a column without a name.")
    return table.keeping(sorted({*range(len(table.names))} - {*unnamed}))


def _ids(table: Table, column: int) -> pd.Series:
    ids = table.columns[column]
    if ids.empty:
        raise InputError(f"{table.path} has a header but no nodes.")
    table.refuse(column, ids == "", "is blank, and every node needs an id")
    is_header = [cells == name for name, cells in zip(table.names, table.columns, strict=True)]
    table.refuse(column, np.all(is_header, axis=0).astype(bool), "repeats the header")
    repeats = ids.duplicated()
    if repeats.any():
        first = ids.index[ids == ids[repeats].iloc[0]][0]
        table.refuse(column, repeats, f"is a duplicate id, first used in row {first}")
    return ids


def _labels(table: Table, column: int) -> tuple[np.ndarray, list[str]]:
    cells = table.columns[column]
    names = cells[cells != ""].unique().tolist()
    example = f" (row {cells.index[cells != ''][0]}: {names[0]!r})" if names else ""
    check_classes(len(names), f"{table.path}, column {table.names[column]!r}{example},")
    numbered = all(re.fullmatch(r"-?[0-9]{1,18}(\.0)?", name) for name in names)
    names.sort(key=lambda name: (float(name) if numbered else 0, name))
    say(f"Classes: {listed([repr(name) for name in names])}.")
    spellings = Counter(_spelling(name) for name in names)
    for name in names:
        if re.fullmatch(f"{NO_VALUE}|-1", name):
            say(f"Warning: {name!r} counts as a class. Only a blank label means unlabelled.")
        elif spellings[_spelling(name)] > 1:
            say(f"Warning: {name!r} is a class of its own, though another is spelt much alike.")
    return pd.Index(names).get_indexer(cells), names


def _spelling(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".0").rstrip(".")


def _split(table: Table, column: int, labels: np.ndarray) -> np.ndarray:
    parts = table.columns[column].str.lower().map(_PART_WORDS)
    problem = "is not train, val, test or blank; a node is in one part only, so that none overlap"
    table.refuse(column, parts.isna(), problem)
    split = parts.to_numpy(np.int8)
    for part in PARTS:
        if not (split[labels >= 0] == part).any():
            raise InputError(
                f"{table.path}, column {table.names[column]!r}: no labelled node is in the "
                f"{part.name.lower()} part. A split needs train, val and test nodes."
            )
    if left_out := np.count_nonzero(split[labels < 0]):
        say(f"Left {left_out:,} unlabelled nodes out of the split.")
    return split[None]


def _edges(path: Path, ids: pd.Series, nodes_path: Path, directed: bool) -> np.ndarray:
    def begins_table(cells: list[str]) -> bool:
        """An edge that lacks an end must not pass for a title."""
        filled = [cell.strip() for cell in cells if cell.strip()]
        return len(filled) > 1 or (len(cells) > 1 and bool(ids.isin(filled).any()))

    table = _without_row_numbers(_with_header_settled(read_table(path, begins_table), ids))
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
    source, target, *ignored = map(repr, table.names)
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
