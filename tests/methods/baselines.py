"""What the baselines' tests share: a step is compared with an objective written the slow way."""

from contextlib import nullcontext
from unittest.mock import patch

import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F

from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.tasks.toy import toy_task
from tests.graphs import training

on_both_backbones = pytest.mark.parametrize("backbone", ["linkx", "glognn++"])


def build(name, backbone="linkx", task=None, **settings):
    """The method on a narrow backbone without dropout, on a directed graph."""
    values = {f"method.{key}": value for key, value in settings.items()}
    values |= {"backbone.hidden": 8, "backbone.dropout": 0}
    method = training(task or toy_task(directed=True), name, backbone, values).estimator.method
    method.own_random = nullcontext()  # so that a test's seed decides what it draws
    return method


def graph_of(adjacency, features):
    """A graph made afresh from dense matrices. The adjacency may hold weights."""
    arrays = GraphArrays(sp.csr_array(adjacency.numpy()), features.numpy(), directed=True)
    return Graph.from_arrays(arrays)


def gcn_matrix(adjacency):
    scale = (adjacency.sum(dim=1) + 1).rsqrt()
    return scale[:, None] * (adjacency + torch.eye(len(adjacency))) * scale


def pagerank_matrix(adjacency):
    symmetric = torch.maximum(adjacency, adjacency.T)
    return 0.15 * (torch.eye(len(adjacency)) - 0.85 * gcn_matrix(symmetric)).inverse()


def embed(backbone, graph):
    return backbone.encode(backbone.stem(graph), graph, None).embeddings


def losses(method, embeddings, graph=None, labels=None):
    """ℓ_v of the training nodes, from the embeddings of all nodes."""
    data = method.data
    logits = method.backbone.head(embeddings, graph or data.graph, None)[data.nodes]
    return F.cross_entropy(logits, data.labels if labels is None else labels, reduction="none")


def risks_on(method, graphs):
    return torch.stack([losses(method, embed(method.backbone, g), g).mean() for g in graphs])


def step(method, epoch=0):
    return method.step(method.stem(), epoch)


def assert_descends(method, objective, epoch=0, optimizer=None):
    """The optimiser's first step of the epoch follows the gradient of `objective()`.

    Both see the same weights and the same random numbers.
    """
    optimizer = optimizer or method.optimizer
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    torch.manual_seed(1)
    expected = torch.autograd.grad(objective(), parameters, materialize_grads=True)

    found = []

    def record(update=optimizer.step):
        found.append(
            [torch.zeros_like(p) if p.grad is None else p.grad.clone() for p in parameters]
        )
        update()

    torch.manual_seed(1)
    with patch.object(optimizer, "step", record):
        step(method, epoch)
    largest = max(gradient.abs().max() for gradient in expected)
    assert largest > 0
    torch.testing.assert_close(found[0], list(expected), rtol=1e-3, atol=1e-4 * float(largest))
