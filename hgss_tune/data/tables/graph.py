"""A node table and an edge table as a graph. What could be misread is refused or reported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from hgss_tune.data.columns import Categories, Column, Headings, Matrix, Numbers, side_by_side
from hgss_tune.data.raw import Grouping, RawGraph
from hgss_tune.data.splits import PARTS, Part
from hgss_tune.data.tables.attributes import fitted_columns, read_feature_file
from hgss_tune.data.tables.edges import read_edges
from hgss_tune.data.tables.labels import read_labels, without
from hgss_tune.data.tables.nodes import node_ids, read_node_table
from hgss_tune.data.tables.summary_rows import refuse_summary_rows
from hgss_tune.data.tables.suspicions import warn_of
from hgss_tune.data.tables.table import Dialect, Table, name_key
from hgss_tune.data.tables.timeline import read_timeline, stages
from hgss_tune.errors import InputError, listed, quoted, say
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
    source: str | None = None
    target: str | None = None
    unlabelled: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.time is not None and self.split is not None:
            raise InputError("--time makes the split, so leave out --split. Or use --inductive.")
        if self.inductive and self.split is None and self.time is None:
            raise InputError("--inductive needs --split COL, which says which nodes come later.")
        if self.time is None and {self.edge_time, self.val_from, self.test_from} != {None}:
            raise InputError("--edge-time, --val-from and --test-from need --time COL.")


def read_tables(
    edges: Path,
    nodes: Path,
    roles: Roles,
    features: Path | None = None,
    directed: bool = False,
    dialect: Dialect | None = None,
) -> RawGraph:
    dialect = dialect or Dialect()
    table = read_node_table(nodes, (roles.id, roles.label), dialect)
    at = _role_columns(table, roles)
    ids = node_ids(table, at["id"])
    label_cells = without(table.columns[at["label"]], roles.unlabelled)
    labelled = (label_cells != "").to_numpy(bool)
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
    labels, class_names = read_labels(table, at["label"], label_cells, known)
    may_train = labelled if parts is None else labelled & (parts == Part.TRAIN)
    others, texts = _feature_table(table, at.values(), roles)
    fitted = fitted_columns(others, training, texts)
    warn_of(fitted, labels, may_train)
    encoded = _features(table, fitted, len(ids), features)

    found = read_edges(edges, ids, nodes, dialect, roles.source, roles.target)
    ends, edge_time = found.ends, found.time_column(roles.edge_time, roles.time)
    if not ends.size:
        raise InputError(f"{edges} has a header but no edges.")
    refuse_summary_rows(table, at["id"], ends, labels)
    dated = (
        timeline.edge_parts(found.table, edge_time) if timeline and edge_time is not None else None
    )
    if roles.inductive and parts is not None and (context := np.sum(parts == Part.NONE)):
        say(f"Nodes in no part belong to every graph, the training graph too: {context:,}.")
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
        headings=Headings(
            id=table.names[at["id"]],
            source=roles.source,
            target=roles.target,
            decimal=dialect.decimal,
        ),
    )


def _role_columns(table: Table, roles: Roles) -> dict[str, int]:
    named = {role: getattr(roles, role) for role in ("id", "label", "split", "time", "environment")}
    at = {role: table.find(name) for role, name in named.items() if name is not None}
    for one, other in combinations(at, 2):
        # Years may well be both.
        if at[one] == at[other] and (one, other) != ("time", "environment"):
            raise InputError(f"--{one} and --{other} must name different columns.")
    return at


def _feature_table(table: Table, at: Iterable[int], roles: Roles) -> tuple[Table, set[str]]:
    """With the names of its columns that count as text, whatever they hold."""
    taken = {*at}
    ignored, texts = (_named(table, names) for names in (roles.ignore, roles.categorical))
    for place in texts & (taken | ignored):
        raise InputError(f"--categorical names {table.names[place]!r}, which is not a feature.")
    if ignored - taken:
        say(f"Ignored: {quoted(table.names[place] for place in sorted(ignored - taken))}.")
    # By name, so that moving a column changes nothing.
    others = {*range(len(table.names))} - taken - ignored
    for name in table.nested & {table.names[place] for place in others}:
        raise InputError(
            f"{table.path}: column {name!r} holds lists or records, not one value per cell. Name "
            "it with --ignore, and pass vectors of numbers with --features."
        )
    ordered = sorted(others, key=lambda place: (name_key(table.names[place]), place))
    return table.keeping(ordered).without_row_numbers(), {table.names[place] for place in texts}


def _named(table: Table, given: Sequence[str]) -> set[int]:
    """A flag may list several with commas, unless a column has that very name."""
    keys = {*map(name_key, table.names)}
    names = (
        own for text in given for own in ([text] if name_key(text) in keys else text.split(","))
    )
    return {table.find(name.strip()) for name in names}


def _features(
    table: Table,
    fitted: Iterable[tuple[Numbers | Categories, np.ndarray]],
    nodes: int,
    file: Path | None,
) -> list[tuple[Column, FeatureMatrix]]:
    encoded: list[tuple[Column, FeatureMatrix]] = [
        (own, own.encode(values)) for own, values in fitted
    ]
    if file is not None:
        matrix = read_feature_file(file, nodes)
        encoded.append((Matrix(width=matrix.shape[1]), matrix))
    if not any(column.width for column, _ in encoded):
        say(f"{table.path} has no feature columns: every node gets the one feature 1.")
        encoded.append((Matrix(width=1), np.ones((nodes, 1), np.float32)))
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
