"""struc2vec (Ribeiro et al., KDD 2017): nodes in similar roles lie close, however far apart.

It has the paper's three optimisations: degree sequences are compressed, a node is compared with
about 2·log N others of a similar degree, and there are a few layers only. The sequences' degrees
are also rounded to steps of a quarter, and the skip-gram model uses negative sampling.
"""

import numpy as np
import scipy
import scipy.sparse as sp

from hgss_tune.graph.geometry.hops import hop_blocks

_LAYERS, _DEGREE_STEP = 6, 1.25
_WALKS, _WALK_LENGTH, _STAY = 10, 80, 0.3
_WINDOW, _NEGATIVES, _STEPS, _PAIRS_PER_NODE, _RATE = 10, 5, 300, 5, 0.5


def struc2vec(adjacency: sp.csr_array) -> np.ndarray:
    """Shrunk to fit between −1 and 1."""
    random, degree = np.random.default_rng(0), np.diff(adjacency.indptr)
    pairs = _compared_pairs(degree, random)
    distances = structural_distances(adjacency, *pairs.coords)
    points = _skip_gram(_walks(pairs, distances, random), len(degree), random)
    return points / np.abs(points).max()


def _compared_pairs(degree: np.ndarray, random: np.random.Generator) -> sp.coo_array:
    """Symmetric, in row order. Each node draws among those of its degree or next in rank."""
    nodes = len(degree)
    reach, order = int(np.log2(nodes)) + 1, np.argsort(degree, kind="stable")
    ranked, rank = degree[order], np.arange(nodes)
    low = np.minimum(np.searchsorted(ranked, ranked, "left"), rank - reach).clip(min=0)
    high = np.maximum(np.searchsorted(ranked, ranked, "right"), rank + reach + 1).clip(max=nodes)
    drawn = random.integers(low, high - 1, (reach, nodes))
    ends = np.tile(order, reach), order[(drawn + (drawn >= rank)).ravel()]
    pairs = sp.csr_array((np.ones(reach * nodes, bool), ends), shape=(nodes, nodes))
    return (pairs + pairs.T).tocoo()


def structural_distances(adjacency: sp.csr_array, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """f_k(u, v) of Eq. 1, as (layers, pairs). It is infinite once either has no k-hop ring."""
    degree = np.diff(adjacency.indptr).clip(min=1)
    rounded = np.round(_DEGREE_STEP ** np.round(np.log(degree) / np.log(_DEGREE_STEP)))
    levels, level = np.unique(rounded, return_inverse=True)
    members = sp.csr_array(np.eye(len(levels), dtype=np.float32)[level])
    rings = np.empty((_LAYERS, len(degree), len(levels)), np.float32)
    for rows, hops in hop_blocks(adjacency, _LAYERS - 1):
        for k, ring in enumerate(rings):
            ring[rows] = (hops == k) @ members
    return np.cumsum([_warped(levels.astype(np.float32), ring, u, v) for ring in rings], axis=0)


def _warped(levels: np.ndarray, ring: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Dynamic time warping of the (degree, count) sequences of all pairs at once, with Eq. 9."""
    lengths = np.count_nonzero(ring, axis=1)
    present = np.argsort(ring == 0, axis=1, kind="stable")[:, : lengths.max()]
    degrees, counts = levels[present].T, np.take_along_axis(ring, present, axis=1).T
    theirs = degrees[:, v], counts[:, v]
    result = np.full(len(u), np.inf)
    row = np.full((len(degrees) + 1, len(u)), np.inf, np.float32)
    row[0] = 0
    for i, (own, count) in enumerate(zip(degrees[:, u], counts[:, u], strict=True), start=1):
        ratio = np.maximum(own, theirs[0]) / np.minimum(own, theirs[0])
        costs = (ratio - 1) * np.maximum(count, theirs[1])
        from_above = np.minimum(row[:-1], row[1:])
        row[0] = np.inf
        for j, cost in enumerate(costs):
            row[j + 1] = cost + np.minimum(from_above[j], row[j])
        ended = np.flatnonzero(lengths[u] == i)
        result[ended] = row[lengths[v[ended]], ended]
    return result


def _walks(pairs: sp.coo_array, distances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Through the multilayer graph of Eq. 3–8, as (walks, length)."""
    nodes, (u, v) = pairs.shape[0], pairs.coords
    starts = np.searchsorted(u, np.arange(nodes))
    nearest = np.minimum.reduceat(distances, starts, axis=1)
    inhabited = np.isfinite(nearest)

    # Eq. 6, summed up so that a step from u in layer k is one search for k·N + u + a uniform draw.
    shares = np.exp(np.where(inhabited, nearest, 0)[:, u] - distances)
    shares[~inhabited[:, u]] = 1
    ladder = np.cumsum(shares / np.add.reduceat(shares, starts, axis=1)[:, u])

    # Eq. 4, 5 and 8: a node with many close partners is more likely to climb.
    weights = np.exp(-distances)
    means = weights.sum(axis=1) / np.isfinite(distances).sum(axis=1).clip(min=1)
    upward = np.log(np.add.reduceat(weights > means[:, None], starts, axis=1, dtype=int) + np.e)
    climb = upward / (upward + 1)
    open_above = np.vstack([inhabited[1:], np.zeros(nodes, bool)])

    node = np.tile(np.arange(nodes), _WALKS)
    layer, walks = np.zeros_like(node), [node]
    for _ in range(_WALK_LENGTH - 1):
        moving = np.arange(len(node))
        while len(moving := moving[random.random(len(moving)) >= _STAY]):
            at = layer[moving], node[moving]
            up = random.random(len(moving)) < climb[at]
            layer[moving] += np.where(up, open_above[at], -1 * (at[0] > 0))
        drawn = np.searchsorted(
            ladder, layer * nodes + node + random.uniform(1e-6, 1 - 1e-6, len(node))
        )
        walks.append(node := v[drawn % len(v)])
    return np.column_stack(walks)


def _skip_gram(walks: np.ndarray, nodes: int, random: np.random.Generator) -> np.ndarray:
    """Nodes and their contexts get a vector each, held as a complex number, by AdaGrad."""
    vectors = random.uniform(-0.25, 0.25, (2 * nodes, 2)) @ [1, 1j]
    squares = np.full(len(vectors), 1e-8)
    size, truth = _PAIRS_PER_NODE * nodes, np.arange(1 + _NEGATIVES) == 0
    for _ in range(_STEPS):
        walk, gap = random.integers(len(walks), size=size), random.integers(1, _WINDOW + 1, size)
        first = random.integers(_WALK_LENGTH - gap)
        centre, context = random.permuted([walks[walk, first], walks[walk, first + gap]], axis=0)
        negatives = random.choice(walks.ravel(), (size, _NEGATIVES))
        others = nodes + np.column_stack([context, negatives])
        own, theirs = vectors[centre, None], vectors[others]
        error = truth - scipy.special.expit((own.conj() * theirs).real)
        slope = np.zeros_like(vectors)
        np.add.at(slope, centre, (error * theirs).sum(axis=1))
        np.add.at(slope, others.ravel(), (error * own).ravel())
        squares += np.abs(slope) ** 2
        vectors += _RATE * slope / np.sqrt(squares)
    return np.column_stack([vectors.real, vectors.imag])[:nodes]
