import pytest
import torch
from torch import nn

from hgss_tune.backbones.parts.heads import LinearHead
from hgss_tune.backbones.parts.layers import concatenated_linear, dropout
from tests.graphs import assert_same_function


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    ones = torch.ones(301, 333)
    dropped = dropout(ones, 0.3, training=True)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.7], rel=2**-15)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.3, abs=0.005)
    for lane in range(4):  # entries that share a draw are independent
        both = (dropped.view(-1)[lane:-5:4] + dropped.view(-1)[lane + 1 : -4 : 4]) == 0
        assert both.float().mean().item() == pytest.approx(0.09, abs=0.01)
    assert not torch.equal(dropped, dropout(ones, 0.3, training=True))
    assert torch.equal(dropout(ones, 0.3, training=False), torch.ones(301, 333))


@pytest.mark.parametrize("skip", [False, True])
def test_concatenated_linear_equals_the_concatenation(skip):
    torch.manual_seed(0)
    linear, parts = nn.Linear(12, 4), torch.randn(3, 7, 4, requires_grad=True)
    expected = linear(torch.cat(list(parts), dim=1)) + skip * parts.sum(dim=0)
    found = concatenated_linear(linear, list(parts), skip)
    assert_same_function(found, expected, [parts, *linear.parameters()])


def test_copies_of_a_head_start_equal_and_are_independent():
    torch.manual_seed(0)
    head, embeddings = LinearHead(4, 3), torch.randn(7, 4)
    copies, original = head.replicate(2), head(embeddings, None, None)
    copies.weight.data[1] += 1
    logits = copies(embeddings, None, None)
    torch.testing.assert_close(logits[0], original)
    torch.testing.assert_close(logits[1], original + embeddings.sum(dim=1, keepdim=True))
    assert torch.equal(head(embeddings, None, None), original)
