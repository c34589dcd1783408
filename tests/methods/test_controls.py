"""The baselines and the control that each method names for itself."""

import pytest
import torch

from hgss_tune.backbones import BACKBONES
from hgss_tune.methods import METHODS
from hgss_tune.methods.parts.losses import risk_mean_and_variance
from hgss_tune.training.config import RunConfig
from hgss_tune.training.toy import toy_task
from tests.methods.baselines import step
from tests.pairs import short_training

CONTROLLED = [name for name, method in METHODS.items() if method.control]
# Without dropout, a method's own random draws do not change the backbone's steps.
QUIET = {"backbone.dropout": 0}


def trained(name, values):
    backbone = METHODS[name].pinned_backbone or "linkx"
    run = short_training(toy_task(), name, backbone, **values)
    list(run)
    with torch.no_grad():
        return run.method.predict(run.method.stem(), None)


@pytest.mark.parametrize("name", METHODS)
def test_baselines_are_other_known_methods(name):
    for baseline in METHODS[name].baselines:
        method, _, backbone = baseline.partition("@")
        assert method in METHODS and method != name
        assert not backbone or backbone in BACKBONES
    assert METHODS[name].baselines or name == "erm"


@pytest.mark.parametrize("name", METHODS)
def test_the_control_is_a_valid_configuration(name):
    method = METHODS[name]
    config = RunConfig.resolve(method.pinned_backbone or "linkx", name, method.control, 1)
    assert method.control.items() <= config.values().items()
    assert method.control or not method.control_is_erm


@pytest.mark.parametrize("name", CONTROLLED)
def test_the_control_switches_something_off(name):
    assert not torch.equal(trained(name, METHODS[name].control), trained(name, {}))


@pytest.mark.parametrize("name", ["hei", "hei-irm", "vrex", "renode", "srgnn", "gdn", "iene"])
def test_the_control_trains_like_erm(name):
    """So the penalty has no influence, during warm-up or after it."""
    method = short_training(toy_task(), name, "linkx", **QUIET, **METHODS[name].control).method
    erm = short_training(toy_task(), "erm", "linkx", **QUIET).method
    for epoch in range(4):
        if epoch == 1 and name in ("hei", "hei-irm", "vrex"):
            erm.optimizer.state.clear()
        step(method, epoch)
        step(erm, epoch)
    torch.testing.assert_close(method.backbone.state_dict(), erm.backbone.state_dict())


@pytest.mark.parametrize(
    ("name", "function"),
    [("inpl", "inpl.risk_mean_and_variance"), ("bagnn", "baselines.bagnn.risk_mean_and_variance")],
)
def test_under_the_control_the_variance_has_no_influence(name, function, monkeypatch):
    def inflated(losses, members):
        mean, variance = risk_mean_and_variance(losses, members)
        return mean, 100 * variance

    controlled, penalised = trained(name, METHODS[name].control), trained(name, {})
    monkeypatch.setattr(f"hgss_tune.methods.{function}", inflated)
    assert torch.equal(trained(name, METHODS[name].control), controlled)
    assert not torch.equal(trained(name, {}), penalised)
