"""The watchers that the sweep of all pairs relies on do notice what they watch for."""

import pytest
import torch

from tests.devices import HostSyncs, RefusesDefaultDevice


def test_the_check_notices_a_forgotten_device():
    with torch.device("meta"), RefusesDefaultDevice(), pytest.raises(AssertionError):
        torch.randperm(3)


@pytest.mark.parametrize(
    "wait", [float, bool, torch.nonzero, torch.unique, lambda x: x[x > 0], torch.linalg.inv]
)
def test_host_syncs_are_noticed(wait):
    with HostSyncs() as syncs:
        wait(torch.ones(1, 1))
    assert syncs.found
