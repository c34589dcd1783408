"""HEI's estimated neighbour patterns (Eq. 6–7), with the cosine as Sim.

The mean cosine between v and its neighbours is the dot product of v's unit vector with the mean
of theirs, so all three similarities reduce to sparse products and no pair is ever visited.
"""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor

from hgss_tune.graph.graph import Graph, GraphArrays

Similarity = Literal["local", "agg", "simrank"]

SIMRANK_DECAY = 0.6
# Feature columns are made dense in blocks of about this many values. Each block costs five passes
# over the edges in random order, whatever its width, so one should hold all of pokec's 65 columns.
_BLOCK_VALUES = 2**27
_MOST_BLOCK_COLUMNS = 256


def neighbour_patterns(arrays: GraphArrays) -> dict[str, np.ndarray]:
    """z of every node for each similarity, on the symmetrised graph."""
    graph = Graph.from_arrays(GraphArrays(arrays.undirected_adjacency(), arrays.features))
    mean, gcn = graph.mean_adjacency, graph.gcn_adjacency

    def agreement(vectors: Tensor, means: Tensor | None = None) -> Tensor:
        means = mean @ vectors if means is None else means
        return (vectors * means).sum(dim=1)  # Eq. 7

    squares = torch.zeros(2, graph.num_nodes)
    for x in _column_blocks(arrays):
        squares[0] += x.square().sum(dim=1)
        squares[1] += (gcn @ x).square_().sum(dim=1)
    unit, unit_aggregated = torch.where(squares > 0, squares.rsqrt(), 0)[:, :, None]

    patterns = {name: torch.zeros(graph.num_nodes) for name in get_args(Similarity)}
    for x in _column_blocks(arrays):  # Eq. 6
        patterns["agg"] += agreement((gcn @ x).mul_(unit_aggregated))
        means = mean @ x.mul_(unit)
        patterns["local"] += agreement(x, means)
        del x
        patterns["simrank"] += agreement(means)
    patterns["simrank"] *= SIMRANK_DECAY
    linked = graph.degree > 0
    return {
        name: torch.where(linked, z, z[linked].mean().nan_to_num()).numpy()
        for name, z in patterns.items()
    }


def _column_blocks(arrays: GraphArrays) -> Iterator[Tensor]:
    width = min(max(_BLOCK_VALUES // arrays.num_nodes, 1), _MOST_BLOCK_COLUMNS)
    for start in range(0, arrays.features.shape[1], width):
        block = arrays.features[:, start : start + width]
        yield torch.from_numpy(block.copy() if isinstance(block, np.ndarray) else block.toarray())


def blank_patterns(nodes: int) -> dict[str, np.ndarray]:
    """For a graph on which a method is built and not trained."""
    return dict.fromkeys(get_args(Similarity), np.zeros(nodes, np.float32))
