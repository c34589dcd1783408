"""Small seeded graphs and their dense forms, for tests of the mathematics."""

from dataclasses import replace

import numpy as np
import torch

from hgss_tune.estimators.config import RunConfig
from hgss_tune.estimators.training import Training
from hgss_tune.graph import Graph
from hgss_tune.tasks.task import Task


def dense(operator):
    """A sparse operator or the features as a dense tensor."""
    return operator @ torch.eye(operator.shape[1])


def training(task, method="erm", backbone="linkx", values=None, epochs=5, seed=0, predict=False):
    return Training(task, RunConfig.resolve(backbone, method, values or {}, epochs), seed, predict)


def in_double(task):
    """The task with float64 inputs. Use it with the default dtype set to float64."""
    arrays = task.graph.arrays
    patterns = {name: z.astype(np.float64) for name, z in arrays.patterns.items()}
    arrays = replace(arrays, features=arrays.features.astype(np.float64), patterns=patterns)
    return Task(Graph.from_arrays(arrays), task.supervision)


def assert_same_function(actual, expected, parameters, **tolerance):
    """Two outputs agree, and so do their gradients along one random direction."""
    torch.testing.assert_close(actual, expected, **tolerance)
    direction = torch.randn(expected.shape, generator=torch.Generator().manual_seed(0))
    found, wanted = (
        torch.autograd.grad(
            output, parameters, direction, retain_graph=True, materialize_grads=True
        )
        for output in (actual, expected)
    )
    torch.testing.assert_close(found, wanted, **tolerance)
