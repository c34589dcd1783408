"""HEI's environment classifier ρ, which `hei` and its variants share."""

import torch
from pydantic import Field
from torch import Tensor, nn

from hgss_tune.graph.patterns import Similarity
from hgss_tune.methods.base import Logs, descend
from hgss_tune.methods.batch import Batch
from hgss_tune.methods.parts.adam import Adam
from hgss_tune.settings import Settings


class EnvironmentSettings(Settings):
    num_envs: int = Field(6, ge=1, le=64, description="Inferred environments, K")
    env_lr: float = Field(1e-3, gt=0, description="Learning rate of ρ")
    env_hidden: int = Field(32, ge=1, le=1024, description="Hidden width of ρ")
    similarity: Similarity = Field("simrank", description="Behind the neighbour pattern z (Eq. 6)")
    shuffle_patterns: bool = Field(
        False, description="A control: deal z out to the training nodes at random"
    )


class GivenEnvironments:
    """In ρ's place: the dataset's own environments, which nothing moves."""

    def __init__(self, data: Batch) -> None:
        assert data.environments is not None
        self.weights = data.environments

    def ascend(self, objective: Tensor) -> None:
        pass

    def logs(self) -> Logs:
        return {"env_share": self.weights.mean(dim=1)}

    def explain(self, data: Batch) -> dict[str, Tensor]:
        return {}


class EnvironmentClassifier(nn.Module):
    """ρ: Lin → ReLU → Lin → softmax, from a training node's z to its K environment weights."""

    def __init__(self, settings: EnvironmentSettings, data: Batch) -> None:
        super().__init__()
        self.first = nn.Linear(1, settings.env_hidden)
        self.second = nn.Linear(settings.env_hidden, settings.num_envs)
        self.optimizer = Adam(self.parameters(), settings.env_lr)

        z = data.patterns(settings.similarity)
        self.z = z[torch.randperm(len(z))] if settings.shuffle_patterns else z
        self.z_mean, self.z_spread = z.mean(), z.std(correction=0).clamp(min=1e-6)
        self._standardised = self._standardise(self.z)
        self.weights = self(self._standardised)
        """ρ_k(z_v) at the current parameters, as (K, training nodes)."""

    def forward(self, standardised: Tensor) -> Tensor:
        hidden = torch.addmm(self.first.bias[:, None], self.first.weight, standardised).relu_()
        return torch.addmm(self.second.bias[:, None], self.second.weight, hidden).softmax(dim=0)

    def ascend(self, objective: Tensor) -> None:
        """One step up an objective made from `weights`."""
        descend(self.optimizer, -objective)
        self.weights = self(self._standardised)

    def logs(self) -> Logs:
        weights = self.weights.detach()
        entropy = -(weights * weights.clamp(min=1e-30).log()).sum() / weights.shape[1]
        return {"env_share": weights.mean(dim=1), "env_entropy": entropy}

    def explain(self, data: Batch) -> dict[str, Tensor]:
        """What ρ has learned: its weights at the training nodes' percentiles of z."""
        ranks = torch.linspace(0, len(self.z) - 1, 101, device=self.z.device).long()
        z = self.z.sort().values[ranks]
        return {"z": z, "env_weights": self(self._standardise(z))} | data.overlap(self.weights)

    def _standardise(self, z: Tensor) -> Tensor:
        return ((z - self.z_mean) / self.z_spread)[None, :]
