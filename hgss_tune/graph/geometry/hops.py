"""The number of edges between every two nodes, a few rows at a time."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

_BLOCK_ENTRIES = 2**22


def row_blocks(nodes: int) -> Iterator[np.ndarray]:
    """Of a nodes × nodes matrix, each small enough to hold."""
    yield from np.array_split(np.arange(nodes), min(nodes**2 // _BLOCK_ENTRIES + 1, nodes))


def hop_blocks(
    adjacency: sp.csr_array, limit: float = np.inf
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows with their distances, which are infinite without a path of at most `limit` edges."""
    lengths = adjacency.astype(np.float64)
    for rows in row_blocks(adjacency.shape[0]):
        yield rows, sp.csgraph.dijkstra(lengths, indices=rows, limit=limit)
