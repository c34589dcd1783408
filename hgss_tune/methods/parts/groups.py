"""Fixed environments, for the methods that infer none: the dataset's own, or random ones."""

from typing import Literal

from pydantic import Field
from torch import Tensor

from hgss_tune.methods.batch import Batch
from hgss_tune.methods.parts.losses import random_partition
from hgss_tune.settings import Settings, Value

GIVEN = {"method.environments": "given"}
ONE_GROUP: dict[str, Value] = {"method.environments": "random", "method.num_envs": 1}


class GroupSettings(Settings):
    num_envs: int = Field(4, ge=1, le=64, description="Random environments, K")
    environments: Literal["random", "given"] = Field(
        "random", description="given: those that the dataset names, however many they are"
    )


def members(settings: GroupSettings, data: Batch) -> Tensor:
    """A (K, training nodes) matrix that marks them."""
    if settings.environments == "random":
        return random_partition(len(data.nodes), settings.num_envs, data.graph.device)
    assert data.environments is not None
    return data.environments
