"""The peak memory of a training, estimated without running it at full size.

A few epochs are traced on two small stand-ins for the graph. The bytes alive after each operation
grow linearly with the number of nodes, so each is extrapolated and the largest is the peak. No
backbone or method has to describe itself, a user's own included.
"""

import weakref
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from hgss_tune.estimators.config import RunConfig
from hgss_tune.estimators.process_state import borrowed
from hgss_tune.estimators.training import Diverged, Training
from hgss_tune.estimators.work import Tracer
from hgss_tune.graph import Graph, GraphArrays, adjacency_from_edges, summary
from hgss_tune.settings import Inputs
from hgss_tune.tasks.task import Supervision, Task

_STAND_IN_NODES = 256


def peak_bytes(arrays: GraphArrays, supervision: Supervision, config: RunConfig) -> int:
    """Of all tensors, the graph's own included.

    An inductive task counts as training on its whole graph, on which a final run predicts.
    """
    with borrowed("cpu", threads=1):
        tasks = [stand_in(arrays, supervision, config.train.inputs, times) for times in (1, 2)]
        small, large = (_trace(task, config) for task in tasks)
    nodes = tasks[0].graph.num_nodes
    if len(small) != len(large):  # the operations depend on the data, so only peaks compare
        small, large = small.max(keepdims=True), large.max(keepdims=True)
    extrapolated = small + (large - small) * (arrays.num_nodes / nodes - 1)
    return (
        int(extrapolated.max()) + graph_bytes(arrays) + _summary_bytes(arrays, config.train.inputs)
    )


def graph_bytes(arrays: GraphArrays) -> int:
    """On a GPU, where each copy of a sparse matrix has an index and a value per entry."""
    with_transpose, row_cuts = 2, 1.5  # the training and validation rows, each with its transpose
    edges = 8 * arrays.adjacency.nnz * ((with_transpose if arrays.directed else 1) + row_cuts)
    stages = sum(graph_bytes(stage.arrays) for stage in arrays.stages)
    if isinstance(arrays.features, np.ndarray):
        return int(edges) + arrays.features.nbytes + stages
    return int(edges + 8 * arrays.features.nnz * (with_transpose + row_cuts)) + stages


def _summary_bytes(arrays: GraphArrays, inputs: Inputs) -> int:
    """Beside sparse features they are sparse too, with the copies that `graph_bytes` counts."""
    sparse = inputs == "both" and not isinstance(arrays.features, np.ndarray)
    return 0 if inputs == "features" else arrays.num_nodes * summary.WIDTH * (28 if sparse else 4)


def stand_in(arrays: GraphArrays, supervision: Supervision, inputs: Inputs, times: int = 1) -> Task:
    """A ring with the graph's mean degree, feature rows, class shares and split proportions."""
    degree = max(round(arrays.adjacency.nnz / arrays.num_nodes / 2), 1) * 2
    nodes = times * max(_STAND_IN_NODES, 2 * degree)
    copied = np.arange(nodes) % arrays.num_nodes
    sources = np.repeat(np.arange(nodes), degree // 2)
    targets = (sources + np.tile(np.arange(1, degree // 2 + 1), nodes)) % nodes
    ring = GraphArrays(
        adjacency_from_edges(sources, targets, nodes),
        arrays.features[copied],
        arrays.directed,
        {name: z[copied] for name, z in arrays.patterns.items()},
    )
    train, val = (
        np.arange(max(len(part) * nodes // arrays.num_nodes, 2))
        for part in (supervision.train_nodes, supervision.val_nodes)
    )
    evenly = np.linspace(0, len(supervision.train_labels) - 1, len(train)).astype(int)
    known = replace(
        supervision,
        train_nodes=train,
        train_labels=np.sort(supervision.train_labels)[evenly],
        val_nodes=nodes - len(val) + val,
        val_labels=val % supervision.target.num_outputs,
        environments=None if supervision.environments is None else supervision.environments[evenly],
    )
    return Task(Graph.from_arrays(ring, inputs=inputs), known)


def _trace(task: Task, config: RunConfig) -> np.ndarray:
    # An optimiser's first step creates its state, so a later epoch is the largest.
    with _Allocations() as allocations, suppress(Diverged):
        training = Training(task, replace(config, epochs=3), seed=0, predict=True)
        training.estimator.shorten_warmup()
        list(training)
    return np.array(allocations.timeline, np.float64)


class _Allocations(Tracer):
    """Records the bytes of the storages that operations have made and that are still alive."""

    def __init__(self) -> None:
        super().__init__()
        self.alive: dict[int, int] = {}
        self.timeline: list[int] = []

    def saw(self, operation: Any, inputs: Any, result: Any) -> None:
        given = {id(storage) for storage in _storages(inputs)}
        for storage in _storages(result):
            if id(storage) not in given and id(storage) not in self.alive:
                self.alive[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.alive.pop, id(storage))
        self.timeline.append(sum(self.alive.values()))


def _storages(values: Any) -> list[torch.UntypedStorage]:
    tensors = (leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor))
    return [tensor.untyped_storage() for tensor in tensors if tensor.layout == torch.strided]
