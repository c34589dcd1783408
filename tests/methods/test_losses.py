import statistics

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.methods.parts.losses import (
    one_hot_rows,
    random_partition,
    risk_mean_and_variance,
)
from hgss_tune.tasks.target import Target
from tests.graphs import assert_same_function


@given(st.integers(0, 2**16), st.integers(1, 9), st.integers(2, 5))
def test_node_losses_are_cross_entropies(seed, nodes, classes):
    torch.manual_seed(seed)
    logits = (5 * torch.randn(4, nodes, classes)).requires_grad_()
    labels = torch.randint(classes, (nodes,))
    expected = torch.stack([F.cross_entropy(one, labels, reduction="none") for one in logits])
    assert_same_function(Target(classes).losses(logits, labels), expected, [logits])
    assert_same_function(Target(classes).losses(logits[0], labels), expected[0], [logits])


@given(st.lists(st.tuples(st.integers(0, 4), st.floats(0, 10)), min_size=1, max_size=20))
def test_risk_moments_leave_out_empty_environments(nodes):
    environments, losses = zip(*nodes, strict=True)
    risks = [statistics.mean(loss for e, loss in nodes if e == k) for k in set(environments)]
    members = one_hot_rows(torch.tensor(environments), 5)
    mean, variance = risk_mean_and_variance(torch.tensor(losses), members)
    assert mean.item() == pytest.approx(statistics.mean(risks), abs=1e-4)
    assert variance.item() == pytest.approx(statistics.pvariance(risks), abs=1e-4)


def test_random_partition_has_equal_parts():
    members = random_partition(14, 4, torch.device("cpu"))
    assert members.sum(dim=1).tolist() == [4, 4, 3, 3]
    assert members.sum(dim=0).tolist() == [1] * 14
