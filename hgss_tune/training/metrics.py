"""Scores in percent, computed on the device without waiting for it."""

import torch
from torch import Tensor

from hgss_tune.training.task import Metric


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return 100 * (logits.max(dim=1).indices == labels).sum().double() / len(labels)


def roc_auc(logits: Tensor, labels: Tensor) -> Tensor:
    """The chance that a node of class 1 outranks one of class 0; a tie counts half.

    It is NaN when the nodes are all of one class.
    """
    margins = (logits[:, 1] - logits[:, 0]).contiguous()
    ordered = margins.sort().values
    below = torch.searchsorted(ordered, margins)
    up_to = torch.searchsorted(ordered, margins, right=True)
    ranks = (below + up_to + 1).double() / 2
    positives = labels.sum().double()
    wins = (ranks * labels).sum() - positives * (positives + 1) / 2
    return 100 * wins / (positives * (len(labels) - positives))


def score(metric: Metric, logits: Tensor, labels: Tensor) -> Tensor:
    return {"accuracy": accuracy, "roc-auc": roc_auc}[metric](logits, labels)
