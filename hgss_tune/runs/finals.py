"""What `final/` holds: each study's choice, and the runs behind it. A stored format."""

from hgss_tune.runs.journal import State
from hgss_tune.runs.record import Stored, file_name
from hgss_tune.settings import Value


class Rerun(Stored):
    """Which training: a trial's configuration, with `change` made to it, on a split and a seed."""

    trial: int
    split: int
    seed: int
    change: tuple[str, Value] | None = None

    @property
    def name(self) -> str:
        change = f"-{self.change[0]}={self.change[1]}" if self.change else ""
        return file_name(f"trial{self.trial}{change}-split{self.split}-seed{self.seed}")


class Origin(Stored):
    """What made a result. It counts for nothing once any of this has changed."""

    digest: str
    """Of the method, backbone, settings, epochs, data, shift and metric."""
    plugins: dict[str, str] = {}
    """The SHA-256 of each plugin that it used, by file name."""


class RerunResult(Stored):
    """What the training itself knows: no test score."""

    rerun: Rerun
    origin: Origin | None = None
    """Format 1 has none."""
    state: State
    validation: float | None = None
    best_epoch: int = 0
    epochs: int = 0
    seconds: float = 0.0
    seconds_to_best: float = 0.0
    gpu_share: float = 0.0
    curves: dict[str, float] = {}
    """The method's logs at the best epoch."""
    explanation: dict[str, list[float] | list[list[float]]] = {}


class Candidate(Stored):
    trial: int
    validation: tuple[float | None, ...]
    """With each fresh seed; None where the training did not complete."""


class Choice(Stored):
    trial: int
    values: dict[str, Value]
    candidates: tuple[Candidate, ...]
    finals: tuple[Rerun, ...]
    """The runs behind the latest table."""


class HoldoutScores(Stored):
    groups: dict[str, float]
