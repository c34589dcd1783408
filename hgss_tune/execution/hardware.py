"""The machines that a run may use, and the part of them that it asks for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import psutil
import torch
from pydantic import BaseModel, ConfigDict, Field

from hgss_tune.errors import InputError
from hgss_tune.toml_files import validated

GB = 10**9
# For a dry run, which cannot measure GPUs that are elsewhere.
_ASSUMED_GPU_GB, _ASSUMED_CORES_PER_GPU = 40, 8


class Resources(BaseModel):
    """The resource flags. None stands for all that there is, or for what is measured."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    executor: Literal["ray", "inline"] = "ray"
    gpus: int | None = Field(None, ge=0)
    gpus_per_trial: float | None = Field(None, ge=0.01, le=1)
    cpus: int | None = Field(None, ge=1)
    device: Literal["auto", "cpu"] = "auto"
    device_memory: float | None = Field(None, ge=0.01)
    address: str | None = None

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        """From keywords that may be None. Naming cores, GPUs or a cluster asks for Ray."""
        given = {name: value for name, value in keywords.items() if value is not None}
        executor = "ray" if given.keys() - {"device", "device_memory"} else "inline"
        resources = validated(cls, {"executor": executor} | given, "The resources")
        resources._check()
        return resources

    def _check(self) -> None:
        """Refuse what the executor cannot do."""
        needs_ray = {
            "--address": self.address,
            f"--gpus {self.gpus}": (self.gpus or 0) > 1,
            "--gpus-per-trial": self.gpus_per_trial,
        }
        for flag, given in needs_ray.items():
            if given and self.executor == "inline":
                raise InputError(
                    f"{flag} needs --executor ray. inline trains one job at a time in this process."
                )


@dataclass(frozen=True)
class Node:
    cpus: int
    memory: int
    gpus: int
    """As Ray counts them, real or not."""
    gpu_memory: int
    """Of the smallest real GPU; 0 without one."""


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda"]
    gpus: int
    """In all. On the CPU they are logical slots."""
    cpus: int
    nodes: tuple[Node, ...]
    """Those that can run a trial."""
    memory: int
    """What one trial can have at most: a GPU's, or on the CPU a node's."""

    def __str__(self) -> str:
        kind = "GPUs" if self.device == "cuda" else "logical GPUs on the CPU"
        units = f"{self.gpus} {kind}" if self.gpus else f"{self.cpus} cores"
        holder = "GPU" if self.device == "cuda" else "node"
        return f"{units}, {len(self.nodes)} node(s), {self.memory / GB:.3g} GB per {holder}"


def this_node() -> Node:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    gpu_memory = min((torch.cuda.get_device_properties(i).total_memory for i in gpus), default=0)
    return Node(cpus or 1, psutil.virtual_memory().total, len(gpus), gpu_memory)


def local_hardware(resources: Resources) -> Hardware:
    node = this_node()
    slots = (resources.gpus or 0) if resources.device == "cpu" else node.gpus
    if resources.executor == "inline":
        slots = min(slots, 1)
    return hardware_of([Node(node.cpus, node.memory, slots, node.gpu_memory)], resources)


def assumed_hardware(resources: Resources) -> Hardware:
    """For a dry run: this machine, unless the flags describe GPUs that are elsewhere."""
    elsewhere = resources.address or resources.device_memory
    if not (elsewhere and resources.gpus and resources.device == "auto"):
        return local_hardware(resources)
    cpus = resources.cpus or _ASSUMED_CORES_PER_GPU * resources.gpus
    node = Node(cpus, this_node().memory, resources.gpus, _ASSUMED_GPU_GB * GB)
    return hardware_of([node], resources)


def hardware_of(nodes: Sequence[Node], resources: Resources) -> Hardware:
    """Refuses a request that the nodes cannot meet."""
    where = "the cluster" if resources.address else "this machine"
    on_cpu = resources.device == "cpu"
    gpu_nodes = [node for node in nodes if node.gpus and (on_cpu or node.gpu_memory)]
    present = sum(node.gpus for node in gpu_nodes)
    gpus = (0 if on_cpu else present) if resources.gpus is None else resources.gpus
    if gpus > present:
        raise InputError(
            f"--gpus {gpus} is more than the {present} that {where} has. Accepted: 0 to {present}"
            + ("." if on_cpu else ", or --device cpu to treat --gpus as slots on the CPU.")
        )
    if resources.gpus_per_trial and not gpus:
        raise InputError(
            f"--gpus-per-trial {resources.gpus_per_trial:g} needs a GPU, and this run has none. "
            "Leave it out, or add --device cpu with --gpus N."
        )
    usable = gpu_nodes if gpus else [node for node in nodes if node.cpus]
    cores = sum(node.cpus for node in usable)
    if not usable:
        raise InputError(f"No node of {where} has a free core or GPU to offer.")
    if resources.cpus and resources.cpus > cores:
        raise InputError(
            f"--cpus {resources.cpus} is more than {where} has. Accepted: 1 to {cores}."
        )
    device: Literal["cpu", "cuda"] = "cuda" if gpus and not on_cpu else "cpu"
    memory = min(node.gpu_memory if device == "cuda" else node.memory for node in usable)
    if resources.device_memory:
        memory = int(resources.device_memory * GB)
    return Hardware(device, gpus, resources.cpus or cores, tuple(usable), memory)
