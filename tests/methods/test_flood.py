import copy

import torch
import torch.nn.functional as F

from tests.graphs import dense
from tests.literal import matrices
from tests.methods.baselines import (
    assert_descends,
    build,
    embed,
    graph_of,
    on_both_backbones,
    risks_on,
    step,
)


def afresh(view):
    return graph_of(dense(view.adjacency), dense(view.features))


def bootstrap(method, model, views):
    online, target = embed(model, afresh(views[0])), embed(method.target, afresh(views[1]))
    return 2 - 2 * F.cosine_similarity(method.predictor(online), target.detach())


def test_a_view_drops_edges_and_columns_and_keeps_the_expected_sum():
    method = build("flood", edge_drop=0.2, feature_drop=0.4)
    a, x = matrices(method.data.graph)
    views = [method.new_view() for _ in range(200)]
    edges = torch.stack([dense(view.adjacency)[a > 0] for view in views])
    columns = torch.stack([dense(view.features)[2:] / x[2:] for view in views])
    assert edges.unique().tolist() == [0, 1.25]
    assert abs(edges.mean() - 1) < 0.02
    assert torch.equal(columns.amin(dim=1), columns.amax(dim=1))
    assert abs(columns.mean() - 0.6) < 0.03


@on_both_backbones
def test_the_objective_is_v_rex_over_views_and_the_bootstrap_loss(backbone):
    method = build("flood", backbone, num_envs=3, penalty_weight=80, bootstrap_weight=0.3)
    step(method)  # so that the target differs from the backbone

    def objective():
        views = [method.new_view() for _ in range(3)]
        risks = risks_on(method, map(afresh, views))
        boot = bootstrap(method, method.backbone, views).mean()
        return risks.mean() + 80 * risks.var(correction=0) + 0.3 * boot

    assert_descends(method, objective)


def test_the_target_is_a_moving_average():
    method = build("flood")
    before = copy.deepcopy(method.backbone)
    step(method)
    models = before, method.backbone, method.target
    for old, new, target in zip(*(model.parameters() for model in models), strict=True):
        torch.testing.assert_close(target, 0.99 * old + 0.01 * new)


@on_both_backbones
def test_prediction_follows_steps_on_the_unlabelled_nodes_with_the_head_frozen(backbone):
    method = build("flood", backbone, adapt_steps=3, adapt_lr=0.01).eval()
    graph, model = method.data.graph, copy.deepcopy(method.backbone)
    unlabelled = ~torch.isin(torch.arange(60), method.data.nodes)
    encoder = [p for name, p in model.named_parameters() if not name.startswith("head.")]
    optimizer = torch.optim.Adam(encoder, lr=0.01)
    for _ in range(3):
        optimizer.zero_grad()
        bootstrap(method, model, method.test_views[method.data.graph])[unlabelled].mean().backward(
            inputs=encoder
        )
        optimizer.step()

    weights = copy.deepcopy(method.state_dict())
    with torch.no_grad():
        found = method.predict(method.stem(), None)
    torch.testing.assert_close(found, model(model.stem(graph), graph), rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(method.state_dict(), weights, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in method.parameters())
