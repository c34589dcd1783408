import pytest
import torch
import torch.nn.functional as F

from hgss_tune.methods.baselines.gdn import Gdn
from hgss_tune.methods.batch import Batch
from hgss_tune.settings import OptimSettings
from tests.literal import matrices
from tests.methods.baselines import assert_descends, build, embed, losses, on_both_backbones


def divergence(own, other):
    return F.kl_div(own.log_softmax(0), other.softmax(0), reduction="sum")


@on_both_backbones
@pytest.mark.parametrize("classes", [[0, 1, 2], [0, 2]])
def test_two_steps_follow_the_constraints_node_by_node(backbone, classes):
    full = build("gdn", backbone, penalty_weight=2, class_share=0.4)
    graph, nodes = full.data.graph, torch.tensor([v for v in range(30, 60) if v % 3 in classes])
    labels, a, prototypes = nodes % 3, matrices(graph)[0], {}
    method = Gdn(
        full.settings, full.backbone, Batch(graph, nodes, labels, full.data.target), OptimSettings()
    )
    method.own_random = full.own_random

    def objective():
        z = embed(method.backbone, graph)
        risk = losses(method, z).mean()
        order = torch.autograd.grad(risk, z, retain_graph=True)[0].abs().mean(dim=0).argsort()
        j, i = order[:-3], order[-3:]
        for c in classes:
            rows = z[nodes[labels == c]].detach()
            scores = torch.zeros(len(rows))
            if c in prototypes:
                scores = F.cosine_similarity(rows, prototypes[c][None]) / 5
            prototypes[c] = scores.softmax(dim=0) @ rows

        class_gaps, context_gaps = [], []
        for v, label, far in zip(
            nodes, labels.tolist(), torch.randint(60, nodes.shape), strict=True
        ):
            d = {c: divergence(z[v, i], prototypes[c][i]) for c in classes}
            class_gaps.append(d.pop(label) - sum(d.values()) / len(d))
            if a[v].any():
                near = z[a[v] > 0].mean(dim=0)
                context_gaps.append(divergence(z[v, j], near[j]) - divergence(z[v, j], z[far, j]))
        return risk + 2 * sum(torch.stack(g).mean().exp() for g in (class_gaps, context_gaps))

    assert_descends(method, objective)
    assert_descends(method, objective, epoch=1)
