"""A PyTorch Geometric `Data` object as a named dataset."""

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
from hgss_tune.data.library import add_import
from hgss_tune.data.raw import RawGraph
from hgss_tune.errors import InputError
from hgss_tune.training.metrics import ACCURACY, metric_named

_MASKS = ("train_mask", "val_mask", "test_mask")


def import_graph(
    name: str, data: Any, *, directed: bool = False, metric: str = ACCURACY.name
) -> None:
    """Store a PyG `Data` in the cache, so that `--dataset NAME` finds it.

    It needs `x`, `edge_index` and `y` (-1 is unlabelled). `train_mask`, `val_mask` and `test_mask`
    have one column per split; without them the graph gets five seeded 50/25/25 splits. Edges are
    symmetrised unless `directed`.
    """
    metric_named(metric)
    labels, class_names = checked_labels(_array(data, "y"), "data.y")
    nodes = len(labels)
    has_splits = any(getattr(data, key, None) is not None for key in _MASKS)
    raw = RawGraph(
        checked_edges(_array(data, "edge_index"), nodes, "data.edge_index"),
        checked_features(_array(data, "x"), nodes, "data.x"),
        labels,
        checked_splits({key: _array(data, key) for key in _MASKS}, nodes, "data")
        if has_splits
        else None,
        bool(directed),
        class_names=class_names,
    )
    add_import(name, raw, metric)


def _array(data: Any, key: str) -> np.ndarray | sp.coo_array:
    value = getattr(data, key, None)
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
