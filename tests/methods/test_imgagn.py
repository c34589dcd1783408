from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from hgss_tune.methods.baselines.imgagn import feature_rows
from hgss_tune.tasks.task import Task
from hgss_tune.tasks.toy import toy_task
from tests.graphs import dense
from tests.literal import matrices
from tests.methods.baselines import assert_descends, build, embed, graph_of


def imbalanced(minority, majority, **settings):
    """Class 1 is the minority, and class 2 has no training node."""
    task = toy_task(nodes=180, sparse=True)
    labels = np.repeat([1, 0], [minority, majority])
    known = replace(task.supervision, train_nodes=np.arange(len(labels)), train_labels=labels)
    return build("imgagn", "gcn", Task(task.graph, known), **settings)


@pytest.mark.parametrize(
    ("minority", "majority", "balance", "added"),
    [(10, 40, 1, 30), (10, 40, 0.5, 10), (40, 100, 1, 60), (20, 21, 0.5, 1), (1, 5, 1, 4)],
)
def test_new_nodes_fill_up_the_smallest_class(minority, majority, balance, added):
    method = imbalanced(minority, majority, balance=balance)
    assert method.labels[minority + majority :].tolist() == [1] * added
    assert method.generate().num_nodes == 180 + added


def test_new_nodes_of_two_blocks_link_to_the_minority_alone():
    method = imbalanced(40, 100)
    a = dense(method.generate().adjacency)
    assert torch.equal(a, a.T)
    assert torch.equal(a[:180, :180], matrices(method.data.graph)[0])
    assert a[180:, :40].any(dim=1).all()
    assert not a[180:, 40:].any()


def generated(method):
    """T over the ten minority nodes, in their order, and their features."""
    x = matrices(method.data.graph)[1][:10]
    columns = method.links.graph.adjacency.entries[1][method.links.slots[0, 0, 0]]
    return method.generator()[0][:, columns.argsort()], x


def test_the_gcn_learns_class_and_origin_on_the_extended_graph():
    method = imbalanced(10, 40)
    a, x = matrices(method.data.graph)

    def objective():
        t = generated(method)[0].detach()
        extended = F.pad(a, (0, 30, 0, 30))
        extended[180:, :10], extended[:10, 180:] = t > 0.1, t.T > 0.1
        graph = graph_of(extended, torch.cat([x, t @ x[:10]]))
        z = embed(method.backbone, graph)[[*range(50), *range(180, 210)]]
        classes, origins = torch.tensor([[1] * 10 + [0] * 40 + [1] * 30, [0] * 50 + [1] * 30])
        risk = F.cross_entropy(method.backbone.head(z, graph, None), classes)
        return risk + F.cross_entropy(method.origin_head(z), origins)

    assert_descends(method, objective)


def test_the_generator_descends_the_mean_distance_to_the_minority():
    method = imbalanced(10, 40)

    def objective():
        t, x = generated(method)
        return ((t @ x)[:, None] - x).norm(dim=2).mean()

    assert_descends(method, objective, optimizer=method.generator_optimizer)


def test_feature_rows_span_several_blocks_of_columns():
    x, nodes = torch.randn(9, 150), torch.tensor([[4, 0], [8, 4]])
    assert torch.equal(feature_rows(graph_of(torch.zeros(9, 9), x).features, nodes), x[nodes])
