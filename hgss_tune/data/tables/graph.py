"""A node table and an edge table as a graph. What could be misread is refused or reported."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from hgss_tune.data.columns import Column, Matrix, side_by_side
from hgss_tune.data.raw import Grouping, RawGraph, check_classes
from hgss_tune.data.splits import PARTS, Part
from hgss_tune.data.tables.attributes import (
    NO_VALUE,
    encode_columns,
    read_feature_file,
)
from hgss_tune.data.tables.edges import edge_ends, edge_time_column, read_edge_table
from hgss_tune.data.tables.table import Table, name_key, read_table
from hgss_tune.data.tables.timeline import read_timeline, stages
from hgss_tune.errors import InputError, listed, say
from hgss_tune.graph.features import FeatureMatrix

MOST_ENVIRONMENTS = 256

_PART_WORDS = {
    "": Part.NONE,
    **dict.fromkeys(("train", "training"), Part.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), Part.VALIDATION),
    **dict.fromkeys(("test", "testing"), Part.TEST),
}


@dataclass(frozen=True)
class Roles:
    """The flags of `data import` that say what the columns mean."""

    id: str
    label: str
    split: str | None = None
    inductive: bool = False
    time: str | None = None
    edge_time: str | None = None
    val_from: str | None = None
    test_from: str | None = None
    environment: str | None = None

    def __post_init__(self) -> None:
        if self.time is not None and self.split is not None:
            raise InputError("--time makes the split, so leave out --split. Or use --inductive.")
        if self.inductive and self.split is None and self.time is None:
            raise InputError("--inductive needs --split COL, which says which nodes come later.")
        if self.time is None and {self.edge_time, self.val_from, self.test_from} != {None}:
            raise InputError("--edge-time, --val-from and --test-from need --time COL.")


def read_tables(
    edges: Path, nodes: Path, roles: Roles, features: Path | None = None, directed: bool = False
) -> RawGraph:
    table = read_table(
        nodes, lambda names: len(names) > 1 and name_key(roles.id) in map(name_key, names)
    )
    at = _role_columns(table, roles)
    ids = node_ids(table, at["id"])
    labelled = (table.columns[at["label"]] != "").to_numpy(bool)
    parts = _split(table, at["split"], labelled) if "split" in at else None
    timeline = None
    if "time" in at:
        timeline = read_timeline(table, at["time"], labelled, roles.val_from, roles.test_from)
        parts = timeline.parts
    # When each node becomes known. In a transductive task, all are known from the start.
    arrivals = parts if timeline or roles.inductive else None
    training, known = (
        np.ones(len(ids), bool) if arrivals is None else arrivals <= part for part in PARTS[:2]
    )
    labels, class_names = _labels(table, at["label"], known)
    encoded = _features(table, at.values(), training, features)

    edge_table = read_edge_table(edges, ids, directed)
    edge_time = edge_time_column(edge_table, roles.edge_time, roles.time)
    ends = edge_ends(edge_table, edge_time, ids, nodes)
    _refuse_row_of_sums(table, at["id"], ends, labels)
    dated = (
        timeline.edge_parts(edge_table, edge_time) if timeline and edge_time is not None else None
    )
    if roles.inductive and parts is not None and (context := np.sum(parts == Part.NONE)):
        say(f"Nodes in no part belong to every graph, the training graph too: {context:,}.")
    may_train = labelled if parts is None else labelled & (parts == Part.TRAIN)
    return RawGraph(
        ends,
        side_by_side([block for _, block in encoded]),
        labels,
        None if parts is None else parts[None],
        directed,
        ids.tolist(),
        class_names,
        [column for column, _ in encoded],
        () if arrivals is None else stages(arrivals, ends, dated),
        _environments(table, at["environment"], may_train) if "environment" in at else None,
        id_column=table.names[at["id"]],
    )


def _role_columns(table: Table, roles: Roles) -> dict[str, int]:
    named = {role: getattr(roles, role) for role in ("id", "label", "split", "time", "environment")}
    at = {role: table.find(name) for role, name in named.items() if name is not None}
    for one, other in combinations(at, 2):
        # Years may well be both.
        if at[one] == at[other] and (one, other) != ("time", "environment"):
            raise InputError(f"--{one} and --{other} must name different columns.")
    return at


def _features(
    table: Table, taken: Iterable[int], training: np.ndarray, file: Path | None
) -> list[tuple[Column, FeatureMatrix]]:
    # By name, so that moving a column changes nothing.
    others = sorted({*range(len(table.names))} - {*taken}, key=lambda i: name_key(table.names[i]))
    encoded = encode_columns(table.keeping(others).without_row_numbers(), training)
    if file is not None:
        matrix = read_feature_file(file, len(training))
        encoded.append((Matrix(width=matrix.shape[1]), matrix))
    if not any(column.width for column, _ in encoded):
        say(f"{table.path} has no feature columns: every node gets the one feature 1.")
        encoded.append((Matrix(width=1), np.ones((len(training), 1), np.float32)))
    return encoded


def _environments(table: Table, column: int, may_train: np.ndarray) -> Grouping:
    cells = table.columns[column]
    table.refuse(column, (cells == "") & may_train, "is blank, and this node needs an environment")
    sizes = cells[may_train].value_counts().sort_index()
    if not 2 <= len(sizes) <= MOST_ENVIRONMENTS:
        raise InputError(
            f"{table.path}, column {table.names[column]!r}: the training nodes are in "
            f"{len(sizes):,} environment(s). Accepted: 2 to {MOST_ENVIRONMENTS}."
        )
    say(f"Environments: {listed([f'{name!r} ({size:,} nodes)' for name, size in sizes.items()])}.")
    codes, names = pd.factorize(cells, sort=True)
    return Grouping(names.tolist(), codes)


def _refuse_row_of_sums(table: Table, column: int, ends: np.ndarray, labels: np.ndarray) -> None:
    ids = table.columns[column]
    for node in np.flatnonzero(ids.str.fullmatch(r"(?i:(grand )?totals?:?|sum)").to_numpy(bool)):
        # The sum of numeric labels looks like a class of one node.
        if node not in ends and (labels[node] < 0 or (labels == labels[node]).sum() == 1):
            table.refuse(column, ids == ids.iloc[node], "looks like a row of sums; remove it")


def node_ids(table: Table, column: int) -> pd.Series:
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


def _labels(table: Table, column: int, known: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Classes that no `known` node has come last, so that they change no other's number."""
    cells = table.columns[column]
    names = _in_order(set(cells[known].unique()) - {""})
    example = f" (row {cells.index[cells != ''][0]}: {names[0]!r})" if names else ""
    check_classes(len(names), f"{table.path}, column {table.names[column]!r}{example},")
    names += _in_order(set(cells.unique()) - {"", *names})
    check_classes(len(names), f"{table.path}, column {table.names[column]!r},")
    say(f"Classes: {listed([repr(name) for name in names])}.")
    spellings = Counter(_spelling(name) for name in names)
    for name in names:
        if re.fullmatch(f"{NO_VALUE}|-1", name):
            say(f"Warning: {name!r} counts as a class. Only a blank label means unlabelled.")
        elif spellings[_spelling(name)] > 1:
            say(f"Warning: {name!r} is a class of its own, though another is spelt much alike.")
    return pd.Index(names).get_indexer(cells), names


def _in_order(names: set[str]) -> list[str]:
    numbered = all(re.fullmatch(r"-?[0-9]{1,18}(\.0)?", name) for name in names)
    return sorted(names, key=lambda name: (float(name) if numbered else 0, name))


def _spelling(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".0").rstrip(".")


def _split(table: Table, column: int, labelled: np.ndarray) -> np.ndarray:
    parts = table.columns[column].str.lower().map(_PART_WORDS)
    problem = "is not train, val, test or blank; a node is in one part only, so that none overlap"
    table.refuse(column, parts.isna(), problem)
    split = parts.to_numpy(np.int8)
    for part in PARTS:
        if not (split[labelled] == part).any():
            raise InputError(
                f"{table.path}, column {table.names[column]!r}: no labelled node is in the "
                f"{part.name.lower()} part. A split needs train, val and test nodes."
            )
    if left_out := np.count_nonzero(split[~labelled]):
        say(f"Left {left_out:,} unlabelled nodes out of the split.")
    return split
