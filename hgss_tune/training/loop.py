"""The one epoch loop, for every method, in the search and in the final runs."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch

from hgss_tune.backbones import backbone_named
from hgss_tune.backbones.base import Backbone
from hgss_tune.graph.sparse import shared_tensor
from hgss_tune.methods import method_named
from hgss_tune.methods.base import Logs, Method, TrainingSet
from hgss_tune.training.config import RunConfig
from hgss_tune.training.metrics import score
from hgss_tune.training.process_state import seed_generators
from hgss_tune.training.task import Task


class Diverged(ArithmeticError):
    """The loss or the logits are no longer finite."""


@dataclass(frozen=True)
class Epoch:
    number: int
    """Counted from 1, warm-up included."""
    after_warmup: int
    """The same count from the end of warm-up: 0 or less during it."""
    curves: dict[str, float]
    """`validation`, `loss` and whatever else the method logs."""
    seconds: float


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A model's outputs at its best epoch."""

    logits: np.ndarray
    """Of all nodes."""
    explanation: dict[str, np.ndarray]


class Training:
    """One configuration and seed. Iterate to train; `best` is the best epoch after warm-up.

    The task's graph must carry the features that `config.train.feature_norm` asks for.
    """

    def __init__(self, task: Task, config: RunConfig, seed: int, predict: bool = False) -> None:
        self.task, self.config, self.predict = task, config, predict
        self.best: Epoch | None = None
        self.snapshot: Snapshot | None = None
        """Kept only with `predict`."""
        seed_generators(seed, task.graph.device)
        self.method = build_method(task, config)

    def __iter__(self) -> Iterator[Epoch]:
        method, known, device = self.method, self.task.supervision, self.task.graph.device
        val_nodes = self.task.graph.rows("validation", known.val_nodes)
        val_labels = shared_tensor(known.val_labels, device)
        stem = method.stem()
        for number in range(1, method.warmup_epochs + self.config.epochs + 1):
            started = time.perf_counter()
            method.train()
            logs = method.step(stem, number - 1)

            del stem  # or two stems would be alive at once
            stem = method.stem()  # with gradients: the next step uses it too
            method.eval()
            with torch.no_grad():
                logits = method.predict(stem, val_nodes)
                validation = score(known.metric, logits, val_labels)
                curves = _to_host({"validation": validation, **logs, "logits": logits.sum()})
            if not math.isfinite(curves.pop("logits") + curves["loss"]):
                raise Diverged(f"the loss or the logits were not finite in epoch {number}")

            seconds = time.perf_counter() - started
            epoch = Epoch(number, number - method.warmup_epochs, curves, seconds)
            if self._improves(epoch):
                self.best = epoch
                if self.predict:
                    self.snapshot = _snapshot(method, stem)
            yield epoch
            if self.best and number - self.best.number >= self.config.train.patience:
                return

    def _improves(self, epoch: Epoch) -> bool:
        if epoch.after_warmup <= 0:
            return False
        return self.best is None or epoch.curves["validation"] > self.best.curves["validation"]


def build_method(task: Task, config: RunConfig) -> Method:
    graph, known = task.graph, task.supervision
    nodes = graph.rows("training", known.train_nodes)
    labels = shared_tensor(known.train_labels, graph.device)
    data = TrainingSet(graph, nodes, labels, known.num_classes)
    new_backbone = cast(Callable[..., Backbone], backbone_named(config.backbone_name))
    with graph.device:
        backbone = new_backbone(config.backbone, graph, known.num_classes)
        return method_named(config.method_name)(config.method, backbone, data, config.optim)


def _to_host(logs: Logs) -> dict[str, float]:
    """Fetch all of an epoch's numbers in one transfer."""
    names = [
        f"{name}/{index}" if value.dim() else name
        for name, value in logs.items()
        for index in range(value.numel())
    ]
    numbers = torch.cat([value.reshape(-1) for value in logs.values()]).tolist()
    return dict(zip(names, numbers, strict=True))


@torch.no_grad()
def _snapshot(method: Method, stem: object) -> Snapshot:
    explanation = {name: value.cpu().numpy() for name, value in method.explain().items()}
    return Snapshot(method.predict(stem, None).contiguous().cpu().numpy(), explanation)
