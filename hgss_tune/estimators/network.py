"""The one epoch loop, for every method, in the search and in the final runs."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import cast

import numpy as np
import torch
from torch import Tensor

from hgss_tune.backbones import backbone_named
from hgss_tune.backbones.base import Backbone, Stem
from hgss_tune.estimators.config import RunConfig
from hgss_tune.estimators.process_state import seed_generators
from hgss_tune.estimators.work import WorkCounter
from hgss_tune.graph import Graph
from hgss_tune.graph.sparse import shared_tensor
from hgss_tune.methods import method_named
from hgss_tune.methods.base import Logs, Method, TrainingSet, Weights
from hgss_tune.methods.parts.losses import one_hot_rows
from hgss_tune.tasks.metrics import score
from hgss_tune.tasks.task import Supervision, Task, on_device


class Diverged(ArithmeticError):
    """The loss or the logits are no longer finite."""


@dataclass(frozen=True)
class Epoch:
    number: int
    """Counted from 1, warm-up included."""
    curves: dict[str, float]
    """`validation`, `loss` and whatever else the method logs."""
    seconds: float


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A model's outputs at its best epoch."""

    logits: np.ndarray
    """Of all nodes."""
    explanation: dict[str, np.ndarray]
    validation_logits: np.ndarray | None = None
    """In an inductive task, where `logits` come from a graph that has the test nodes too."""


class Training:
    """One configuration and seed. Iterate to train; `best` is the first of the best epochs.

    The task's graphs must carry the inputs and the norm that `config.train` asks for.
    """

    def __init__(
        self,
        task: Task,
        config: RunConfig,
        seed: int,
        predict: bool = False,
        count: bool = False,
        weight_bytes: float = 0,
    ) -> None:
        self.task, self.config, self.predict, self.count = task, config, predict, count
        self.weight_bytes = weight_bytes
        self.epoch_work = 0.0
        """With `count`: of the second epoch, and then of the second one after the warm-up."""
        self.best: Epoch | None = None
        self.snapshot: Snapshot | None = None
        """Kept only with `predict`."""
        self._kept: Callable[[], Weights] | None = None
        seed_generators(seed, task.graph.device)
        self.method = build_method(task, config)

    def weights(self) -> Weights | None:
        """At the best epoch, if they fit in `weight_bytes`."""
        return self._kept() if self._kept else None

    def __iter__(self) -> Iterator[Epoch]:
        epochs = self._epochs()
        # A first one also fills the graph's caches, unless an earlier training has.
        to_count = {2, self.method.warmup_epochs + 2} if self.count else ()
        for number in count(1):
            with WorkCounter() if number in to_count else nullcontext() as counter:
                epoch = next(epochs, None)
            if epoch is None:
                return
            if counter:
                self.epoch_work = counter.work + self.method.untraced_work
            yield epoch

    def _epochs(self) -> Iterator[Epoch]:
        method, known, device = self.method, self.task.supervision, self.task.graph.device
        val_graph = self.task.validation_graph or self.task.graph
        val_nodes = val_graph.rows("validation", known.val_nodes)
        val_labels = shared_tensor(known.val_labels, device)
        stem = method.stem()
        for number in range(1, self.config.epochs + 1):
            started = time.perf_counter()
            method.train()
            logs = method.step(stem, number - 1)

            del stem  # or two stems would be alive at once
            stem = method.stem()  # with gradients: the next step uses it too
            method.eval()
            with torch.no_grad():
                logits = self._logits(stem, val_graph, val_nodes)
                validation = score(known.metric, logits, val_labels, known.positive)
                curves = _to_host({"validation": validation, **logs, "logits": logits.sum()})
            if not math.isfinite(curves.pop("logits") + curves["loss"]):
                raise Diverged(f"the loss or the logits were not finite in epoch {number}")

            epoch = Epoch(number, curves, time.perf_counter() - started)
            if self.best is None or curves["validation"] > self.best.curves["validation"]:
                self.best = epoch
                if self.predict:
                    self.snapshot = self._snapshot(stem, logits, number > method.warmup_epochs)
                if self.weight_bytes:
                    self._kept = method.marked_weights(self.weight_bytes)
            yield epoch
            if number - self.best.number >= self.config.train.patience:
                return

    def _logits(self, stem: Stem, graph: Graph, rows: Tensor | None) -> Tensor:
        """`stem` is the training graph's, and serves no other."""
        if graph is self.task.graph:
            return self.method.predict(stem, rows)
        return self.method.predict_on(graph, rows)

    @torch.no_grad()
    def _snapshot(self, stem: Stem, validation: Tensor, warmed_up: bool) -> Snapshot:
        learned = self.method.explain() if warmed_up else {}
        explanation = {name: value.cpu().numpy() for name, value in learned.items()}
        logits = self._logits(stem, self._whole_graph, None)
        sealed = validation.cpu().numpy() if self.task.whole else None
        return Snapshot(logits.contiguous().cpu().numpy(), explanation, sealed)

    @cached_property
    def _whole_graph(self) -> Graph:
        whole, graph = self.task.whole, self.task.graph
        return on_device(whole, graph.arrays, graph.device, self.config.train) if whole else graph


def build_method(task: Task, config: RunConfig) -> Method:
    graph, known = task.graph, task.supervision
    nodes = graph.rows("training", known.train_nodes)
    labels = shared_tensor(known.train_labels, graph.device)
    weights = environments = None
    if config.train.class_weight == "balanced":
        weights = shared_tensor(_balancing_weights(known), graph.device)
    if known.environments is not None:
        codes = shared_tensor(known.environments, graph.device)
        environments = one_hot_rows(codes, int(known.environments.max()) + 1)
    data = TrainingSet(
        graph, nodes, labels, known.num_classes, weights, environments, bool(task.whole)
    )
    new_backbone = cast(Callable[..., Backbone], backbone_named(config.backbone_name))
    method = method_named(config.method_name).for_backbone(backbone_named(config.backbone_name))
    with graph.device:
        backbone = new_backbone(config.backbone, graph, known.num_classes)
        # What a method draws while it is built does not move the backbone's dropout.
        with torch.random.fork_rng([graph.device] if graph.device.type == "cuda" else []):
            return method(config.method, backbone, data, config.optim)


def _balancing_weights(known: Supervision) -> np.ndarray:
    """By class. Each class that trains gets the same share of the loss, and the mean stays 1."""
    sizes = np.bincount(known.train_labels, minlength=known.num_classes)
    return (sizes.sum() / (np.count_nonzero(sizes) * np.maximum(sizes, 1))).astype(np.float32)


def _to_host(logs: Logs) -> dict[str, float]:
    """Fetch all of an epoch's numbers in one transfer."""
    names = [
        f"{name}/{index}" if value.dim() else name
        for name, value in logs.items()
        for index in range(value.numel())
    ]
    numbers = torch.cat([value.reshape(-1) for value in logs.values()]).tolist()
    return dict(zip(names, numbers, strict=True))
