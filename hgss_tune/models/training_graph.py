"""Telling the graph that a model was trained on from a later state of it, and from any other."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from hgss_tune.graph import GraphArrays

SAMPLED_EDGES, _FEWEST_TO_TELL = 20_000, 10


class Overlap(NamedTuple):
    places: np.ndarray
    """Of each of the model's own nodes in the new graph, or -1."""
    same: bool
    """Whether it has exactly the same nodes and edges, in whatever order."""


def edge_digest(adjacency: sp.csr_array) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(adjacency.indptr, "<i8").data)
    digest.update(np.ascontiguousarray(adjacency.indices, "<i4").data)
    return digest.hexdigest()


def id_column(ids: Sequence[str] | None, nodes: int) -> pd.Index:
    """Nodes without names go by their numbers."""
    return pd.Index(pa.array(ids or np.arange(nodes)).cast(pa.large_string()), dtype="str")


def edge_sample(adjacency: sp.csr_array) -> np.ndarray:
    """(2, edges), spread evenly."""
    entries = np.linspace(0, adjacency.nnz - 1, min(adjacency.nnz, SAMPLED_EDGES)).astype(np.int64)
    rows = np.searchsorted(adjacency.indptr, entries, side="right") - 1
    return np.stack([rows, adjacency.indices[entries]]).astype(np.int32)


def reordered(adjacency: sp.csr_array, order: np.ndarray) -> sp.csr_array:
    return adjacency[order][:, order].sorted_indices()


def in_order(graph: GraphArrays, order: np.ndarray) -> GraphArrays:
    features = graph.features[order]
    if graph.edges is None:
        return GraphArrays(reordered(graph.adjacency, order), features, graph.directed)
    edges = graph.given()
    edges = edges._replace(ends=np.argsort(order)[edges.ends])
    return GraphArrays.of(edges, features, graph.directed, graph.kinds)


def overlap(
    own_ids: pd.Index,
    digest: str,
    sample: np.ndarray,
    ids: Sequence[str] | None,
    adjacency: sp.csr_array,
) -> Overlap:
    """Equal ids alone prove nothing, as any graph may count from 0. Their edges must agree too."""
    nodes, numbers = adjacency.shape[0], np.arange(len(own_ids))
    if ids is None:
        places = np.where(numbers < nodes, numbers, -1)
    else:
        given = id_column(ids, nodes)
        places = numbers if given.equals(own_ids) else given.get_indexer(own_ids)
    if len(places) == nodes and places.min() >= 0:
        ordered = adjacency if np.array_equal(places, numbers) else reordered(adjacency, places)
        if edge_digest(ordered) == digest:
            return Overlap(places, True)
    ends = places[sample]
    sources, targets = ends[:, ends.min(axis=0, initial=0) >= 0]
    related = len(sources) >= _FEWEST_TO_TELL and adjacency[sources, targets].mean() > 0.5
    return Overlap(places if related else np.full_like(places, -1), False)
