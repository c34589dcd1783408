"""Whole epochs of ERM, HEI and INPL against plain loops with torch's own optimisers."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from hgss_tune.backbones.parts.heads import Head, LinearHead
from hgss_tune.tasks.toy import toy_task
from tests import literal
from tests.graphs import in_double, training
from tests.literal import float64, reordered_products  # noqa: F401

pytestmark = pytest.mark.usefixtures("float64", "reordered_products")
EPOCHS, WARMUP, K, WEIGHT, ENV_LR = 8, 2, 3, 7.0, 0.05
OPTIM = {"lr": 0.02, "weight_decay": 0.1}
BACKBONE = {"backbone.hidden": 8, "backbone.dropout": 0, "backbone.edge_layers": 2}
INVARIANT = {"method.num_envs": K, "method.penalty_weight": WEIGHT, "method.warmup_epochs": WARMUP}


class Plain:
    """A copy of a training's LINKX, to train on dense matrices beside it."""

    def __init__(self, method, values, kind=torch.optim.AdamW):
        self.task = in_double(toy_task())
        values = BACKBONE | {f"optim.{name}": value for name, value in OPTIM.items()} | values
        self.training = training(self.task, method, "linkx", values, EPOCHS)
        self.method = self.training.estimator.method
        self.model = copy.deepcopy(self.method.backbone)
        self.optimizer = kind(self.model.parameters(), **OPTIM)
        self.nodes = torch.tensor(self.task.supervision.train_nodes)
        self.labels = torch.tensor(self.task.supervision.train_labels)

    def forward(self):
        embeddings = literal.linkx(self.model.train(), self.task.graph)[self.nodes]
        return embeddings, literal.head(self.model, embeddings)

    def losses(self, logits):
        return F.cross_entropy(logits, self.labels, reduction="none")

    def rho(self):
        """ρ(z) as a function, and its optimiser."""
        own = self.method.rho
        layers = copy.deepcopy(nn.Sequential(own.first, nn.ReLU(), own.second, nn.Softmax(dim=1)))
        z = torch.tensor(self.task.graph.arrays.patterns["simrank"])[self.nodes]
        z = ((z - z.mean()) / z.std(correction=0))[:, None]
        return lambda: layers(z), torch.optim.Adam(layers.parameters(), ENV_LR, maximize=True)

    def assert_matches(self, epoch, **curves):
        torch.testing.assert_close(self.method.backbone.state_dict(), self.model.state_dict())
        known = self.task.supervision
        logits = literal.head(self.model, literal.linkx(self.model.eval(), self.task.graph))
        right = logits.argmax(dim=1).numpy()[known.val_nodes] == known.val_labels
        assert epoch.curves["validation"] == pytest.approx(100 * right.mean())
        for name, value in curves.items():
            keys = [f"{name}/{k}" for k in range(len(value))] if value.dim() else [name]
            assert [epoch.curves[key] for key in keys] == pytest.approx(value.view(-1).tolist())


def step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ({}, torch.optim.AdamW),
        ({"backbone.edge_layers": 1}, torch.optim.AdamW),
        ({"backbone.layers": 3, "optim.name": "adam"}, torch.optim.Adam),
    ],
)
def test_erm(values, kind):
    plain = Plain("erm", values, kind)
    for epoch in plain.training:
        risk = plain.losses(plain.forward()[1]).mean()
        step(plain.optimizer, risk)
        plain.assert_matches(epoch, loss=risk)


class OpaqueHead(Head):
    """Linear, but not known to be, like the head of a backbone that propagates its logits."""

    forward = LinearHead.forward


@pytest.mark.parametrize("head", [LinearHead, OpaqueHead])
def test_hei(head):
    plain = Plain("hei", INVARIANT | {"method.env_lr": ENV_LR})
    plain.method.env_heads.__class__ = head
    rho, rho_optimizer = plain.rho()
    heads = [copy.deepcopy(plain.model.head) for _ in range(K)]
    head_optimizers = [torch.optim.AdamW(one.parameters(), **OPTIM) for one in heads]

    def env_risk(k, classifier, embeddings, weights):  # Eq. 8
        logits = embeddings @ classifier.weight.T + classifier.bias
        return (weights[:, k] * plain.losses(logits)).mean()

    def gaps(embeddings, weights):
        shared = [env_risk(k, plain.model.head, embeddings, weights) for k in range(K)]
        own = [env_risk(k, heads[k], embeddings, weights) for k in range(K)]
        return torch.stack(shared) - torch.stack(own)

    for epoch in plain.training:
        embeddings, logits = plain.forward()
        for k in range(K):
            for _ in range(3):
                step(head_optimizers[k], env_risk(k, heads[k], embeddings.detach(), rho().detach()))
        step(rho_optimizer, gaps(embeddings.detach(), rho()).sum())
        risk, weights = plain.losses(logits).mean(), rho().detach()
        penalty = gaps(embeddings, weights).relu().sum()
        if epoch.number <= WARMUP:
            step(plain.optimizer, risk)
        else:
            step(plain.optimizer, risk + WEIGHT * penalty)
        entropy = torch.distributions.Categorical(weights).entropy().mean()
        plain.assert_matches(
            epoch, loss=risk, penalty=penalty, env_share=weights.mean(dim=0), env_entropy=entropy
        )


@pytest.mark.parametrize("head", [LinearHead, OpaqueHead])
def test_hei_crossfit(head):
    folds = {"method.folds": 2, "method.fold_epochs": 2}
    plain = Plain("hei-crossfit", INVARIANT | folds | {"method.env_lr": ENV_LR})
    plain.method.env_heads.__class__ = head
    rho, rho_optimizer = plain.rho()
    heads = [copy.deepcopy(plain.model.head) for _ in range(K)]
    head_optimizers = [torch.optim.AdamW(one.parameters(), **OPTIM) for one in heads]
    first = plain.method.held_out[0] > 0
    assert first.sum() == len(first) / 2

    def env_risk(k, classifier, embeddings, weights):
        logits = embeddings @ classifier.weight.T + classifier.bias
        return (weights[:, k] * plain.losses(logits))[held_out].mean()

    def gaps(*given):
        own = enumerate(heads)
        return torch.stack(
            [env_risk(k, plain.model.head, *given) - env_risk(k, one, *given) for k, one in own]
        )

    for epoch in plain.training:
        held_out = ~first if epoch.number in (3, 4, 7, 8) else first
        embeddings, logits = plain.forward()
        for k in range(K):
            for _ in range(3):
                step(head_optimizers[k], env_risk(k, heads[k], embeddings.detach(), rho().detach()))
        step(rho_optimizer, gaps(embeddings.detach(), rho()).sum())
        risk = plain.losses(logits)[~held_out].mean()
        penalty = gaps(embeddings, rho().detach()).relu().sum()
        step(plain.optimizer, risk + WEIGHT * penalty * (epoch.number > WARMUP))
        plain.assert_matches(epoch, loss=risk, penalty=penalty)


def test_hei_ignores_heads_that_do_worse_than_the_shared_one():
    plain = Plain("hei", INVARIANT | {"method.warmup_epochs": 0})
    plain.method.env_heads.bias.data[:, 0] += 20
    epoch = next(iter(plain.training))
    step(plain.optimizer, plain.losses(plain.forward()[1]).mean())
    plain.assert_matches(epoch, penalty=torch.tensor(0.0))


def test_hei_irm():
    plain = Plain("hei-irm", INVARIANT | {"method.env_lr": ENV_LR})
    rho, rho_optimizer = plain.rho()

    def irm(logits, weights):
        scale = torch.ones((), requires_grad=True)
        risks = [(weights[:, k] * plain.losses(scale * logits)).mean() for k in range(K)]
        return sum(torch.autograd.grad(risk, scale, create_graph=True)[0] ** 2 for risk in risks)

    for epoch in plain.training:
        logits = plain.forward()[1]
        risk = plain.losses(logits).mean()
        if epoch.number <= WARMUP:
            penalty = irm(logits.detach(), rho())
            step(rho_optimizer, penalty)
            step(plain.optimizer, risk)
        else:
            penalty = irm(logits, rho().detach())
            step(plain.optimizer, risk + WEIGHT * penalty)
        plain.assert_matches(epoch, loss=risk, penalty=penalty)


@pytest.mark.parametrize("partition", ["kmeans", "random"])
def test_inpl(partition):
    plain = Plain("inpl", INVARIANT | {"method.partition": partition})
    centres = plain.method.kmeans.centres = 0.1 * torch.rand(K, 8)
    centres = centres.clone()
    if partition == "random":
        nearest = plain.method.random_members.argmax(dim=0)
    for epoch in plain.training:
        embeddings, logits = plain.forward()
        losses = plain.losses(logits)
        if epoch.number <= WARMUP:
            step(plain.optimizer, losses.mean())
            plain.assert_matches(epoch, loss=losses.mean())
            continue
        for _ in range(2 if partition == "kmeans" else 0):
            nearest = torch.cdist(embeddings, centres).argmin(dim=1)
            for k in nearest.unique():
                centres[k] = embeddings[nearest == k].detach().mean(dim=0)
        risks = torch.stack([losses[nearest == k].mean() for k in nearest.unique()])
        assert len(risks) > 1
        step(plain.optimizer, risks.mean() + WEIGHT * risks.var(correction=0))  # Eq. 4
        plain.assert_matches(epoch, loss=losses.mean(), penalty=risks.var(correction=0))


@pytest.mark.parametrize("method", ["erm", "hei", "hei-irm", "inpl"])
def test_the_backbones_extra_loss_is_trained(method):
    def depth_weights(kl_weight):
        values = {"backbone.hidden": 8, "backbone.kl_weight": kl_weight}
        values |= {} if method == "erm" else {"method.warmup_epochs": 0}
        run = training(in_double(toy_task()), method, "anp", values, epochs=2)
        list(run)
        return run.estimator.method.backbone.depth_logits.weight

    assert not torch.allclose(depth_weights(0), depth_weights(1))
