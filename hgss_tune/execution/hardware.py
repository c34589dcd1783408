"""The machines that a run may use, and the part of them that it asks for."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from hgss_tune.errors import InputError
from hgss_tune.execution.machine import Node, this_node
from hgss_tune.execution.resources import Resources

GB = 10**9
SLURM_SCRIPT = shlex.quote(str(Path(__file__).with_name("slurm.sbatch")))
# For a dry run, which cannot measure GPUs that are elsewhere.
_ASSUMED_GPU_GB, _ASSUMED_CORES_PER_GPU = 40, 8
_ANY_MEMORY = 10**6 * GB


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
    assumed: bool = False

    @property
    def free_memory(self) -> int:
        """Of `memory`, what other programs left on the freest GPU when the command started."""
        frees = [node.gpu_free for node in self.nodes if self.device == "cuda"]
        return min(max(frees), self.memory) if frees and all(frees) else self.memory

    @property
    def exclusive(self) -> bool:
        return self.device == "cuda" and any(node.exclusive for node in self.nodes)

    def __str__(self) -> str:
        kind = "GPUs" if self.device == "cuda" else "logical GPUs on the CPU"
        units = f"{self.gpus} {kind}" if self.gpus else f"{self.cpus} cores"
        holder = "GPU" if self.device == "cuda" else "node"
        return f"{units}, {len(self.nodes)} node(s), {self.memory / GB:.3g} GB per {holder}"


class NoGpuHere(InputError):
    """GPUs were asked for on a machine without any, such as a cluster's login node."""

    def __init__(self, gpus: int, flags: str = "FLAGS") -> None:
        self.gpus = gpus
        super().__init__(
            f"There is no GPU here, so this machine cannot give --gpus {gpus}. On a Slurm "
            f"cluster, submit the job:\n  sbatch --gpus {gpus} --cpus-per-gpu 4 --mem-per-gpu 32G "
            f"--time 4:00:00 {SLURM_SCRIPT} {flags}\nTo see its plan and its cost first:\n"
            f"  hgss-tune search {flags} --gpus {gpus} --dry-run\n"
            "Or add --device cpu to train here, with --gpus as slots on the CPU."
        )


def local_hardware(resources: Resources) -> Hardware:
    node = this_node()
    slots = (resources.gpus or 0) if resources.device == "cpu" else node.gpus
    if resources.executor != "ray":
        slots = min(slots, 1)
    return hardware_of([replace(node, gpus=slots)], resources)


def assumed_hardware(resources: Resources) -> Hardware:
    """For a dry run: this machine, unless the flags describe GPUs that are elsewhere."""
    here, gpus = this_node(), resources.gpus or 0
    elsewhere = resources.address or resources.device_memory or gpus > here.gpus
    if not (elsewhere and gpus and resources.device == "auto"):
        return local_hardware(resources)
    cpus = resources.cpus or _ASSUMED_CORES_PER_GPU * gpus
    node = Node(cpus, _ANY_MEMORY, gpus, _ASSUMED_GPU_GB * GB)  # the plan says how much to ask for
    return replace(hardware_of([node], resources), assumed=True)


def _refuse_useless_gpus(nodes: Sequence[Node]) -> None:
    """A node that offers Ray none, while others do, may have GPUs that are not meant for it."""
    others_work = any(node.gpus and node.gpu_memory for node in nodes)
    if faulty := [node for node in nodes if node.gpu_fault and (node.gpus or not others_work)]:
        causes = [f"{own.name} has GPUs that torch cannot use: {own.gpu_fault}" for own in faulty]
        raise InputError("\n".join([*causes, "To train on the CPU instead, add --device cpu."]))


def hardware_of(nodes: Sequence[Node], resources: Resources) -> Hardware:
    """Refuses a request that the nodes cannot meet."""
    if resources.allows_gpus:
        _refuse_useless_gpus(nodes)
    where = "the cluster" if resources.address else "this machine"
    on_cpu = resources.device == "cpu"
    gpu_nodes = [node for node in nodes if node.gpus and (on_cpu or node.gpu_memory)]
    present = sum(node.gpus for node in gpu_nodes)
    gpus = (0 if on_cpu else present) if resources.gpus is None else resources.gpus
    if gpus and not present and not resources.address:
        raise NoGpuHere(gpus)
    if resources.as_limits and present:
        gpus = min(gpus, present)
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
    if resources.cpus and resources.cpus > cores and not resources.as_limits:
        raise InputError(
            f"--cpus {resources.cpus} is more than {where} has. Accepted: 1 to {cores}."
        )
    device: Literal["cpu", "cuda"] = "cuda" if gpus and not on_cpu else "cpu"
    memory = min(node.gpu_memory if device == "cuda" else node.memory for node in usable)
    if resources.device_memory:
        memory = int(resources.device_memory * GB)
    hardware = Hardware(device, gpus, min(resources.cpus or cores, cores), tuple(usable), memory)
    if hardware.exclusive and (resources.gpus_per_trial or 1) < 1:
        raise InputError(
            f"--gpus-per-trial {resources.gpus_per_trial:g} cannot work: the GPUs are in "
            "exclusive-process mode, and take one trial each. Leave it out."
        )
    return hardware
