"""How many trials share a device."""

from dataclasses import dataclass

from hgss_tune.execution.hardware import GB, Hardware, Resources
from hgss_tune.graph import GraphArrays

# Around the tensors: the allocator's slack, and a process with its libraries or CUDA context.
_SLACK, _PROCESS_BYTES = 1.2, 0.6 * GB
_USABLE_SHARE = 0.9
# Powers of two, so that the shares of one GPU add up to exactly 1.
_TRIALS_PER_GPU = (4, 2, 1)
# A graph with more entries keeps a GPU's memory bus busy alone.
_MOST_ENTRIES_TO_SHARE = 10_000_000
# A smaller graph gains little from more threads, and one thread rounds alike wherever it runs.
_MOST_NODES_ON_ONE_THREAD = 100_000


@dataclass(frozen=True)
class Share:
    """What one trial takes."""

    gpus: float
    threads: int
    slots: int
    """How many such trials the run's hardware holds at once."""

    def __str__(self) -> str:
        taken = f"{self.gpus:g} GPU" if self.gpus else f"{self.threads} core(s)"
        return f"{taken} per trial, {self.slots} at a time"


def share_for(peak: int, graph: GraphArrays, hardware: Hardware, resources: Resources) -> Share:
    """One share for all of a dataset's trials, since Ray reuses a worker for equal shares only."""
    if resources.executor == "inline":
        return Share(hardware.gpus, threads_alone(graph, hardware.cpus), 1)
    room, gpus_per_trial = max(room_for(peak, hardware), 1), resources.gpus_per_trial
    if not hardware.gpus:
        threads = max(min(hardware.cpus, *(node.cpus for node in hardware.nodes)) // room, 1)
        slots = sum(min(node.cpus // threads, room) for node in hardware.nodes)
        return Share(0, threads, min(slots, hardware.cpus // threads))
    if gpus_per_trial is None:
        large = graph.adjacency.nnz > _MOST_ENTRIES_TO_SHARE
        alone = hardware.device == "cpu" or hardware.exclusive or large
        # Each trial needs a core to launch its kernels.
        most = 1 if alone else max(min(room, hardware.cpus // hardware.gpus), 1)
        gpus_per_trial = 1 / next(count for count in _TRIALS_PER_GPU if count <= most)
    gpus_per_trial = int(gpus_per_trial * 10_000) / 10_000  # Ray counts in these steps
    return Share(gpus_per_trial, 1, hardware.gpus * int(1 / gpus_per_trial))


def threads_alone(graph: GraphArrays, cores: int) -> int:
    """For a training that has the machine to itself."""
    return cores if graph.training.num_nodes > _MOST_NODES_ON_ONE_THREAD else 1


def needed_bytes(peak: int) -> float:
    return _SLACK * peak + _PROCESS_BYTES


def room_for(peak: int, hardware: Hardware) -> int:
    """How many trials with this peak fit on one device."""
    return int(_USABLE_SHARE * hardware.memory // needed_bytes(peak))
