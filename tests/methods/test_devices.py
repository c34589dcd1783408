"""A step runs without a default device, so a tensor made there must name the graph's."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from hgss_tune.tasks.toy import toy_task
from tests.pairs import PAIRS, short_training


class RefusesDefaultDevice(TorchDispatchMode):
    """With `meta` as the default, it stands for the CPU beside a graph that is on a GPU."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        output = func(*args, **(kwargs or {}))
        assert not (isinstance(output, torch.Tensor) and output.is_meta), f"{func} names no device"
        return output


def test_the_check_notices_a_forgotten_device():
    with torch.device("meta"), RefusesDefaultDevice(), pytest.raises(AssertionError):
        torch.randperm(3)


@pytest.mark.parametrize(("method", "backbone"), PAIRS)
def test_steps_and_predictions_name_their_device(method, backbone):
    run = short_training(toy_task(sparse=True), method, backbone)
    with torch.device("meta"), RefusesDefaultDevice():
        assert list(run)
    assert run.snapshot is not None
