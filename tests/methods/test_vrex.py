import pytest
import torch

from tests.methods.baselines import assert_descends, build, embed, losses, step


@pytest.mark.parametrize(("epoch", "weight"), [(0, 0), (1, 50)])
def test_the_penalty_applies_after_the_warm_up(epoch, weight):
    method = build("vrex", penalty_weight=50, num_envs=3, warmup_epochs=1)
    assert method.members.sum(dim=1).tolist() == [10, 10, 10]

    def objective():
        each = losses(method, embed(method.backbone, method.data.graph))
        risks = torch.stack([each[part.bool()].mean() for part in method.members])
        return risks.mean() + weight * (risks - risks.mean()).square().mean()

    assert_descends(method, objective, epoch)


def test_the_optimiser_goes_on_after_the_warm_up():
    method = build("vrex", warmup_epochs=3)
    for epoch in range(5):
        step(method, epoch)
    assert {int(state.steps) for state in method.optimizer.state.values()} == {5}
