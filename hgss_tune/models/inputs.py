"""A graph to score, from Python, a dataset or tables, encoded as in training.

Columns are matched by name, and extra ones are ignored. A category that training never saw counts
as blank, and a missing number gets the training mean. A table is refused if it lacks a column, or
if one that had values is wholly blank. That is only a warning if fewer than ten values were to be
expected, or if a text column holds only new categories.

A directed model matches the edges' ends by name, so `payee,payer` gives what `payer,payee` gave.
Under other names than those or the likes of `source` and `target`, give `--source` and `--target`.
If the edges had weights or relations, the new ones need them too. An edge of an unknown relation
counts only where relations are ignored, and a graph with no other is refused.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from hgss_tune.datasets.dataset import Dataset
from hgss_tune.errors import InputError, say
from hgss_tune.graph import GraphArrays
from hgss_tune.graph.edges import EdgeKinds, GivenEdges
from hgss_tune.graph.matrices import FeatureMatrix, compact
from hgss_tune.ingest import hetero, pyg
from hgss_tune.ingest.array_target import label_columns
from hgss_tune.ingest.columns import (
    Matrix,
    Numbers,
    PlainColumn,
    by_type,
    side_by_side,
    types_of,
)
from hgss_tune.ingest.networkx_graph import is_networkx, with_tables
from hgss_tune.ingest.options import InMemory, ScoringOptions, Source
from hgss_tune.ingest.raw_graph import warn_of_few_edges
from hgss_tune.ingest.tables.edge_ends import must_be_turned
from hgss_tune.ingest.tables.edge_table import read_edges
from hgss_tune.ingest.tables.features import numbers_of, read_feature_file, type_rows
from hgss_tune.ingest.tables.graph_reader import named_columns
from hgss_tune.ingest.tables.node_table import Nodes, read_node_table
from hgss_tune.ingest.tables.table import Dialect, Table, name_key
from hgss_tune.ingest.tables.table_target import read_known_labels
from hgss_tune.ingest.tables.vectors import expanded, vector_name
from hgss_tune.models.new_columns import (
    column_names,
    encode_numbers,
    encode_text,
    encode_unnamed,
    encoded_again,
    joined_features,
    recorded_columns,
    require_columns,
    used_columns,
    with_names,
)
from hgss_tune.models.new_edges import check_edges
from hgss_tune.models.record import Inputs, ModelRecord
from hgss_tune.storage.graphs.library import open_dataset, reopen_dataset


class NewGraph(NamedTuple):
    name: str
    """For messages."""
    arrays: GraphArrays
    ids: Sequence[str] | None
    """None if its nodes have numbers only."""
    labels: np.ndarray | None = None
    """Of all nodes, if the user has named some that are known."""


def new_graph(data: Any, tables: ScoringOptions, model: ModelRecord) -> NewGraph:
    """`data` is a graph, a dataset's name or, without tables, None for the model's own graph."""
    if is_networkx(data):
        data, tables = None, with_tables(data, tables, model.inputs.has_direction)
    if pyg.is_pyg(data) and tables.used() == ["label"]:
        return _with_attribute(_from_data(data, model.inputs), data, tables.label, model)
    if {*tables.used()} - {"sep", "decimal"}:
        if data is not None or not (tables.nodes and tables.edges):
            raise InputError("Give a graph with --on, or else with both --nodes and --edges.")
        new = _from_tables(tables.nodes, tables.edges, tables, model)
        pa.default_memory_pool().release_unused()  # or it keeps the tables' room to the end
        return new
    if isinstance(data, str | os.PathLike):
        return _from_other(open_dataset(os.fspath(data)), model)
    if data is not None:
        return _from_data(data, model.inputs)
    try:
        return from_dataset(reopen_dataset(model.home.name, model.home.fingerprint), model)
    except InputError:
        raise InputError(
            f"The model's own graph, {model.home.name}, is not stored here. Say which graph to "
            "score: with --on DATASET, or with --nodes FILE --edges FILE."
        ) from None


def _from_data(data: Any, inputs: Inputs) -> NewGraph:
    if named := with_names(used_columns(inputs)):
        raise InputError(
            f"This model was trained on a table with the columns {column_names(named)}, and a "
            "Data names none. Give the tables, as nodes= and edges=, or import them and give "
            "that name."
        )
    graph = pyg.one_graph(data)
    if pyg.is_hetero(graph):
        return _from_hetero(graph, inputs)
    if types_of(inputs.columns):
        raise InputError("This model was trained on a HeteroData, and this Data has no node types.")
    if getattr(graph, "x", None) is None and not inputs.featureless:
        raise InputError(f"data.x is missing, and the model needs {inputs.width:,} feature(s).")
    edges, features = pyg.edges_and_features(graph)
    encoded = side_by_side(
        [encode_unnamed(own, features, inputs, "data.x") for own in used_columns(inputs)]
    )
    weights = pyg.edge_weights(graph, edges.shape[1]) if inputs.edges.unit else None
    typed = pyg.edge_relations(graph, edges.shape[1]) if inputs.edges.relations else None
    names, codes = typed or ((), None)
    return _graph("this Data", GivenEdges(edges, weights, codes, names), encoded, None, inputs)


def _from_hetero(data: Any, inputs: Inputs) -> NewGraph:
    graph, name = hetero.merged(data, by_type(recorded_columns(inputs))), "this HeteroData"

    def blocks(kind: str, known: Sequence[PlainColumn]) -> Iterator[FeatureMatrix]:
        for column in known:
            given = graph.features.get(kind, np.empty((0, 0)))
            yield encode_unnamed(column, given, inputs, f"data[{kind!r}].x")

    return _graph(
        name, graph.edges, joined_features(inputs, name, graph.rows, blocks), graph.ids, inputs
    )


def from_dataset(dataset: Dataset, model: ModelRecord) -> NewGraph:
    """The graph that it was trained on."""
    graph = dataset.graph
    edges = graph.edges
    if edges and not model.inputs.has_direction:  # no member follows it
        edges = None if graph.kinds.plain else graph.sides[0]
    arrays = GraphArrays(graph.adjacency, compact(graph.features), graph.directed, edges=edges)
    return NewGraph(dataset.name, arrays, dataset.names("node_ids") or None)


def _from_other(dataset: Dataset, model: ModelRecord) -> NewGraph:
    graph, ids, inputs = dataset.graph, dataset.names("node_ids") or None, model.inputs
    features = graph.features
    # A fingerprint covers the encoded features, and not the names or the scales of the columns.
    renamed = dataset.columns and inputs.columns and tuple(dataset.columns) != inputs.columns
    if renamed or dataset.fingerprint != model.home.fingerprint:
        features = encoded_again(dataset, inputs)
    name, oriented = dataset.name, graph.directed or graph.kinds.oriented
    if not inputs.directed and inputs.edges == EdgeKinds():
        return NewGraph(name, GraphArrays(graph.undirected_adjacency(), compact(features)), ids)
    edges = graph.given()
    if inputs.has_direction and not oriented:
        say(f"The model is of a directed graph, and each edge of {name} runs both ways.")
    elif inputs.has_direction and must_be_turned(name, dataset.headings, inputs.headings):
        edges = edges.turned()
    return _graph(name, edges, features, ids, inputs)


def _from_tables(
    nodes: Source, edges: Source, tables: ScoringOptions, model: ModelRecord
) -> NewGraph:
    file, asked, inputs = tables.features, tables.edge_headings(), model.inputs
    id_column, columns, types = (
        tables.id or inputs.headings.id,
        used_columns(inputs),
        types_of(inputs.columns),
    )
    if types and not types.name:
        raise InputError("This model was trained on a HeteroData. Give one, in place of tables.")
    wanted = [id_column or "id", *(vector_name(column.name) for column in with_names(columns))]
    dialect = Dialect(tables.sep, tables.decimal or inputs.headings.decimal)
    table = read_node_table(nodes, wanted, dialect)
    if types:
        require_columns(columns[:1], map(name_key, table.names), nodes)
    rows = Nodes(table, _id_place(table, id_column, inputs))
    if file and not any(isinstance(column, Matrix) for column in columns):
        raise InputError("The model was trained without --features. Leave it out.")
    matrix = read_feature_file(file, len(rows)) if file else None
    of_type = type_rows(table, table.find(types.name)) if types else None

    def blocks(kind: str, known: Sequence[PlainColumn]) -> Iterator[FeatureMatrix]:
        own = _with_vectors(table.part(of_type[kind]) if of_type else table, known)
        require_columns(known, map(name_key, own.names), nodes)
        for column in (column for column in known if column.width):
            if isinstance(column, Numbers):
                yield encode_numbers(column, numbers_of(own, own.find(column.name), column))
            elif not isinstance(column, Matrix):
                yield encode_text(column, own.columns[own.find(column.name)].to_numpy(object))
            elif matrix is not None:
                yield encode_unnamed(
                    column, matrix[of_type[kind]] if of_type else matrix, inputs, file
                )
            elif inputs.featureless:
                yield np.ones((len(rows), 1), np.float32)
            else:
                raise InputError(
                    f"The model needs {column.width:,} features without names. Give them with "
                    "--features FILE, in the node table's order."
                )

    encoded = joined_features(inputs, nodes, of_type, blocks)
    for role, needed in (("weight", inputs.edges.unit), ("relation", inputs.edges.relations)):
        if getattr(asked, role) and not needed:
            raise InputError(f"The model was trained without --{role}. Leave it out.")
        asked = asked.model_copy(
            update={role: getattr(asked, role) or getattr(inputs.headings, role)}
        )
    found = read_edges(edges, rows, dialect, asked, inputs.has_direction, inputs.headings)
    rows.refuse_summary_rows(found.ends, labels=None)
    new = _graph(str(nodes), found.given, encoded, rows.ids.tolist(), inputs)
    return _with_labels(new, table, named_columns(table, tables.label), model)


def _with_labels(new: NewGraph, table: Table, places: list[int], model: ModelRecord) -> NewGraph:
    if not places:
        return new
    names, blanks = model.classes[: model.known_classes], model.inputs.headings.unlabelled
    return new._replace(labels=read_known_labels(table, places, type(model.target), names, blanks))


def _with_attribute(new: NewGraph, data: Any, keys: Sequence[str], model: ModelRecord) -> NewGraph:
    """Its labels are as in `y`, with -1 or NaN where they are not known."""
    if len(keys) > 1 or pyg.is_hetero(graph := pyg.one_graph(data)):
        raise InputError("With a graph of PyG, label names one attribute of a Data, such as 'y'.")
    values = label_columns(pyg.array(graph, keys[0]), source := f"data.{keys[0]}").astype(float)
    names = model.classes if model.target.label_shape else keys
    if values.shape != (new.arrays.num_nodes, len(names)):
        raise InputError(f"{source} must have {len(names)} label(s) for each node.")
    frame = pd.DataFrame(np.where(values == model.target.missing, np.nan, values), columns=names)
    table = read_node_table(
        InMemory(source, frame.rename_axis("node").reset_index()), [], Dialect(None, None)
    )
    return _with_labels(new, table, [*map(table.find, names)], model)


def _graph(
    name: str, edges: GivenEdges, features: FeatureMatrix, ids: list[str] | None, inputs: Inputs
) -> NewGraph:
    check_edges(name, edges, inputs.edges)
    arrays = GraphArrays.of(edges, compact(features), inputs.directed, inputs.edges)
    warn_of_few_edges(np.diff(arrays.undirected_adjacency().indptr), name)
    return NewGraph(name, arrays, ids)


def _with_vectors(table: Table, columns: Sequence[PlainColumn]) -> Table:
    present = {name_key(name): place for place, name in enumerate(table.names)}
    widths = Counter(map(vector_name, {name_key(column.name) for column in columns} - {*present}))
    return expanded(table, {present[key]: widths[key] for key in present.keys() & widths})


def _id_place(table: Table, named: str | None, inputs: Inputs) -> int:
    if named:
        try:
            return table.find(named)
        except InputError as error:
            raise InputError(f"{error} Name the column of node ids with --id.") from None
    features = {name_key(column.name) for column in with_names(used_columns(inputs))}
    others = [place for place, name in enumerate(table.names) if name_key(name) not in features]
    distinct = [place for place in others if table.columns[place].is_unique]
    called_id = [place for place in others if name_key(table.names[place]) == "id"]
    if len(found := called_id or distinct) != 1:
        raise InputError(f"Name the column of node ids in {table.path} with --id.")
    return found[0]
