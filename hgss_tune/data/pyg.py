"""A PyTorch Geometric `Data` as a graph. PyG is slow to import, so its classes go by name here."""

import hashlib
import re
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from hgss_tune.data.formats.arrays import (
    checked_edges,
    checked_features,
    checked_labels,
    checked_splits,
)
from hgss_tune.data.imports import add_import
from hgss_tune.data.raw import RawGraph
from hgss_tune.errors import InputError, say
from hgss_tune.graph.features import FeatureMatrix
from hgss_tune.training.metrics import ACCURACY, metric_named

_MASKS = ("train_mask", "val_mask", "test_mask")


def import_graph(
    name: str, data: Any, *, directed: bool = False, metric: str = ACCURACY.name
) -> None:
    """Store a PyG `Data` in the data folder, so that `--dataset NAME` finds it.

    It needs `edge_index` and `y` (-1 is unlabelled), and usually has `x`. `train_mask`, `val_mask`
    and `test_mask` have one column per split; without them the graph gets five seeded 50/25/25
    splits. Edges are symmetrised unless `directed`.
    """
    metric_named(metric)
    add_import(name, _raw(one_graph(data), bool(directed)), metric)


def is_pyg(given: Any) -> bool:
    """Whether it is, or lists, anything of PyG's."""
    items = given if isinstance(given, list | tuple) else [given]
    return any(
        kind.__module__.startswith("torch_geometric.")
        for own in items
        for kind in type(own).__mro__
    )


def imported_name(given: Any, metric: str | None) -> str:
    """Imports it under a name that its content decides, so that the same call again resumes."""
    raw = _raw(one_graph(given), directed=False)
    features = sp.csr_array(raw.features) if sp.issparse(raw.features) else raw.features
    parts = [features] if isinstance(features, np.ndarray) else [features.data, *features.nonzero()]
    digest = hashlib.sha256(repr([features.shape, raw.class_names]).encode())
    for array in (raw.edges, raw.labels, *parts, *([] if raw.splits is None else [raw.splits])):
        digest.update(np.ascontiguousarray(array).data)
    called = getattr(given, "name", None)
    stem = re.sub(r"[\W_]+", "-", called.lower()).strip("-")[:40] if isinstance(called, str) else ""
    name = f"{stem or 'data'}-{digest.hexdigest()[:8]}"
    say(f"This graph is called {name}. To choose a name, or keep edges directed, use import_graph.")
    add_import(name, raw, metric_named(metric or ACCURACY.name).name, unnamed=True)
    return name


def one_graph(given: Any) -> Any:
    """The `Data` itself, or that of a dataset of one graph."""
    kinds = {kind.__name__ for kind in type(given).__mro__}
    several = (
        "Give one Data. To train on some graphs and test on others, name each with import_graph "
        "and use `hgss-tune data combine`. To treat them as one graph, use Batch.from_data_list."
    )
    if isinstance(given, list | tuple):
        raise InputError(f"This is a {type(given).__name__} of {len(given):,} graph(s). {several}")
    if "Dataset" in kinds and hasattr(given, "__len__") and len(given):
        first = one_graph(given[0])
        if len(given) > 1:
            _refuse_graph_labels(first)
            raise InputError(f"This {type(given).__name__} has {len(given):,} graphs. {several}")
        return first
    if "HeteroData" in kinds:
        raise InputError(
            "This is a HeteroData, and hgss-tune takes one kind of node and edge. Pick one, as in "
            "data.node_type_subgraph([KIND]).to_homogeneous(), or merge all by to_homogeneous()."
        )
    if "DataLoader" in kinds or not hasattr(given, "edge_index"):
        raise InputError(f"This is a {type(given).__name__}, not a PyG Data. Give one Data.")
    return given


def edges_and_features(data: Any) -> tuple[np.ndarray, FeatureMatrix]:
    nodes = _count_nodes(data)
    edges = _array(data, "edge_index")
    if edges.shape != (2, 0):
        edges = checked_edges(edges, nodes, "data.edge_index")
    for key in ("edge_weight", "edge_attr"):
        if getattr(data, key, None) is not None:
            say(f"data.{key} is not used: edges have no weights or features here.")
    if getattr(data, "x", None) is None:
        say("The Data has no x: every node gets the one feature 1.")
        return edges, np.ones((nodes, 1), np.float32)
    return edges, checked_features(_array(data, "x"), nodes, "data.x")


def _raw(data: Any, directed: bool) -> RawGraph:
    _refuse_graph_labels(data)
    labels, class_names = checked_labels(_array(data, "y"), "data.y")
    edges, features = edges_and_features(data)
    nodes = features.shape[0]
    if len(labels) != nodes:
        raise InputError(f"data.y has {len(labels):,} labels, and data.x has {nodes:,} rows.")
    checked_edges(edges, nodes, "data.edge_index")  # training needs some
    splits = None
    if any(getattr(data, key, None) is not None for key in _MASKS):
        splits = checked_splits({key: _array(data, key) for key in _MASKS}, nodes, "data")
    return RawGraph(edges, features, labels, splits, directed, class_names=class_names)


def _count_nodes(data: Any) -> int:
    if "num_nodes" not in getattr(data, "keys", tuple)():  # or PyG would guess it from the edges
        for key in ("x", "y"):
            if isinstance(value := getattr(data, key, None), torch.Tensor) and value.dim():
                return len(value)
    return int(getattr(data, "num_nodes", None) or 0)


def _refuse_graph_labels(data: Any) -> None:
    labels, graphs = getattr(data, "y", None), getattr(data, "num_graphs", 1)
    if isinstance(labels, torch.Tensor):
        rows = len(labels) if labels.dim() else 1
        if rows == graphs and labels.numel() != (
            getattr(data, "num_nodes", None) or labels.numel()
        ):
            raise InputError(
                f"data.y has shape {[*labels.shape]}: these are graph-level labels, one for each "
                "graph. hgss-tune classifies nodes. Give a Data whose y has a class for each node."
            )


def _array(data: Any, key: str) -> np.ndarray | sp.coo_array:
    value = getattr(data, key, None)
    if value is None:
        advice = {
            "edge_index": "If it has adj_t, use ToSparseTensor(remove_edge_index=False).",
            "y": "It needs a class number for each node, and -1 where that is unknown.",
        }
        masks = f"Give all of {', '.join(_MASKS)}, or none for seeded splits."
        raise InputError(f"data.{key} is missing. {advice.get(key, masks)}")
    if not isinstance(value, torch.Tensor):
        raise InputError(
            f"data.{key} must be a tensor of one PyG Data, not {type(value).__name__}."
        )
    value = value.detach().cpu()
    if value.dtype in (torch.float16, torch.bfloat16):
        value = value.float()
    if value.layout == torch.strided:
        return value.numpy()
    if key != "x" or value.dense_dim():
        raise InputError(f"data.{key} must be a dense tensor; only x may be a sparse matrix.")
    entries = value.to_sparse_coo().coalesce()
    return sp.coo_array((entries.values().numpy(), entries.indices().numpy()), shape=value.shape)
