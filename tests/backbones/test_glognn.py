import copy

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.tasks.toy import toy_task
from tests import literal
from tests.backbones.built import GRAPHS, assert_logits, built, drop, marked_dropout, small_graph  # noqa: F401
from tests.literal import float64  # noqa: F401


def dense_model(model, graph, layer):
    (m, x), settings = literal.matrices(graph), model.settings
    if settings.form == "small":
        m = F.normalize(m + torch.eye(len(m)), p=1)
    h_x, h_m = literal.lin(model.feature_input, x), literal.lin(model.edge_input, m)
    z = drop(model, (settings.delta * h_x + (1 - settings.delta) * h_m).relu())
    if settings.form == "large":
        z = drop(model, model.extra_layer(z).relu())
    h = h_0 = F.linear(z, *model.head.initial.parameters())
    powers = sum(w * m.matrix_power(k) for k, w in enumerate(model.head.hop_weights, start=1))
    for _ in range(settings.layers):
        h = layer(h, h_0, powers, model.head.class_weights, settings)
    return h


def node_to_node_layer(h, h_0, powers, _, settings):
    """H' = (1 − γ)·Z·H + γ·H₀, with the N×N matrix Z that solves the paper's least squares."""
    alpha, beta, gamma = settings.alpha, settings.beta, settings.gamma
    pulls = (1 - gamma) * h @ h.T + beta * powers - gamma * (1 - gamma) * h_0 @ h.T
    z = pulls @ ((1 - gamma) ** 2 * h @ h.T + (alpha + beta) * torch.eye(len(h))).inverse()
    return (1 - gamma) * z @ h + gamma * h_0


def woodbury_layer(h, h_0, powers, class_weights, settings):
    """With Q as the difference that the Woodbury identity gives."""
    s, kept, w = settings.alpha + settings.beta, 1 - settings.gamma, class_weights.diag()
    inverse = (torch.eye(len(w)) / kept**2 + h.T @ h / s).inverse()
    q = (kept / s * h - kept / s**2 * h @ inverse @ h.T @ h) @ w
    everyone = kept * (h - settings.gamma * h_0) @ w @ h.T @ q
    return everyone + settings.beta * powers @ q + settings.gamma * h_0


ORACLES = [("glognn", node_to_node_layer), ("glognn++", woodbury_layer)]


@pytest.mark.usefixtures("float64", "marked_dropout")
@GRAPHS
@pytest.mark.parametrize("form", ["small", "large"])
@pytest.mark.parametrize(("name", "layer"), ORACLES)
def test_equals_the_dense_oracle(name, layer, form, directed, sparse):
    graph = small_graph(directed, sparse)
    model = built(name, graph, form=form, gamma=0.3, delta=0.7, hops=3)
    assert_logits(model, graph, lambda: dense_model(model, graph, layer))


@given(
    oracle=st.sampled_from(ORACLES),
    values=st.fixed_dictionaries(
        {
            "layers": st.integers(1, 3),
            "hops": st.integers(1, 6),
            "alpha": st.floats(0, 10),
            "beta": st.floats(0.01, 2e4),
            "gamma": st.floats(0, 0.9),
            "delta": st.floats(0, 1),
        }
    ),
)
def test_float32_stays_near_the_oracle_across_the_search_space(oracle, values):
    (name, layer), graph = oracle, toy_task().graph
    model = built(name, graph, **values).eval()
    found = model(model.stem(graph), graph)
    torch.set_default_dtype(torch.float64)
    try:
        expected = dense_model(model.double(), graph, layer)
    finally:
        torch.set_default_dtype(torch.float32)
    assert (found - expected).norm() < 1e-4 * expected.norm()


def test_nearly_equal_logits_on_many_nodes_keep_their_precision():
    """HᵀH is then large and almost of rank one, as it is when training starts."""
    head = built("glognn", toy_task().graph, alpha=0, beta=0.01).head
    logits = torch.tensor([[3.0], [-2.0], [1.0]]) + 1e-3 * torch.randn(3, 200_000)
    exact = copy.deepcopy(head).double().class_maps(logits.double())
    for found, expected in zip(head.class_maps(logits), exact, strict=True):
        assert (found - expected).norm() < 1e-6 * expected.norm()
