import copy

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.methods.baselines.iene import dependence
from tests.literal import matrices
from tests.methods.baselines import (
    assert_descends,
    build,
    embed,
    gcn_matrix,
    losses,
    on_both_backbones,
    risks_on,
)


def hsic(first, second):
    centring = torch.eye(len(first)) - 1 / len(first)
    return (first @ first.T @ centring @ second @ second.T @ centring).trace()


def normalised_hsic(first, second):
    return hsic(first, second) / (hsic(first, first) * hsic(second, second)).sqrt()


@given(seed=st.integers(0, 1000), scale=st.floats(0.01, 100))
def test_dependence_is_the_normalised_hsic_at_any_scale(seed, scale):
    first, second = torch.randn(20, 7, generator=torch.manual_seed(seed)).split([3, 4], dim=1)
    torch.testing.assert_close(dependence(first, scale * second), normalised_hsic(first, second))


@on_both_backbones
@pytest.mark.parametrize("epoch", [0, 1])
def test_the_objective_of_each_stage(backbone, epoch):
    weights = {"penalty_weight": 3, "disentangle_weight": 0.5, "extrapolation_weight": 200}
    method = build("iene", backbone, warmup_epochs=1, env_hidden=4, env_lr=0.05, **weights)
    data, (a, x) = method.data, matrices(method.data.graph)
    heads, rho = copy.deepcopy(method.env_heads), copy.deepcopy(method.rho)

    def env_losses(z):
        logits = heads(z, data.graph, None)[:, data.nodes]
        return torch.stack([F.cross_entropy(o, data.labels, reduction="none") for o in logits], 1)

    def objective():
        z = embed(method.backbone, data.graph)
        own, neighbours = (x @ method.env_input.weight + method.env_input.bias).chunk(2, dim=1)
        z_e = (own + gcn_matrix(a) @ neighbours).relu()
        rebuilt = method.decoder(torch.cat([z, z_e], dim=1))
        total = losses(method, z).mean() + 0.5 * (F.mse_loss(rebuilt, x) + normalised_hsic(z, z_e))

        z_e, optimizer = z_e[data.nodes].detach(), torch.optim.AdamW(heads.parameters(), 0.01)
        optimizer.param_groups[0]["weight_decay"] = 1e-3
        for _ in range(3):
            optimizer.zero_grad()
            (rho(z_e).detach() * env_losses(z.detach())).mean(dim=0).sum().backward()
            optimizer.step()
        excess = losses(method, z)[:, None] - env_losses(z)
        (rho(z_e) * excess.detach()).mean(dim=0).sum().backward()
        torch.optim.Adam(rho.parameters(), 0.05, maximize=True).step()
        total = total + 3 * (rho(z_e).detach() * excess).mean(dim=0).relu().sum()

        if epoch == 1:
            edits = zip(method.editors.candidates, method.editors.sample()[0], strict=True)
            total = total + 200 * risks_on(method, [e.flipped(flips) for e, flips in edits]).var()
        return total

    assert_descends(method, objective, epoch)
