"""Backbones in float64 with every parameter off its start, on the graphs that trouble them."""

import sys

import numpy as np
import pytest
import torch

from hgss_tune.backbones import BACKBONES
from hgss_tune.tasks.toy import toy_task
from tests import literal
from tests.graphs import assert_same_function, in_double

CLASSES = 3
RATE = 0.1
ROWS = torch.tensor([59, 3, 3, 0, 17])
GRAPHS = pytest.mark.parametrize(
    ("directed", "sparse"), [(False, False), (True, True)], ids=["plain", "directed-sparse"]
)


def marked(values, rate, training):
    return values + rate * values.square() if training else values


@pytest.fixture
def marked_dropout(monkeypatch):
    """A fixed function in dropout's place, so that an oracle can check where it is applied."""
    for name, module in list(sys.modules.items()):
        if name.startswith("hgss_tune.backbones.") and hasattr(module, "dropout"):
            monkeypatch.setattr(module, "dropout", marked)


def drop(model, values):
    return marked(values, RATE, model.training)


def small_graph(directed=True, sparse=True):
    return in_double(toy_task(directed=directed, sparse=sparse)).graph


def built(name, graph, **values):
    torch.manual_seed(0)
    backbone = BACKBONES[name]
    narrow = {"hidden": 8, "dropout": RATE}
    declared = {key: narrow[key] for key in narrow.keys() & backbone.Settings.model_fields}
    model = backbone(backbone.Settings(**declared | values), graph, CLASSES)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def edge_index(graph):
    """PyG's node reads from the sources of its edges, and ours from their targets."""
    return literal.matrices(graph)[0].nonzero().T.flip(0)


def call(layer, parameters, *inputs):
    """A PyG layer's output with our parameters, which must be all that it has."""
    return torch.func.functional_call(layer, parameters, inputs, strict=True)


def assert_logits(model, graph, expected):
    """In both modes and for any rows, the logits and their gradients are those of `expected()`."""
    for mode in (True, False):
        for rows in (None, ROWS, graph.rows("training", np.arange(1, 60, 2))):
            model.train(mode)
            wanted = expected() if rows is None else expected()[rows]
            found = model(model.stem(graph), graph, rows)
            assert_same_function(found, wanted, list(model.parameters()))
