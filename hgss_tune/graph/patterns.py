"""HEI's estimated neighbour patterns (Eq. 6–7), with the cosine as Sim.

The mean cosine between v and its neighbours is the dot product of v's unit vector with the mean
of theirs, so all three similarities reduce to sparse products and no pair is ever visited.
"""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from hgss_tune.graph.graph import Graph, GraphArrays

Similarity = Literal["local", "agg", "simrank"]

SIMRANK_DECAY = 0.6
# Feature columns are made dense in blocks of about this many values.
_BLOCK_VALUES = 2**25
_MOST_BLOCK_COLUMNS = 256


def neighbour_patterns(arrays: GraphArrays) -> dict[str, np.ndarray]:
    """z of every node for each similarity, on the symmetrised graph."""
    graph = Graph.from_arrays(GraphArrays(arrays.undirected_adjacency(), arrays.features))
    mean, gcn = graph.mean_adjacency, graph.gcn_adjacency

    def row_sums(term: Callable[[Tensor], Tensor]) -> Tensor:
        blocks = (term(block).sum(dim=1) for block in _column_blocks(arrays))
        return sum(blocks, torch.zeros(graph.num_nodes))

    def inverse_lengths(transform: Callable[[Tensor], Tensor]) -> Tensor:
        squares = row_sums(lambda x: transform(x).square())
        return torch.where(squares > 0, squares.rsqrt(), 0)[:, None]

    def agreement(vectors: Tensor) -> Tensor:
        return vectors * (mean @ vectors)  # Eq. 7

    unit, unit_aggregated = inverse_lengths(lambda x: x), inverse_lengths(lambda x: gcn @ x)
    patterns = {  # Eq. 6
        "local": row_sums(lambda x: agreement(unit * x)),
        "agg": row_sums(lambda x: agreement(unit_aggregated * (gcn @ x))),
        "simrank": SIMRANK_DECAY * row_sums(lambda x: agreement(mean @ (unit * x))),
    }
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
