"""Each latent space keeps what its paper says, and the fast forms equal the plain ones."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from hgss_tune.graph import GraphArrays, adjacency_from_edges
from hgss_tune.graph.geometry import hops
from hgss_tune.graph.geometry.isomap import isomap
from hgss_tune.graph.geometry.neighbours import closest_pairs
from hgss_tune.graph.geometry.poincare import descent, poincare
from hgss_tune.graph.geometry.struc2vec import struc2vec, structural_distances

SEEDS = st.integers(0, 1000)


@pytest.fixture(autouse=True, scope="module")
def several_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hops, "_BLOCK_ENTRIES", 200)
        yield


def adjacency(graph):
    return sp.csr_array(nx.to_scipy_sparse_array(graph).astype(bool))


def hyperbolic(u, v):
    """Eq. 1 of Nickel and Kiela."""
    inside = (1 - u.square().sum(-1)) * (1 - v.square().sum(-1))
    return torch.acosh(1 + 2 * (u - v).square().sum(-1) / inside)


def test_isomap_lays_a_path_out_on_a_line():
    x, y = isomap(adjacency(nx.path_graph(21))).T
    np.testing.assert_allclose(x * np.sign(x[-1]), np.linspace(-1, 1, 21), atol=1e-4)
    np.testing.assert_allclose(y, 0, atol=2e-3)


@settings(max_examples=10)
@given(SEEDS)
def test_isomap_is_classical_scaling_of_the_hops(seed):
    graph = nx.gnm_random_graph(30, 35, seed)
    distances = nx.floyd_warshall_numpy(graph)
    distances[np.isinf(distances)] = distances[np.isfinite(distances)].max() + 1
    centring = np.eye(30) - 1 / 30
    values, vectors = np.linalg.eigh(-0.5 * centring @ distances**2 @ centring)
    expected, found = pdist(vectors[:, -2:] * values[-2:] ** 0.5), pdist(isomap(adjacency(graph)))
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=1e-3)


@given(SEEDS)
def test_poincare_steps_down_the_riemannian_gradient(seed):
    rng = np.random.default_rng(seed)
    plain = torch.tensor(rng.uniform(-0.7, 0.7, (9, 2)), requires_grad=True)
    anchors = np.array([0, 2, 3, 7])
    others = (anchors[:, None] + rng.integers(1, 9, (4, 5))) % 9
    distances = hyperbolic(plain[anchors, None], plain[others])
    (-(-distances).log_softmax(dim=1)[:, 0].sum()).backward()
    points = plain.detach().numpy() @ [1, 1j]
    expected = -(plain.grad.numpy() @ [1, 1j]) * (1 - abs(points) ** 2) / 2
    np.testing.assert_allclose(descent(points, anchors, others), expected, atol=1e-8)


def test_poincare_puts_a_trees_root_inside_and_children_near_their_parents():
    tree = nx.balanced_tree(3, 4)
    points = torch.tensor(poincare(adjacency(tree)))
    depth = [nx.shortest_path_length(tree, 0, node) for node in tree]
    assert spearmanr(points.norm(dim=1), depth).statistic > 0.6
    distances = hyperbolic(points[:, None], points)
    assert distances[*np.transpose(tree.edges)].mean() < 0.4 * distances.mean()


def warped(a, b):
    table = np.full((len(a) + 1, len(b) + 1), np.inf)
    table[0, 0] = 0
    for i, (d, m) in enumerate(a):
        for j, (e, n) in enumerate(b):
            before = min(table[i, j], table[i + 1, j], table[i, j + 1])
            table[i + 1, j + 1] = before + (max(d, e) / min(d, e) - 1) * max(m, n)
    return table[-1, -1] if a and b else np.inf


@settings(max_examples=10)
@given(SEEDS)
def test_structural_distances_are_those_of_the_paper(seed):
    graph = nx.gnm_random_graph(30, 30, seed)
    graph.remove_edges_from([*graph.edges(node for node, d in graph.degree if d > 6)])  # unrounded

    def ring(node, k):
        degrees = [max(graph.degree[v], 1) for v in nx.descendants_at_distance(graph, node, k)]
        return [*zip(*np.unique(degrees, return_counts=True), strict=True)]

    u, v = np.random.default_rng(seed).integers(30, size=(2, 20))
    expected = [
        [warped(ring(a, k), ring(b, k)) for a, b in zip(u, v, strict=True)] for k in range(6)
    ]
    found = structural_distances(adjacency(graph), u, v)
    np.testing.assert_allclose(found, np.cumsum(expected, axis=0), rtol=1e-5)


def test_struc2vec_joins_equal_roles_in_separate_components():
    graph = nx.disjoint_union_all([nx.star_graph(6), nx.complete_graph(4), nx.cycle_graph(5)] * 8)
    roles = np.array([degree for _, degree in graph.degree])
    u, v = closest_pairs(struc2vec(adjacency(graph)), graph.number_of_edges(), hyperbolic=False)
    assert (roles[u] == roles[v]).mean() > 0.95
    assert (abs(u - v) > 7).mean() > 0.8


@given(SEEDS, st.integers(0, 100), st.booleans())
def test_latent_neighbours_are_the_closest_pairs(seed, count, curved):
    points = np.random.default_rng(seed).uniform(-0.7, 0.7, (25, 2))
    tensor = torch.tensor(points)
    gaps = hyperbolic(tensor[:, None], tensor).numpy() if curved else squareform(pdist(points))
    u, v = closest_pairs(points, count, curved)
    assert (u < v).all()
    assert np.array_equal(np.sort(gaps[u, v]), np.sort(gaps[np.triu_indices(25, 1)])[:count])


@pytest.mark.parametrize("embedding", ["isomap", "poincare", "struc2vec"])
@pytest.mark.parametrize("edges", [0, 1, 12])
def test_any_graph_gets_the_same_finite_space_each_time(embedding, edges):
    ends = np.random.default_rng(1).integers(10, size=(2, edges))
    first, second = (
        GraphArrays(adjacency_from_edges(*ends, 12, True), np.ones((12, 1)), True) for _ in "12"
    )
    points, name = first.derived(f"{embedding} coordinates"), f"{embedding} neighbours"
    assert np.abs(points).max() <= 1
    assert first.derived(name).shape == (2, first.undirected_adjacency().nnz // 2)
    assert np.array_equal(first.derived(name), second.derived(name))
