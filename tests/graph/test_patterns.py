import numpy as np
import pytest
import scipy.sparse as sp
import torch

from hgss_tune.graph import GraphArrays, adjacency_from_edges, patterns
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.toy import toy_task
from tests import literal


def cosine(a, b):
    return a @ b / np.sqrt((a @ a) * (b @ b)) if a.any() and b.any() else 0.0


def pair_by_pair(a, x):
    """Eq. 6 and 7."""
    near = [np.flatnonzero(row) for row in a]
    scale = np.diag((a.sum(axis=1) + 1) ** -0.5)
    aggregated = scale @ (a + np.eye(len(a))) @ scale @ x
    similarities = {
        "local": lambda u, v: cosine(x[u], x[v]),
        "agg": lambda u, v: cosine(aggregated[u], aggregated[v]),
        "simrank": lambda u, v: (
            0.6 * np.mean([cosine(x[i], x[j]) for i in near[u] for j in near[v]])
        ),
    }
    for name, similarity in similarities.items():
        z = {v: np.mean([similarity(u, v) for u in us]) for v, us in enumerate(near) if len(us)}
        yield name, [z.get(v, np.mean(list(z.values()))) for v in range(len(a))]


@pytest.mark.parametrize(("directed", "sparse", "block"), [(False, False, 256), (True, True, 5)])
def test_equals_a_loop_over_pairs(directed, sparse, block, monkeypatch):
    monkeypatch.setattr(patterns, "_MOST_BLOCK_COLUMNS", block)
    graph = toy_task(nodes=30, directed=directed, sparse=sparse).graph
    a, x = (matrix.double().numpy() for matrix in literal.matrices(graph))
    found = patterns.neighbour_patterns(graph.arrays)
    for name, expected in pair_by_pair(np.maximum(a, a.T), x):
        np.testing.assert_allclose(found[name], expected, atol=1e-6, err_msg=name)


def test_a_graph_without_edges_has_z_zero():
    arrays = GraphArrays(sp.csr_array((4, 4), dtype=bool), np.ones((4, 2), np.float32))
    assert [z.tolist() for z in patterns.neighbour_patterns(arrays).values()] == [[0] * 4] * 3


@pytest.mark.parametrize(
    ("name", "means"),
    [
        ("texas", [0.344764, 0.793674, 0.209723]),
        ("chameleon-filtered", [0.013509, 0.583048, 0.024465]),
        ("squirrel-filtered", [0.021857, 0.558804, 0.021537]),
        ("actor", [0.156603, 0.710565, 0.095283]),
    ],
)
def test_means_on_real_graphs(name, means, mirror):
    z = open_dataset(name).graph.patterns
    found = [z[similarity].mean() for similarity in ("local", "agg", "simrank")]
    assert found == pytest.approx(means, abs=2e-6)


def test_rare_columns_give_the_same_patterns_as_dense_ones(monkeypatch):
    random = np.random.default_rng(0)
    features = (random.random((400, 90)) < np.repeat([0.5, 0.004], [5, 85])) * random.random(90)
    adjacency = adjacency_from_edges(*random.integers(0, 390, (2, 900)), 400)
    arrays = GraphArrays(adjacency, sp.csr_array(features, dtype=np.float32))
    expected = patterns.neighbour_patterns(arrays)
    monkeypatch.setattr(patterns, "_FEW_CELLS", 0)
    monkeypatch.setattr(patterns, "_SPARSE_BLOCK_PRODUCTS", 500)
    assert 5 <= patterns._by_rarity(arrays)[0].shape[1] < 20
    for name, z in patterns.neighbour_patterns(arrays).items():
        np.testing.assert_allclose(z, expected[name], atol=1e-6)


def test_they_do_not_follow_the_callers_default_precision():
    arrays = toy_task().graph.arrays
    usual = patterns.neighbour_patterns(arrays)
    torch.set_default_dtype(torch.float64)
    try:
        found = patterns.neighbour_patterns(arrays)
    finally:
        torch.set_default_dtype(torch.float32)
    for name, z in usual.items():
        np.testing.assert_array_equal(found[name], z, strict=True)
