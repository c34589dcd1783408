"""What passes between the driver and a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from hgss_tune.settings import Value
from hgss_tune.training.loop import Epoch, Snapshot

Ending = Literal["complete", "pruned", "diverged", "out_of_memory", "failed"]


class TaskKey(NamedTuple):
    dataset: str
    shift: str
    split: int


@dataclass(frozen=True, eq=False)
class Job:
    """One training: a trial, or a re-run of one."""

    task: TaskKey
    backbone: str
    method: str
    values: dict[str, Value]
    epochs: int
    seed: int
    rungs: tuple[int, ...] = ()
    """Epochs after warm-up at which the driver may prune it."""
    predict: bool = False


@dataclass
class Report:
    """How a job stands. All but `new_epochs` counts from its start."""

    new_epochs: list[Epoch] = field(default_factory=list)
    best: Epoch | None = None
    epochs: int = 0
    seconds: float = 0.0
    training_seconds: float = 0.0
    """The part of `seconds` that was spent in epochs."""
    seconds_to_best: float = 0.0
    worker: str = ""
    gpu_share: float = 0.0
    ending: Ending | None = None
    error: str = ""
    snapshot: Snapshot | None = None

    @property
    def score(self) -> float | None:
        """The best validation score, unless the job ended badly."""
        sound = self.ending in (None, "complete", "pruned")
        return self.best.curves["validation"] if self.best and sound else None


class JobSource(Protocol):
    """Hands out jobs and records what becomes of them. Called from the driver's one thread."""

    def waiting(self) -> Sequence[str]:
        """The datasets that have a job to give now, the most urgent first."""

    def take(self, dataset: str) -> Job: ...

    def starting(self, job: Job) -> None:
        """It begins at epoch 1, maybe not for the first time."""

    def reported(self, job: Job, report: Report) -> bool:
        """Whether to prune it."""

    def ended(self, job: Job, report: Report) -> None: ...
