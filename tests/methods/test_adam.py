import pytest
import torch
from safetensors.torch import load, save
from torch import nn

from hgss_tune.methods.base import descend
from hgss_tune.methods.parts.adam import Adam


@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.AdamW])
def test_steps_like_torch(kind):
    def trained(new_optimizer):
        torch.manual_seed(0)
        first, late, added = (nn.Parameter(torch.randn(5, 3)) for _ in range(3))
        optimizer = new_optimizer([first, late])
        optimizer.add_param_group({"params": [added], "lr": 0.3})
        for step in range(8):
            if step == 6:
                optimizer.state.clear()
            used = first + late + added if step >= 2 else first
            descend(optimizer, (used.T @ torch.randn(5)).square().sum())
        return first, late, added

    ours = trained(lambda parameters: Adam(parameters, 0.1, 0.5, kind is torch.optim.AdamW))
    torch.testing.assert_close(ours, trained(lambda p: kind(p, 0.1, weight_decay=0.5)))


def test_with_its_stored_state_another_optimiser_goes_on_exactly():
    def trained(handover):
        unused, weights = (nn.Parameter(torch.arange(4.0)) for _ in range(2))
        optimizer = Adam([unused, weights], 0.1)
        for step in range(6):
            if step == handover:
                stored, optimizer = save(optimizer.state_dict()), Adam([unused, weights], 0.1)
                optimizer.load_state_dict(load(stored))
            descend(optimizer, weights.sin().sum())
        return weights

    assert torch.equal(trained(3), trained(None))


def test_descend_leaves_other_parameters_alone():
    own, other = nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(2))
    descend(Adam([own], 0.1), own @ other)
    assert own.tolist() == pytest.approx([0.9, 0.9])
    assert own.grad is None and other.grad is None
