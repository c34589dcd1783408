import math
from itertools import product

import pytest
import torch

from hgss_tune.methods.baselines.strurw_mixup import edge_weights
from tests.graphs import dense
from tests.literal import matrices
from tests.methods.baselines import (
    assert_descends,
    build,
    embed,
    graph_of,
    losses,
    on_both_backbones,
    step,
)


def reweighted(data, classes, share):
    a = matrices(data.graph)[0]
    is_source = torch.isin(torch.arange(60), data.nodes)

    def rate(readers, own, other):
        readers, read = readers & (classes == own), classes == other
        return a[readers][:, read].sum() / (readers.sum() * read.sum())

    weights = a.clone()
    for v, u in product(data.nodes, range(60)):
        if a[v, u]:
            pair = classes[v], classes[u]
            ratio = rate(~is_source, *pair) / rate(is_source, *pair)
            weights[v, u] = 1 - share + share * (ratio if math.isfinite(ratio) else 1)
    return weights


@pytest.mark.parametrize("predicted_classes", [3, 1])
def test_edge_weights_equal_a_count_over_pairs(predicted_classes):
    data = build("strurw-mixup").data
    classes = torch.randint(predicted_classes, [60]).index_copy(0, data.nodes, data.labels)
    graph = data.graph.with_edge_weights(edge_weights(data, classes, 0.8))
    torch.testing.assert_close(dense(graph.adjacency), reweighted(data, classes, 0.8))


@on_both_backbones
@pytest.mark.parametrize("epoch", [0, 1])
def test_embeddings_are_mixed_on_the_reweighted_graph_after_warm_up(backbone, epoch):
    method = build("strurw-mixup", backbone, warmup_epochs=1, reweight_share=0.8)
    data, graph = method.data, method.data.graph
    if epoch == 1:
        classes = method.backbone(method.stem(), graph).argmax(dim=1)
        classes[data.nodes] = data.labels
        graph = graph_of(reweighted(data, classes, 0.8), matrices(graph)[1])

    def objective():
        m, partners = torch.distributions.Beta(4.0, 4.0).sample(), torch.randperm(30)
        z = embed(method.backbone, graph)
        mixed = z.clone()
        mixed[data.nodes] = m * z[data.nodes] + (1 - m) * z[data.nodes[partners]]
        own, other = (losses(method, mixed, graph, y) for y in (data.labels, data.labels[partners]))
        return (m * own + (1 - m) * other).mean()

    assert_descends(method, objective, epoch)


def test_weights_are_refreshed_on_schedule():
    method, refreshed = build("strurw-mixup", warmup_epochs=2, refresh_epochs=3), []
    for epoch in range(9):
        before = method.training_graph
        step(method, epoch)
        if method.training_graph is not before:
            refreshed.append(epoch)
    assert refreshed == [2, 5, 8]
