"""From a raw graph to memory-mappable arrays in the cache, under their fingerprint."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from hgss_tune.data import cache
from hgss_tune.data.homophily import node_homophily
from hgss_tune.data.raw import UNLABELLED, RawGraph
from hgss_tune.data.shifts import homophily_halves
from hgss_tune.data.splits import Part, seeded_splits
from hgss_tune.files import replacing
from hgss_tune.graph import GraphArrays, adjacency_from_edges
from hgss_tune.graph.features import FeatureMatrix, compact
from hgss_tune.graph.patterns import neighbour_patterns

_HASHED_ROWS = 2**14


def prepare(raw: RawGraph) -> str:
    """Store the graph, unless the cache has it, and return its fingerprint."""
    labels = raw.labels.astype(np.int16)
    splits = seeded_splits(labels) if raw.splits is None else raw.splits
    splits = np.where(labels == UNLABELLED, Part.NONE, splits).astype(np.int8)
    adjacency = adjacency_from_edges(raw.edges[0], raw.edges[1], len(labels), raw.directed)
    graph = GraphArrays(adjacency, compact(raw.features), raw.directed)
    names = {
        key: list(values)
        for key, values in (("node_ids", raw.node_ids), ("class_names", raw.class_names))
        if values is not None
    }
    fingerprint = _fingerprint(graph, labels, splits, names)
    folder = cache.graph_folder(fingerprint)
    if not _is_whole(folder):
        with cache.locked(folder):
            if not _is_whole(folder):
                graph = replace(graph, patterns=neighbour_patterns(graph))
                _store(folder, graph, labels, splits, names)
    return fingerprint


def _is_whole(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (cache.GRAPH_RECORD, cache.TEST_LABELS))


def _store(
    folder: Path,
    graph: GraphArrays,
    labels: np.ndarray,
    splits: np.ndarray,
    names: dict[str, list[str]],
) -> None:
    undirected = graph.undirected_adjacency()
    known = (splits == Part.TRAIN) | (splits == Part.VALIDATION)
    arrays = {
        **_matrix_files("adjacency", graph.adjacency),
        **_matrix_files("features", graph.features),
        **{f"pattern.{name}.npy": z for name, z in graph.patterns.items()},
        "degree.npy": np.diff(undirected.indptr),
        "splits.npy": splits,
        "known_labels.npy": np.where(known, labels, UNLABELLED),
        **_homophily_shifts(splits, node_homophily(undirected, labels)),
        cache.TEST_LABELS: labels,
    }
    for name, array in arrays.items():
        with replacing(folder / name) as file:
            np.save(file, array, allow_pickle=False)
    cache.write_record(folder / "names.json", names)
    record = {
        "nodes": graph.num_nodes,
        "features": graph.features.shape[1],
        "sparse_features": sp.issparse(graph.features),
        "directed": graph.directed,
        "classes": int(labels.max()) + 1,
        "splits": len(splits),
        "patterns": list(graph.patterns),
    }
    cache.write_record(folder / cache.GRAPH_RECORD, record)  # last: it marks the folder as ready


def _matrix_files(name: str, matrix: FeatureMatrix) -> dict[str, np.ndarray]:
    if isinstance(matrix, np.ndarray):
        return {f"{name}.npy": matrix}
    # The index type that the sparse operator uses, so that workers need no copy.
    index = np.int32 if matrix.nnz < 2**31 else np.int64
    return {
        f"{name}.data.npy": matrix.data,
        f"{name}.indices.npy": matrix.indices.astype(index, copy=False),
        f"{name}.indptr.npy": matrix.indptr.astype(index, copy=False),
    }


def _homophily_shifts(splits: np.ndarray, homophily: np.ndarray) -> dict[str, np.ndarray]:
    """The nodes that each shift keeps. They depend on test labels, so they are frozen here."""
    keeps_high, keeps_low = np.zeros((2, *splits.shape), bool)
    for number, split in enumerate(splits):
        for part in (Part.TRAIN, Part.VALIDATION):
            high, low = homophily_halves(np.flatnonzero(split == part), homophily)
            keeps_high[number, high] = keeps_low[number, low] = True
    return {"shift.hom-high.npy": keeps_high, "shift.hom-low.npy": keeps_low}


def _fingerprint(
    graph: GraphArrays, labels: np.ndarray, splits: np.ndarray, names: dict[str, list[str]]
) -> str:
    """Of the content alone. Runs store it, so this recipe can never change."""
    header = [graph.features.shape, len(splits), graph.directed, names]
    digest = hashlib.sha256(json.dumps(header).encode())
    for matrix in (graph.adjacency, graph.features):
        for start in range(0, graph.num_nodes, _HASHED_ROWS):
            rows = sp.csr_array(matrix[start : start + _HASHED_ROWS])
            for array, dtype in ((rows.indptr, "<i8"), (rows.indices, "<i4"), (rows.data, "<f4")):
                digest.update(array.astype(dtype).tobytes())
    digest.update(labels.astype("<i2").tobytes())
    digest.update(splits.tobytes())
    return digest.hexdigest()[:32]
