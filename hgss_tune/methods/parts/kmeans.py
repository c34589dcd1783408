"""Lloyd's k-means on the device, continued from one call to the next."""

import torch
from torch import Tensor

from hgss_tune.methods.parts.losses import one_hot_rows


class KMeans:
    def __init__(self, count: int) -> None:
        self.count = count
        self.centres: Tensor | None = None

    def partition(self, points: Tensor, iterations: int) -> Tensor:
        """`one_hot_rows` of each point's cluster. The first call starts from random points."""
        centres = self.centres
        if centres is None:
            order = torch.randperm(len(points), device=points.device)
            centres = points[order[torch.arange(self.count, device=points.device) % len(points)]]
        for _ in range(iterations):
            # ‖x − μ‖² without ‖x‖², which is the same for every centre
            distances = torch.addmm(centres.square().sum(dim=1), points, centres.T, alpha=-2)
            members = one_hot_rows(distances.argmin(dim=1), self.count).to(points.dtype)
            sizes = members.sum(dim=1, keepdim=True)
            centres = torch.where(sizes > 0, (members @ points) / sizes, centres)
        self.centres = centres
        return members
