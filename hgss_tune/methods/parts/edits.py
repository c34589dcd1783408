"""Edited graphs, as weights over a structure that is built once, so that no shape ever changes."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hgss_tune.backbones.base import Backbone
from hgss_tune.backbones.pyg import PygBackbone
from hgss_tune.errors import InputError
from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.graph.sparse import SparseOperator, shared_tensor


def with_adjacency(graph: Graph, adjacency: sp.csr_array, directed: bool) -> Graph:
    """The same features on other edges."""
    arrays = replace(graph.arrays, adjacency=adjacency, directed=directed)
    operator = SparseOperator.from_scipy(adjacency, graph.device, symmetric=not directed)
    return Graph(arrays, operator, graph.features, graph.device)


class CandidateEdges:
    """A graph's edges together with distinct candidates, each a pair (row, column).

    A candidate may be an edge already. `num_nodes` may exceed the graph's, to add nodes.
    """

    def __init__(self, graph: Graph, rows: Tensor, columns: Tensor, num_nodes: int) -> None:
        shape, edges = (num_nodes, num_nodes), graph.arrays.adjacency
        offsets = np.pad(edges.indptr, (0, num_nodes - graph.num_nodes), mode="edge")
        # In the sum, the lowest bit marks an edge and the others number the candidates from 1.
        ends = rows.flatten().cpu().numpy(), columns.flatten().cpu().numpy()
        union = sp.csr_array((2 * np.arange(1, rows.numel() + 1), ends), shape=shape)
        union += sp.csr_array((edges.data, edges.indices, offsets), shape=shape)
        union.sort_indices()
        marked = np.flatnonzero(union.data > 1)
        slots = np.empty_like(marked)
        slots[union.data[marked] // 2 - 1] = marked

        self.graph = with_adjacency(graph, union.astype(bool), directed=True)
        self.is_edge = shared_tensor(union.data % 2 == 1, graph.device)
        self.slots = shared_tensor(slots, graph.device).view(rows.shape)
        """Each candidate's place among the entries."""

    def flipped(self, flips: Tensor) -> Graph:
        """The graph with the candidates that `flips` marks added or, if they were edges, gone."""
        present = self.is_edge.index_put([self.slots], self.is_edge[self.slots] ^ flips)
        return self.graph.with_edge_weights(present.float())


def require_edge_weights(method: str, backbone: type[Backbone]) -> None:
    """Refuse a backbone that ignores edges, or to which an edge of weight 0 is still an edge."""
    before, weighted, pruned = _logits_around_an_edit(backbone)
    if torch.equal(before, pruned):
        reason = "ignores them"
    elif (weighted - pruned).norm() > 0.01 * (before - pruned).norm():
        reason = "does not follow their weights"
        if issubclass(backbone, PygBackbone):
            reason += ": its forward must take `edge_weight`, and treat a weight of 0 as no edge"
    else:
        return
    raise InputError(f"{method} edits the edges, and this backbone {reason}. Try linkx or gcn.")


def _logits_around_an_edit(backbone: type[Backbone]) -> list[Tensor]:
    """On a tiny graph: as it is, with some edges at weight 0, and without those edges.

    Trying it spares a user's own backbone from declaring anything.
    """
    rng = np.random.default_rng(0)
    edges = (rng.random((12, 12)) < 0.3) & ~np.eye(12, dtype=bool)
    kept = edges & (rng.random(edges.shape) < 0.5)
    features = rng.normal(size=(12, 4)).astype(np.float32)
    whole = Graph.from_arrays(GraphArrays(sp.csr_array(edges), features, directed=True))
    weighted = whole.with_edge_weights(torch.from_numpy(kept[edges]).float())
    pruned = with_adjacency(whole, sp.csr_array(kept), directed=True)

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        model = cast(Callable[..., Backbone], backbone)(backbone.Settings(), whole, 3).eval()
        return [model(model.stem(graph), graph) for graph in (whole, weighted, pruned)]
