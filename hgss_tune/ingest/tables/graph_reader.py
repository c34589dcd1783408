"""A node table and an edge table as a graph. What could be misread is refused or reported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from pathlib import Path

import numpy as np
import pandas as pd

from hgss_tune.errors import InputError, listed, quoted, say
from hgss_tune.graph.features import FeatureMatrix
from hgss_tune.ingest.arrays import fitted_matrix
from hgss_tune.ingest.columns import Categories, Column, Headings, Matrix, Numbers, side_by_side
from hgss_tune.ingest.raw_graph import Grouping, RawGraph
from hgss_tune.ingest.tables.edge_table import read_edges
from hgss_tune.ingest.tables.features import fitted_columns, read_feature_file
from hgss_tune.ingest.tables.given_split import read_split, split_columns
from hgss_tune.ingest.tables.labels import read_labels, refuse_other_targets, within_split, without
from hgss_tune.ingest.tables.node_table import node_ids, read_node_table
from hgss_tune.ingest.tables.summary_rows import refuse_summary_rows
from hgss_tune.ingest.tables.table import Dialect, Table, name_key
from hgss_tune.ingest.tables.timeline import read_timeline, stages
from hgss_tune.ingest.tables.vectors import expanded, holds_vectors
from hgss_tune.tasks.splits import PARTS, Part

MOST_ENVIRONMENTS = 256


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
    vector: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.time is not None and self.split is not None:
            raise InputError("--time makes the split, so leave out --split. Or use --inductive.")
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
    ignored, texts, vectors = (
        _named(table, names) for names in (roles.ignore, roles.categorical, roles.vector)
    )
    free = {*range(len(table.names))} - {*at.values()} - ignored
    for flag, wrong in (("categorical", texts - free - {at["label"]}), ("vector", vectors - free)):
        for place in wrong:
            raise InputError(f"--{flag} names {table.names[place]!r}, which is not a feature.")
    if unused := sorted(ignored - {*at.values()}):
        say(f"Ignored: {quoted(table.names[place] for place in unused)}.")
    label_cells = without(table.columns[at["label"]], roles.unlabelled)
    if at["label"] not in texts:
        refuse_other_targets(table, at["label"], label_cells)
    splits = split_columns(table, sorted(free - texts | {at[r] for r in at if r == "split"}))
    if of_splits := sorted(free & {*chain(*splits)}):
        say(f"No features, as they hold a split: {quoted(table.names[p] for p in of_splits)}.")
    parts = None
    if "time" not in at:
        parts = read_split(table, splits, at.get("split"), (label_cells != "").to_numpy(bool))
        if parts is not None:
            label_cells = within_split(label_cells, parts)
        elif roles.inductive:
            raise InputError("--inductive needs --split COL, which says which nodes come later.")
    labelled = (label_cells != "").to_numpy(bool)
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
    features_at = free - {*of_splits}
    vectors |= {p for p in features_at - texts - vectors if holds_vectors(table, p, training)}
    others = _feature_table(table, features_at, vectors)
    fitted = fitted_columns(others, training, {table.names[place] for place in texts})
    encoded = _features(table, fitted, training, features)

    found = read_edges(edges, ids, nodes, dialect, roles.source, roles.target, directed)
    source, target = found.names or (roles.source, roles.target)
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
            id=table.names[at["id"]], source=source, target=target, decimal=dialect.decimal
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


def _feature_table(table: Table, places: set[int], vectors: set[int]) -> Table:
    for name in table.nested & {table.names[place] for place in places}:
        raise InputError(
            f"{table.path}: column {name!r} holds lists or records, not one value per cell. Name "
            "it with --ignore, and pass vectors of numbers with --features."
        )
    # By name, so that moving a column changes nothing.
    ordered = sorted(places, key=lambda place: (name_key(table.names[place]), place))
    kept = expanded(table.keeping(ordered), dict.fromkeys(map(ordered.index, vectors)))
    return kept.without_row_numbers()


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
    sample: np.ndarray,
    file: Path | None,
) -> list[tuple[Column, FeatureMatrix]]:
    encoded: list[tuple[Column, FeatureMatrix]] = [
        (own, own.encode(values)) for own, values in fitted
    ]
    if file is not None:
        matrix = read_feature_file(file, len(sample))
        unnamed = fitted_matrix(matrix if sample.all() else matrix[sample], str(file))
        encoded.append((unnamed, unnamed.encode(matrix)))
    if not any(column.width for column, _ in encoded):
        say(f"{table.path} has no feature columns: every node gets the one feature 1.")
        encoded.append((Matrix(width=1), np.ones((len(sample), 1), np.float32)))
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
