import torch

from hgss_tune.methods.parts.kmeans import KMeans
from tests.methods.baselines import assert_descends, build, embed, losses, on_both_backbones, step


def gated(backbone, **settings):
    method = build("bagnn", backbone, **settings)
    torch.nn.init.normal_(method.gate_logits, std=3)
    return method, method.gate_logits.sigmoid(), embed(method.backbone, method.data.graph)


@on_both_backbones
def test_the_variant_part_is_clustered_and_the_invariant_part_classified(backbone):
    method, m, z = gated(backbone, warmup_epochs=0, penalty_weight=5, sparsity_weight=0.3)

    def objective():
        parts = KMeans(4).partition(((1 - m) * z)[method.data.nodes].detach(), 10).bool()
        each = losses(method, m * z)
        risks = torch.stack([each[part].mean() for part in parts if part.any()])
        return risks.mean() + 5 * risks.var(correction=0) + 0.3 * m.mean()

    assert_descends(method, objective)


@on_both_backbones
def test_warm_up_and_prediction_use_the_gate(backbone):
    method, m, z = gated(backbone, warmup_epochs=1)
    expected = method.backbone.head(m * z, method.data.graph, None)
    torch.testing.assert_close(method.predict(method.stem(), None), expected)
    assert_descends(method, lambda: losses(method, m * z).mean())


def test_clusters_are_kept_for_ten_epochs():
    method, seen = build("bagnn", warmup_epochs=3), []
    for epoch in range(3, 15):
        step(method, epoch)
        seen.append(method.members)
    assert [members is seen[0] for members in seen] == [True] * 10 + [False] * 2
