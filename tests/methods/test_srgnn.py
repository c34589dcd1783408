from dataclasses import replace

import torch

from hgss_tune.methods.baselines.srgnn import histogram_weights
from tests.methods.baselines import assert_descends, build, embed, losses, on_both_backbones


@on_both_backbones
def test_the_objective_is_the_weighted_risk_and_the_moment_discrepancy(backbone):
    method = build("srgnn", backbone, penalty_weight=0.7, reweight_by="agg")
    assert len(method.unbiased_nodes.unique()) == 30
    assert method.node_weights.std() > 0

    def objective():
        z = embed(method.backbone, method.data.graph)
        s, t = z[method.data.nodes].tanh(), z[method.unbiased_nodes].tanh()
        cmd = (s.mean(0) - t.mean(0)).norm()
        for k in range(2, 6):
            cmd = cmd + (((s - s.mean(0)) ** k).mean(0) - ((t - t.mean(0)) ** k).mean(0)).norm()
        return (method.node_weights * losses(method, z)).mean() + 0.7 * cmd

    assert_descends(method, objective)


def test_node_weights_undo_a_biased_sample():
    # Ten bins of 100 nodes. The sample has 60 of the first, 30 of the second and 10 of the last.
    nodes = torch.cat([torch.arange(60), torch.arange(100, 130), torch.arange(900, 910)])
    labels = (torch.arange(100) % 4 == 0).long()
    data = replace(build("srgnn").data, nodes=nodes, labels=labels)
    expected = torch.tensor([0.2] * 60 + [1 / 3] * 30 + [1.0] * 10)  # 1/6 is raised to the floor
    for label in (0, 1):
        expected[labels == label] /= expected[labels == label].mean()
    torch.testing.assert_close(histogram_weights(torch.arange(1000.0), data), expected)
