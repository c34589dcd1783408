import itertools

import pytest
import torch
from torch_geometric.nn import LINKX

from hgss_tune.tasks.toy import toy_task
from tests import literal
from tests.graphs import assert_same_function, in_double, training
from tests.literal import float64, reordered_products  # noqa: F401

pytestmark = pytest.mark.usefixtures("float64", "reordered_products")
DEPTHS = [*itertools.product([1, 2], repeat=3), (3, 3, 3)]


def built(task, depths, hidden=8):
    names = "backbone.layers", "backbone.edge_layers", "backbone.feature_layers"
    values = dict(zip(names, depths, strict=True))
    values |= {"backbone.hidden": hidden, "backbone.dropout": 0}
    method = training(task, "erm", "linkx", values).estimator.method
    for parameter in method.parameters():  # off batch norm's neutral start
        parameter.data += 0.1 * torch.randn_like(parameter)
    return method.backbone, method.data.nodes


@pytest.mark.parametrize("depths", DEPTHS)
@pytest.mark.parametrize(("sparse", "hidden"), [(False, 8), (True, 8), (True, 70)])
def test_any_rows_equal_the_dense_model(depths, sparse, hidden):
    task = in_double(toy_task(directed=True, sparse=sparse))
    graph, (model, nodes) = task.graph, built(task, depths, hidden)
    for mode, rows in itertools.product([True, False], [None, nodes, torch.tensor([59, 3, 3])]):
        model.train(mode)
        expected = literal.head(model, literal.linkx(model, graph))
        expected = expected if rows is None else expected[rows]
        logits = model(model.stem(graph), graph, rows)
        assert_same_function(logits, expected, list(model.parameters()))


def in_pyg_terms(model):
    """The model's parameters, still attached, under the names of PyG's LINKX."""
    width, first = model.width, model.feature_input
    named = {
        "edge_lin.weight": model.edge_input.weight,
        "edge_lin.bias": model.edge_input.bias,
        "node_mlp.lins.0.weight": first.weight.T,
        "node_mlp.lins.0.bias": first.bias,
        "cat_lin1.weight": model.mix.weight[:, :width],
        "cat_lin1.bias": model.mix.bias,
        "cat_lin2.weight": model.mix.weight[:, width:],
        "cat_lin2.bias": torch.zeros(width),
    }
    final = [model.final_input, *model.final_tail.linears] if model.final_tail.norms else []
    layers = {"edge_norm": model.edge_tail.norms[0]} if model.edge_tail.norms else {}
    for pattern, modules, start in [
        ("edge_mlp.lins.{}", model.edge_tail.linears, 0),
        ("edge_mlp.norms.{}.module", model.edge_tail.norms[1:], 0),
        ("node_mlp.lins.{}", model.feature_tail.linears, 1),
        ("node_mlp.norms.{}.module", model.feature_tail.norms, 0),
        ("final_mlp.lins.{}", [*final, model.head], 0),
        ("final_mlp.norms.{}.module", model.final_tail.norms, 0),
    ]:
        layers |= {pattern.format(index): layer for index, layer in enumerate(modules, start)}
    for prefix, layer in layers.items():
        named |= {f"{prefix}.weight": layer.weight, f"{prefix}.bias": layer.bias}
    return named


@pytest.mark.parametrize("depths", DEPTHS)
def test_equals_pyg(depths):
    task = in_double(toy_task(directed=True))
    graph, (model, _) = task.graph, built(task, depths)
    a, x = literal.matrices(graph)
    theirs, named = LINKX(len(a), x.shape[1], 8, 3, *depths), in_pyg_terms(model)
    assert named.keys() == dict(theirs.named_parameters()).keys()
    edges = a.nonzero().T.flip(0)  # PyG sums over the edges into a node
    for mode in (True, False):
        expected = torch.func.functional_call(theirs.train(mode), named, (x, edges))
        logits = model.train(mode)(model.stem(graph), graph)
        assert_same_function(logits, expected, list(model.parameters()))
