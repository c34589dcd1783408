"""The metrics. Each gives a score in percent, on the device and without waiting for it.

To add one, write its function and its entry in `METRICS`. The commands' help lists them, so this
module imports torch only when it scores.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hgss_tune.errors import unknown

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Metric:
    name: str
    """In flags and files."""
    label: str
    """In tables and figures."""
    function: Callable[[Tensor, Tensor], Tensor]
    """From logits and labels."""
    binary: bool = False
    """Whether it needs exactly two classes, and nodes of both."""


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return 100 * (logits.max(dim=1).indices == labels).sum().double() / len(labels)


def roc_auc(logits: Tensor, labels: Tensor) -> Tensor:
    """The chance that a node of class 1 outranks one of class 0; a tie counts half.

    It is NaN when the nodes are all of one class.
    """
    import torch

    margins = (logits[:, 1] - logits[:, 0]).contiguous()
    ordered = margins.sort().values
    below = torch.searchsorted(ordered, margins)
    up_to = torch.searchsorted(ordered, margins, right=True)
    ranks = (below + up_to + 1).double() / 2
    positives = labels.sum().double()
    wins = (ranks * labels).sum() - positives * (positives + 1) / 2
    return 100 * wins / (positives * (len(labels) - positives))


ACCURACY = Metric("accuracy", "accuracy", accuracy)
ROC_AUC = Metric("roc-auc", "ROC-AUC", roc_auc, binary=True)

METRICS = {metric.name: metric for metric in (ACCURACY, ROC_AUC)}


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise unknown("metric", name, METRICS)
    return METRICS[name]


def score(metric: str, logits: Tensor, labels: Tensor) -> Tensor:
    return METRICS[metric].function(logits, labels)
