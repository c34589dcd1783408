import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import shortest_path

from hgss_tune.backbones.h2gcn import H2gcn
from hgss_tune.backbones.parts import two_hop
from hgss_tune.errors import InputError
from hgss_tune.graph import GraphArrays, adjacency_from_edges
from tests import literal
from tests.backbones.built import GRAPHS, assert_logits, built, drop, marked_dropout, small_graph  # noqa: F401
from tests.graphs import dense
from tests.literal import float64  # noqa: F401


def at_distance(graph, distance):
    pairs = torch.tensor(shortest_path(graph.arrays.adjacency, unweighted=True) == distance)
    degrees = pairs.sum(dim=1, keepdim=True) * pairs.sum(dim=0)
    return pairs / degrees.sqrt().clamp(min=1)


@pytest.mark.usefixtures("float64", "marked_dropout")
@GRAPHS
@pytest.mark.parametrize("rounds", [1, 2])
def test_equals_the_dense_model(rounds, directed, sparse):
    graph = small_graph(directed, sparse)
    model = built("h2gcn", graph, layers=rounds)
    a_1, a_2 = at_distance(graph, 1), at_distance(graph, 2)

    def expected():
        r = [literal.lin(model.input, literal.matrices(graph)[1]).relu()]
        for _ in range(rounds):
            r.append(torch.cat([a_1 @ r[-1], a_2 @ r[-1]], dim=1))
        return literal.head(model, drop(model, torch.cat(r, dim=1)))

    assert_logits(model, graph, expected)


@pytest.mark.usefixtures("float64")
@GRAPHS
def test_weighted_pairs_are_the_same_in_blocks(directed, sparse, monkeypatch):
    monkeypatch.setattr(two_hop, "_BLOCK_ENTRIES", 7 * 60)
    graph = small_graph(directed, sparse)
    torch.manual_seed(0)
    weights = torch.randn(graph.arrays.adjacency.nnz).relu()
    weighted = graph.with_edge_weights(weights)
    a = dense(weighted.adjacency)
    expected = ((a @ a).clamp(max=1) * (a == 0)).fill_diagonal_(0)
    torch.testing.assert_close(dense(two_hop.two_hop_adjacency(weighted)), expected)


def arrays_of(sources, targets, nodes):
    return GraphArrays(adjacency_from_edges(sources, targets, nodes), np.ones((nodes, 1), "f4"))


def test_a_hub_is_refused_before_its_pairs_are_built():
    leaves = np.arange(1, 30_001)
    with pytest.raises(InputError, match=r"about (899|900) million, and the limit is 500"):
        H2gcn.check(arrays_of(leaves, 0 * leaves, 30_001))


def test_the_estimate_counts_pairs_and_not_walks():
    """In 40 dense groups of 50 nodes, many walks join the same pair."""
    rng = np.random.default_rng(0)
    ends = rng.integers(50, size=(2, 20_000)) + 50 * rng.integers(40, size=20_000)
    adjacency = arrays_of(*ends, 2000).adjacency
    pairs = (adjacency @ adjacency).nnz
    assert two_hop.count_exceeding(adjacency, int(1.1 * pairs)) is None
    assert two_hop.count_exceeding(adjacency, pairs // 2) == pytest.approx(pairs, rel=0.05)
