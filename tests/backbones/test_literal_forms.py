"""What PyG has no layer for: LINK, GPR-GNN, weighted attention, dropout on sparse features."""

import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F

from hgss_tune.backbones.gat import attend
from hgss_tune.backbones.parts.layers import dropped_features
from hgss_tune.graph.features import load_features
from hgss_tune.tasks.toy import toy_task
from tests import literal
from tests.backbones.built import GRAPHS, assert_logits, built, small_graph
from tests.graphs import assert_same_function, dense, training
from tests.literal import float64  # noqa: F401


@pytest.mark.usefixtures("float64")
@GRAPHS
def test_link(directed, sparse):
    graph = small_graph(directed, sparse)
    model, a = built("link", graph), literal.matrices(graph)[0]
    assert_logits(model, graph, lambda: a @ model.weight + model.head.bias)


@pytest.mark.usefixtures("float64")
@GRAPHS
def test_gprgnn(directed, sparse):
    graph = small_graph(directed, sparse)
    model = built("gprgnn", graph, hops=4, dropout=0)
    looped = literal.matrices(graph)[0] + torch.eye(60)
    scale = looped.sum(dim=1).rsqrt()
    a_hat = scale[:, None] * looped * scale

    def expected():
        initial = F.linear(literal.mlp(model, graph), *model.head.initial.parameters())
        return (
            sum(g * a_hat.matrix_power(k) for k, g in enumerate(model.head.hop_weights)) @ initial
        )

    assert_logits(model, graph, expected)


@pytest.mark.parametrize(("name", "learns"), [("appnp", False), ("gprgnn", True)])
def test_only_gprgnn_moves_its_hop_weights_from_pagerank(name, learns):
    run = training(toy_task(), "erm", name, {"backbone.hops": 2, "backbone.alpha": 0.2}, epochs=2)
    weights, pagerank = (
        run.estimator.method.backbone.head.hop_weights,
        torch.tensor([0.2, 0.16, 0.64]),
    )
    torch.testing.assert_close(weights, pagerank)
    list(run)
    assert torch.allclose(weights, pagerank) != learns


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("spread", [1, 1000])
def test_an_edge_weight_multiplies_its_attention(spread):
    """At the larger spread exp overflows, and a dropped edge may hold a row's highest score."""
    graph = small_graph()
    torch.manual_seed(0)
    graph = graph.with_edge_weights(torch.randn(graph.arrays.adjacency.nnz).relu())
    inputs = [torch.randn(60, 4), spread * torch.randn(60), spread * torch.randn(60)]
    messages, as_reader, as_neighbour = (part.requires_grad_() for part in inputs)
    scores = F.leaky_relu(as_reader[:, None] + as_neighbour, 0.2)
    attention = (scores + (dense(graph.adjacency) + torch.eye(60)).log()).softmax(dim=1)
    assert_same_function(attend(graph, *inputs), attention @ messages, inputs)


@pytest.mark.parametrize("value", [1.0, 3.0])
@pytest.mark.parametrize("stored", [sp.csr_array, sp.csr_array.toarray])
def test_dropout_on_features_drops_its_share_of_the_entries(stored, value):
    torch.manual_seed(0)
    x = value * (torch.rand(200, 100) < 0.3)
    features = load_features(stored(sp.csr_array(x.numpy())), "none", torch.device("cpu"))
    dropped = dense(dropped_features(features, 0.25, training=True))
    kept = dropped != 0
    torch.testing.assert_close(dropped[kept], x[kept] / 0.75)
    assert kept.sum() / x.count_nonzero() == pytest.approx(0.75, abs=0.02)
    assert torch.equal(dense(features), x)
