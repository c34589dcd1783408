"""Environments, and their risks."""

import torch
from torch import Tensor


def one_hot_rows(assignment: Tensor, count: int) -> Tensor:
    """A (count, nodes) matrix whose row k marks the nodes assigned to k."""
    return (assignment == torch.arange(count, device=assignment.device)[:, None]).float()


def random_partition(num_nodes: int, count: int, device: torch.device) -> Tensor:
    """`one_hot_rows` of equal random parts."""
    return one_hot_rows(torch.randperm(num_nodes, device=device) % count, count)


def risk_mean_and_variance(losses: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the population variance of the risks of the environments that are not empty."""
    sizes = members.sum(dim=1)
    risks = (members.to(losses.dtype) @ losses) / sizes.clamp(min=1)
    present = (sizes > 0).to(losses.dtype)
    weights = present / present.sum()
    mean = weights @ risks
    return mean, weights @ (risks - mean).square()
