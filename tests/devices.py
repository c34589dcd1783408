"""Finding out on the CPU what would go wrong on a GPU, and comparing two kernels' trainings."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

# Adam scales rounding noise in a vanishing gradient up to a full step; an L2 term outweighs it.
STEADY = {"optim.name": "adam", "optim.weight_decay": 0.01}


class Watcher(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        return False  # nothing here is compiled, and the compiler's guard is slow


class RefusesDefaultDevice(Watcher):
    """With `meta` as the default, it stands for the CPU beside a graph that is on a GPU."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        output = func(*args, **(kwargs or {}))
        assert not (isinstance(output, torch.Tensor) and output.is_meta), f"{func} names no device"
        return output


class HostSyncs(Watcher):
    """Records the operators at which a GPU would have to wait for its results."""

    # These read a status code back in order to raise an error.
    CHECKED = ("aten::_linalg_check_errors", "aten::_linalg_eigh", "aten::_linalg_svd")

    def __init__(self):
        super().__init__()
        self.found, self.patch = [], pytest.MonkeyPatch()

    def __enter__(self):
        for name in ("tolist", "numpy"):  # on the CPU these reach no operator

            def recorded(tensor, *, name=name, transfer=getattr(torch.Tensor, name)):  # noqa: B008
                self.found.append(name)
                return transfer(tensor)

            self.patch.setattr(torch.Tensor, name, recorded)
        return super().__enter__()

    def __exit__(self, *error):
        self.patch.undo()
        return super().__exit__(*error)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, kwargs = func._schema.name, kwargs or {}
        if name in ("aten::index", "aten::index_put", "aten::index_put_"):
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
            waits = bool(tags & set(func.tags)) and kwargs.get("output_size") is None
        if waits or name in self.CHECKED:
            self.found.append(name)
        return func(*args, **kwargs)


def steady_outcome(run):
    """Of a training with the STEADY settings."""
    for parameter in run.estimator.method.backbone.parameters():
        parameter.data += 0.1 * (parameter == 0)  # or it would have no L2 term
    curves = [epoch.curves for epoch in run]
    return curves, run.snapshot.logits


def assert_same_outcome(found, expected):
    for curves, expected_curves in zip(found[0], expected[0], strict=True):
        assert curves == pytest.approx(expected_curves, rel=1e-3, abs=1e-4)
    np.testing.assert_allclose(found[1], expected[1], rtol=1e-3, atol=1e-3)
