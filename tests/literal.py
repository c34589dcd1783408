"""The backbones written the slow way: dense matrices, all rows, one operation per symbol."""

import math

import pytest
import scipy.sparse as sp
import torch

from hgss_tune.backbones.parts import affine


@pytest.fixture(scope="module")
def reordered_products():
    """Small graphs take the path of large ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(affine, "_FEW_ROWS", 0)
        yield


@pytest.fixture
def float64():
    """Adam turns float32 noise in a vanishing gradient into a full step."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def matrices(graph):
    """A and X."""
    pair = graph.arrays.adjacency, graph.arrays.features
    return [
        torch.tensor(m.toarray() if sp.issparse(m) else m, dtype=torch.get_default_dtype())
        for m in pair
    ]


def lin(layer, inputs):
    return inputs @ layer.weight + layer.bias


def tail(module, hidden):
    for block, norm in enumerate(module.norms):
        hidden = norm(hidden.relu())
        if block < len(module.linears):
            hidden = module.linears[block](hidden)
    return hidden


def head(model, embeddings):
    return embeddings @ model.head.weight.T + model.head.bias


def linkx(model, graph):
    a, x = matrices(graph)
    h_a = tail(model.edge_tail, lin(model.edge_input, a))
    h_x = tail(model.feature_tail, lin(model.feature_input, x))
    u = (model.mix(torch.cat([h_a, h_x], dim=1)) + h_a + h_x).relu()
    return tail(model.final_tail, model.final_input(u))


def mlp(model, graph):
    return tail(model.tail, lin(model.input, matrices(graph)[1]))


def anp(model, graph):
    """H⁰ … H^L, and q."""
    (a, x), settings = matrices(graph), model.settings
    p = a / a.sum(dim=1, keepdim=True).clamp(min=1)
    parts = [p.matrix_power(k) @ lin(layer, a) for k, layer in enumerate(model.edge_inputs)]
    parts.append(lin(model.feature_input, x))
    parts = [tail(module, part) for module, part in zip(model.tails, parts, strict=True)]
    depths = [model.mix(torch.cat(parts, dim=1)).relu() + sum(parts)]
    for depth, layer in enumerate(model.layers, start=1):
        beta = math.log(settings.theta / depth + 1)
        mixed = (1 - settings.alpha) * depths[-1] + settings.alpha * depths[0]
        mapping = (1 - beta) * torch.eye(model.width) + beta * layer.weight.T
        depths.append((mixed @ mapping).relu())
    return torch.stack(depths, dim=2), model.depth_logits(depths[0]).softmax(dim=1)
