"""GroupDRO, and the other methods on the environments that a dataset names."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from hgss_tune.methods import METHODS
from hgss_tune.tasks.toy import toy_task
from tests.commands import call
from tests.graphs import training
from tests.methods.baselines import assert_descends, build, embed, losses, step
from tests.pairs import short_training


def risks(method):
    each = losses(method, embed(method.backbone, method.data.graph))
    return torch.stack([each[0::2].mean(), each[1::2].mean()])


def test_groupdro_weighs_each_environment_by_the_exponential_of_its_risks_so_far():
    method, total = build("groupdro", environments="given", step_size=3), 0
    for epoch in range(3):
        total = total + risks(method).detach()
        q = (3 * total).exp() / (3 * total).exp().sum()
        assert_descends(method, lambda q=q: q @ risks(method), epoch)
    assert abs(q[0] - 0.5) > 0.01


def test_vrex_penalises_the_variance_between_the_given_environments():
    method = build("vrex", environments="given", penalty_weight=50, warmup_epochs=0)
    assert_descends(method, lambda: risks(method).mean() + 50 * risks(method).var(correction=0))


def test_hei_gives_each_given_environment_a_head():
    method = build("hei", given_environments=True, warmup_epochs=0)
    logs = [step(method, epoch) for epoch in range(3)]
    assert logs[-1]["env_share"].tolist() == [0.5, 0.5]
    assert len(method.env_losses(method.training_pass(method.stem()).embeddings)) == 2
    assert logs[-1]["penalty"] > 0


@pytest.mark.parametrize(
    "words",
    [
        "search --method vrex --set method.environments=given",
        "search --method hei --set method.given_environments=true",
        "train --method groupdro --set method.environments=given",
    ],
)
def test_a_graph_without_environments_is_refused(words):
    assert "--environment COL" in call(*words.split(), code=2).stderr


def lopsided():
    task = toy_task()
    labels = np.where(np.arange(30) < 24, 0, 1 + np.arange(30) % 2)
    return replace(task, supervision=replace(task.supervision, train_labels=labels))


def test_balanced_weights_give_each_class_the_same_share_of_the_loss():
    values = {"train.class_weight": "balanced", "backbone.dropout": 0}
    method = training(lopsided(), values=values).estimator.method

    def objective():
        logits = method.backbone(method.stem(), method.data.graph, method.data.nodes)
        return F.cross_entropy(logits, method.data.labels, 1 / torch.tensor([24.0, 3, 3]))

    assert_descends(method, objective)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_heeds_the_class_weights(name):
    backbone, found = METHODS[name].pinned_backbone or "linkx", []
    for weight in ("none", "balanced"):
        run = short_training(lopsided(), name, backbone, **{"train.class_weight": weight})
        list(run)
        found.append(run.snapshot.logits)
    assert not np.array_equal(*found)
