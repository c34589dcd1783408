"""CUDA against the CPU, for every method and backbone: `pytest -m gpu`.

Without a GPU, tests/plugins/test_contract.py makes the same comparison with CUDA's sparse kernel.
"""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from hgss_tune.tasks.toy import toy_task
from tests.devices import STEADY, assert_same_outcome, steady_outcome
from tests.pairs import PAIRS, short_training

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
NO_DROPOUT = {"backbone.dropout": 0.0}


class DrawsOnCpu(TorchDispatchMode):
    """Takes all random numbers from the CPU's generator, so that a seed means the same anywhere."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in func.tags:
            return func(*args, **kwargs)
        given = args[0] if isinstance(args[0], torch.Tensor) else None
        device = kwargs.get("device") or (given.device if given is not None else "cpu")
        on_cpu = kwargs | {"device": torch.device("cpu")} if "device" in kwargs else kwargs
        drawn = func(*tree_map_only(torch.Tensor, lambda t: t.cpu().clone(), args), **on_cpu)
        if func._schema.is_mutable:
            return given.copy_(drawn)
        return tree_map_only(torch.Tensor, lambda t: t.to(device), drawn)


def outcome(method, backbone, device):
    task = toy_task(sparse=True, device=device)
    with DrawsOnCpu():
        return steady_outcome(short_training(task, method, backbone, **STEADY, **NO_DROPOUT))


@needs_gpu
@pytest.mark.gpu
@pytest.mark.parametrize(("method", "backbone"), PAIRS)
def test_cuda_trains_like_the_cpu(method, backbone):
    assert_same_outcome(outcome(method, backbone, "cuda"), outcome(method, backbone, "cpu"))


@needs_gpu
@pytest.mark.gpu
@pytest.mark.parametrize(("method", "backbone"), PAIRS)
def test_a_cuda_step_never_waits(method, backbone):
    run = short_training(toy_task(device="cuda"), method, backbone)
    epochs = len(list(run))
    run.estimator.method.train()
    torch.cuda.set_sync_debug_mode("error")
    try:
        logs = run.estimator.method.step(run.estimator.method.stem(), epochs)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert logs["loss"].is_cuda


def test_drawing_on_the_cpu_changes_no_number_there():
    plain = short_training(toy_task(sparse=True), "flood", "gcn", **STEADY, **NO_DROPOUT)
    assert_same_outcome(steady_outcome(plain), outcome("flood", "gcn", "cpu"))
